#pragma once

/// The CUDA runtime, as far as sdfuse needs it. calls.cu fills the table. It is compiled when first needed, by nvcc or
/// against the emulator, so sdfuse links no CUDA library. Each int is a cudaError_t, or a cublasStatus_t.
struct SdfuseGpuCalls {
  using Size = decltype(sizeof(0));
  using Handle = void*;

  const char* (*describe)(int status);

  int (*allocate)(Handle* address, Size bytes);
  int (*release)(Handle address);
  int (*clear)(void* target, Size bytes, Handle stream);
  int (*upload)(void* target, const void* source, Size bytes, Handle stream);
  int (*download)(void* target, const void* source, Size bytes, Handle stream);

  int (*create_stream)(Handle* stream);
  int (*destroy_stream)(Handle stream);
  int (*synchronize)(Handle stream);

  int (*create_event)(Handle* event);
  int (*destroy_event)(Handle event);
  int (*record)(Handle event, Handle stream);
  int (*elapsed)(float* milliseconds, Handle start, Handle stop);

  int (*begin_capture)(Handle stream);
  int (*end_capture)(Handle* graph, Handle stream);
  int (*destroy_graph)(Handle graph);
  int (*instantiate)(Handle* executable, Handle graph);
  int (*update)(Handle executable, Handle graph);
  int (*launch)(Handle executable, Handle stream);
  int (*destroy_executable)(Handle executable);

  // Null on the emulator, which is one device and lends no stream.
  int (*get_device)(int* device);
  int (*set_device)(int device);
  int (*create_mark)(Handle* event);  ///< An event without a time.
  int (*wait_for_event)(Handle stream, Handle event);
  int (*is_capturing)(Handle stream, bool* answer);

  // Null unless compiled with SDFUSE_WITH_BLAS.
  int (*create_blas)(Handle* handle);
  int (*destroy_blas)(Handle handle);
};
