sdfuse_layer(runtime PUBLIC sdfuse_passes)
