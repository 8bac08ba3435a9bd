sdfuse_layer(runtime PUBLIC sdfuse_codegen PRIVATE Boost::context ${CMAKE_DL_LIBS})
sdfuse_embed(sdfuse_runtime cuda/calls.cu cuda/calls.h emu/abi.h emu/stand_in/cublas_v2.h emu/stand_in/cuda_runtime.h
             emu/stand_in/emu_device.h)
