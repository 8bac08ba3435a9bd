sdfuse_layer(api PRIVATE sdfuse_runtime sdfuse_io)
target_include_directories(sdfuse_api PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/include)
target_compile_definitions(sdfuse_api PRIVATE SDFUSE_VERSION="${PROJECT_VERSION}")
