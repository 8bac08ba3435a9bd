sdfuse_layer(io PUBLIC sdfuse_graph nlohmann_json::nlohmann_json PRIVATE sdfuse_analysis ZLIB::ZLIB)

file(GLOB page_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} viz/page/*.css viz/page/*.html viz/page/*.js)
sdfuse_embed(sdfuse_io ${page_files})
