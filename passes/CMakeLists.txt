sdfuse_layer(passes PUBLIC sdfuse_graph PRIVATE Boost::headers)
