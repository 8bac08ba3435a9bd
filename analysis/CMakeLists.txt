sdfuse_layer(analysis PUBLIC sdfuse_graph PRIVATE PkgConfig::isl Boost::headers)
