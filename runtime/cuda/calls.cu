#include <cuda_runtime.h>
#ifdef SDFUSE_WITH_BLAS
#include <cublas_v2.h>
#endif

#include "calls.h"

using Size = SdfuseGpuCalls::Size;
using Handle = SdfuseGpuCalls::Handle;

extern "C" void sdfuse_gpu_calls(SdfuseGpuCalls* calls) {
  calls->describe = [](int status) { return cudaGetErrorString(cudaError_t(status)); };

  calls->allocate = [](Handle* address, Size bytes) -> int { return cudaMalloc(address, bytes); };
  calls->release = [](Handle address) -> int { return cudaFree(address); };
  calls->clear = [](void* target, Size bytes, Handle stream) -> int {
    return cudaMemsetAsync(target, 0, bytes, cudaStream_t(stream));
  };
  calls->upload = [](void* target, const void* source, Size bytes, Handle stream) -> int {
    return cudaMemcpyAsync(target, source, bytes, cudaMemcpyHostToDevice, cudaStream_t(stream));
  };
  calls->download = [](void* target, const void* source, Size bytes, Handle stream) -> int {
    return cudaMemcpyAsync(target, source, bytes, cudaMemcpyDeviceToHost, cudaStream_t(stream));
  };

  calls->create_stream = [](Handle* stream) -> int {
    return cudaStreamCreateWithFlags(reinterpret_cast<cudaStream_t*>(stream), cudaStreamNonBlocking);
  };
  calls->destroy_stream = [](Handle stream) -> int { return cudaStreamDestroy(cudaStream_t(stream)); };
  calls->synchronize = [](Handle stream) -> int { return cudaStreamSynchronize(cudaStream_t(stream)); };

  calls->create_event = [](Handle* event) -> int { return cudaEventCreate(reinterpret_cast<cudaEvent_t*>(event)); };
  calls->destroy_event = [](Handle event) -> int { return cudaEventDestroy(cudaEvent_t(event)); };
  calls->record = [](Handle event, Handle stream) -> int {
    return cudaEventRecord(cudaEvent_t(event), cudaStream_t(stream));
  };
  calls->elapsed = [](float* milliseconds, Handle start, Handle stop) -> int {
    return cudaEventElapsedTime(milliseconds, cudaEvent_t(start), cudaEvent_t(stop));
  };

  calls->begin_capture = [](Handle stream) -> int {
    return cudaStreamBeginCapture(cudaStream_t(stream), cudaStreamCaptureModeThreadLocal);
  };
  calls->end_capture = [](Handle* graph, Handle stream) -> int {
    return cudaStreamEndCapture(cudaStream_t(stream), reinterpret_cast<cudaGraph_t*>(graph));
  };
  calls->destroy_graph = [](Handle graph) -> int { return cudaGraphDestroy(cudaGraph_t(graph)); };
  calls->instantiate = [](Handle* executable, Handle graph) -> int {
    return cudaGraphInstantiate(reinterpret_cast<cudaGraphExec_t*>(executable), cudaGraph_t(graph), 0ULL);
  };
  calls->update = [](Handle executable, Handle graph) -> int {
    cudaGraphExecUpdateResultInfo result;
    return cudaGraphExecUpdate(cudaGraphExec_t(executable), cudaGraph_t(graph), &result);
  };
  calls->launch = [](Handle executable, Handle stream) -> int {
    return cudaGraphLaunch(cudaGraphExec_t(executable), cudaStream_t(stream));
  };
  calls->destroy_executable = [](Handle executable) -> int {
    return cudaGraphExecDestroy(cudaGraphExec_t(executable));
  };

#ifndef SDFUSE_EMULATED
  calls->get_device = [](int* device) -> int { return cudaGetDevice(device); };
  calls->set_device = [](int device) -> int { return cudaSetDevice(device); };
  calls->create_mark = [](Handle* event) -> int {
    return cudaEventCreateWithFlags(reinterpret_cast<cudaEvent_t*>(event), cudaEventDisableTiming);
  };
  calls->wait_for_event = [](Handle stream, Handle event) -> int {
    return cudaStreamWaitEvent(cudaStream_t(stream), cudaEvent_t(event), 0);
  };
  calls->is_capturing = [](Handle stream, bool* answer) -> int {
    cudaStreamCaptureStatus state = cudaStreamCaptureStatusNone;
    const cudaError_t status = cudaStreamIsCapturing(cudaStream_t(stream), &state);
    *answer = state != cudaStreamCaptureStatusNone;
    return status;
  };
#endif

#ifdef SDFUSE_WITH_BLAS
  calls->create_blas = [](Handle* handle) -> int { return cublasCreate(reinterpret_cast<cublasHandle_t*>(handle)); };
  calls->destroy_blas = [](Handle handle) -> int { return cublasDestroy(cublasHandle_t(handle)); };
#endif
}
