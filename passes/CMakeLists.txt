sdfuse_layer(passes PUBLIC sdfuse_analysis PRIVATE Boost::headers)
