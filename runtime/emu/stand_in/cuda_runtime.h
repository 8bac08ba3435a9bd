#pragma once

// Stands in for the part of the CUDA runtime that generated code uses, so that a host compiler can build a .cu file.
// The work is done in the sdfuse library, behind sdfuse_emu::Machine.
#include <math.h>
#include <stddef.h>
#include <string.h>

#include "emu_device.h"

enum cudaError_t : int {
  cudaSuccess = sdfuse_emu::kSuccess,
  cudaErrorInvalidValue = sdfuse_emu::kInvalidValue,
  cudaErrorMemoryAllocation = sdfuse_emu::kOutOfMemory,
  cudaErrorInvalidConfiguration = sdfuse_emu::kInvalidConfiguration,
  cudaErrorUnknown = 999,
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost = 2, cudaMemcpyDeviceToDevice = 3 };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize = 8 };
enum cudaStreamCaptureMode { cudaStreamCaptureModeThreadLocal = 1 };
constexpr unsigned cudaStreamNonBlocking = 1;

using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
using cudaGraph_t = struct CUgraph_st*;
using cudaGraphExec_t = struct CUgraphExec_st*;
struct cudaGraphExecUpdateResultInfo {};

struct cudaLaunchConfig_t {
  dim3 gridDim;
  dim3 blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  struct cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

#define SDFUSE_EMU_CALL(call) static_cast<cudaError_t>(sdfuse_emu::module.machine->call)

inline cudaError_t cudaMalloc(void** address, size_t bytes) { return SDFUSE_EMU_CALL(allocate(address, bytes)); }
inline cudaError_t cudaFree(void* address) { return SDFUSE_EMU_CALL(release(address)); }
inline cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t stream = nullptr) {
  return SDFUSE_EMU_CALL(copy(target, source, bytes, static_cast<sdfuse_emu::Direction>(kind), stream));
}
inline cudaError_t cudaMemsetAsync(void* target, int byte, size_t bytes, cudaStream_t stream = nullptr) {
  return SDFUSE_EMU_CALL(fill(target, byte, bytes, stream));
}

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return SDFUSE_EMU_CALL(create_stream(reinterpret_cast<void**>(stream)));
}
inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return SDFUSE_EMU_CALL(synchronize(stream)); }
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) { return SDFUSE_EMU_CALL(destroy(stream)); }

inline cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return SDFUSE_EMU_CALL(create_event(reinterpret_cast<void**>(event)));
}
inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return SDFUSE_EMU_CALL(record(event, stream));
}
inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t stop) {
  return SDFUSE_EMU_CALL(elapsed(milliseconds, start, stop));
}
inline cudaError_t cudaEventDestroy(cudaEvent_t event) { return SDFUSE_EMU_CALL(destroy(event)); }

inline cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  return SDFUSE_EMU_CALL(begin_capture(stream));
}
inline cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return SDFUSE_EMU_CALL(end_capture(stream, reinterpret_cast<void**>(graph)));
}
inline cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long) {
  return SDFUSE_EMU_CALL(instantiate(reinterpret_cast<void**>(executable), graph));
}
inline cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo*) {
  return SDFUSE_EMU_CALL(update(executable, graph));
}
inline cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return SDFUSE_EMU_CALL(launch_graph(executable, stream));
}
inline cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return SDFUSE_EMU_CALL(destroy(graph)); }
inline cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return SDFUSE_EMU_CALL(destroy(executable)); }

inline const char* cudaGetErrorString(cudaError_t) { return sdfuse_emu::module.machine->last_message(); }

template <typename... Parameters>
cudaError_t cudaFuncSetAttribute(void (*kernel)(Parameters...), cudaFuncAttribute, int bytes) {
  return SDFUSE_EMU_CALL(allow_shared(reinterpret_cast<const void*>(kernel), bytes));
}

namespace sdfuse_emu {

template <typename Type>
struct Given {
  using Is = Type;
};

template <typename... Parameters>
constexpr Size parameter_bytes() {
  const Size sizes[] = {0, sizeof(Parameters)...};
  const Size alignments[] = {1, alignof(Parameters)...};
  Size end = 0;
  for (Size i = 1; i <= sizeof...(Parameters); ++i) end += -end % alignments[i] + sizes[i];
  return end;
}

template <typename Closure>
SDFUSE_EMU_UNWATCHED void invoke(const void* closure) {
  (*static_cast<const Closure*>(closure))();
}

}  // namespace sdfuse_emu

template <typename... Parameters>
SDFUSE_EMU_UNWATCHED cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                                                    typename sdfuse_emu::Given<Parameters>::Is... arguments) {
  const auto closure = [=]() SDFUSE_EMU_UNWATCHED { kernel(arguments...); };
  constexpr size_t kParameterBytes = sdfuse_emu::parameter_bytes<Parameters...>();
  const sdfuse_emu::Launch launch = {sdfuse_emu_module,
                                     reinterpret_cast<const void*>(kernel),
                                     config->gridDim,
                                     config->blockDim,
                                     config->dynamicSmemBytes,
                                     kParameterBytes,
                                     sdfuse_emu::invoke<decltype(closure)>,
                                     &closure,
                                     sizeof closure};
  return SDFUSE_EMU_CALL(launch(launch, config->stream));
}
