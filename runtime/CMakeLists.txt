sdfuse_layer(runtime PUBLIC sdfuse_codegen PRIVATE ${CMAKE_DL_LIBS})
