sdfuse_layer(viz PUBLIC sdfuse_io sdfuse_analysis)

file(GLOB page_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} page/*.css page/*.html page/*.js)
sdfuse_embed(sdfuse_viz ${page_files})
