sdfuse_layer(codegen PUBLIC sdfuse_passes PRIVATE Boost::headers)
