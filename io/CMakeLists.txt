sdfuse_layer(io PUBLIC sdfuse_graph nlohmann_json::nlohmann_json PRIVATE sdfuse_analysis ZLIB::ZLIB)
