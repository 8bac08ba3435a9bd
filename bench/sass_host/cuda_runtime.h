#pragma once

// Lets generated host code run without a GPU. Each launch goes to a callback, and each value that it fetches is 0.
#include <math.h>
#include <stddef.h>
#include <string.h>

#include "emu_device.h"

enum cudaError_t { cudaSuccess = 0, cudaErrorInvalidConfiguration = 9, cudaErrorUnknown = 999 };
enum cudaMemcpyKind { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
using cudaStream_t = void*;
struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

#define cudaFuncSetAttribute(...) cudaSuccess
#define cudaMemsetAsync(...) cudaSuccess
#define cudaStreamSynchronize(...) cudaSuccess
inline cudaError_t cudaMemcpyAsync(void* target, const void*, size_t bytes, cudaMemcpyKind kind, cudaStream_t) {
  if (kind == cudaMemcpyDeviceToHost) memset(target, 0, bytes);
  return cudaSuccess;
}

/// The configuration starts with the six extents of the grid and the block.
int (*on_launch)(const void* kernel, const cudaLaunchConfig_t* config, const char* parameters, size_t bytes);

template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  char parameters[(1 + ... + (sizeof(Parameters) + alignof(Parameters)))] = {};
  size_t end = 0;
  const auto add = [&](auto value) {
    end += -end % alignof(decltype(value));
    memcpy(parameters + end, &value, sizeof value);
    end += sizeof value;
  };
  (add(static_cast<Parameters>(arguments)), ...);
  return cudaError_t(on_launch(reinterpret_cast<const void*>(kernel), config, parameters, end));
}
