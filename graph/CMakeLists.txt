sdfuse_layer(graph PUBLIC fmt::fmt)
