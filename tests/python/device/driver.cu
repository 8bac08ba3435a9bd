// Stands in for NVIDIA's driver and runtime, with three GPUs in the host's memory. Work runs at once. Each call that
// matters adds a line to a log: its name, the current device, the stream and a detail.
#include <stdint.h>
#include <stdlib.h>

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cuda_runtime.h"

namespace {

using Graph = std::vector<std::function<void()>>;
struct Allocation {
  size_t bytes;
  int device;
};

constexpr int kArchitectures[] = {87, 87, 121};
constexpr int kNoContext = -1;
constexpr int kInvalidContext = 201;
constexpr int kCaptureUnsupported = 900;

thread_local int context = kNoContext;
bool has_context[3];
std::string calls;
intptr_t last_handle = 1000;
std::map<uintptr_t, Allocation> allocations;
std::map<cudaStream_t, Graph> captures;
std::map<cudaEvent_t, cudaStream_t> recorded_on;

void write(const char* name, cudaStream_t stream = nullptr, intptr_t detail = 0) {
  calls += std::string(name) + " " + std::to_string(context) + " " + std::to_string(intptr_t(stream)) + " " +
           std::to_string(detail) + "\n";
}

// As in CUDA, the first call that needs a context takes one on GPU 0.
cudaError_t note(const char* name, cudaStream_t stream = nullptr, intptr_t detail = 0) {
  if (context == kNoContext) cudaSetDevice(0);
  write(name, stream, detail);
  return cudaSuccess;
}

}  // namespace

extern "C" {

const char* stand_in_take_log() {
  static std::string taken;
  return (taken = std::exchange(calls, "")).c_str();
}

int cuInit(unsigned) { return getenv("STAND_IN_HAS_NO_GPU") ? 100 : 0; }
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  *value = attribute == 75 ? kArchitectures[device] / 10 : kArchitectures[device] % 10;
  return 0;
}
int cuCtxGetDevice(int* device) { return (*device = context) == kNoContext ? kInvalidContext : 0; }
int cuCtxGetCurrent(void** current) {
  *current = context == kNoContext ? nullptr : &has_context[context];
  return 0;
}
int cuCtxSetCurrent(void* current) {
  context = current ? int(static_cast<bool*>(current) - has_context) : kNoContext;
  return 0;
}
int cuPointerGetAttributes(unsigned count, const int* attributes, void** answers, uintptr_t address) {
  auto found = allocations.upper_bound(address);
  const bool is_known = found != allocations.begin() && (--found, address - found->first < found->second.bytes);
  for (unsigned i = 0; i < count; ++i) {
    int& answer = *static_cast<int*>(answers[i]) = 0;
    if (is_known && attributes[i] == 2) answer = 2;
    if (attributes[i] == 9) answer = is_known ? found->second.device : -2;
  }
  return 0;
}

const char* cudaGetErrorString(cudaError_t) { return "refused by the stand-in"; }
cudaError_t cudaGetDevice(int* device) {
  *device = context == kNoContext ? 0 : context;
  return cudaSuccess;
}
cudaError_t cudaSetDevice(int device) {
  context = device;
  if (!std::exchange(has_context[device], true)) write("context");
  return cudaSuccess;
}

/// For the tests' own arrays.
void* stand_in_allocate(size_t bytes, int device) {
  void* address = memset(aligned_alloc(256, bytes / 256 * 256 + 256), 0xff, bytes);
  allocations[uintptr_t(address)] = {bytes, device};
  return address;
}
cudaError_t cudaMalloc(void** address, size_t bytes) {
  note("malloc", nullptr, bytes);
  *address = stand_in_allocate(bytes, context);
  return cudaSuccess;
}
cudaError_t cudaFree(void* address) {
  allocations.erase(uintptr_t(address));
  free(address);
  return note("free");
}
cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind, cudaStream_t stream) {
  return stand_in_run("copy", 0, stream, [=] { memcpy(target, source, bytes); });
}
cudaError_t cudaMemsetAsync(void* target, int byte, size_t bytes, cudaStream_t stream) {
  return stand_in_run("clear", 0, stream, [=] { memset(target, byte, bytes); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return note("stream", *stream = cudaStream_t(++last_handle));
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return note("synchronize", stream); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = cudaEvent_t(++last_handle);
  return note("event");
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return note("record", recorded_on[event] = stream);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  return recorded_on.count(event) ? note("follow", stream, intptr_t(recorded_on[event])) : cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  *status = cudaStreamCaptureStatus(captures.count(stream));
  return cudaSuccess;
}
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  if (uintptr_t(stream) <= 1) return kCaptureUnsupported;
  captures[stream];
  return note("capture", stream);
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  *graph = new Graph(captures.extract(stream).mapped());
  return cudaSuccess;
}
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long) {
  *executable = graph;
  return cudaSuccess;
}
cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo*) {
  *static_cast<Graph*>(executable) = *static_cast<Graph*>(graph);
  return cudaSuccess;
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  for (const auto& work : *static_cast<Graph*>(executable)) work();
  return note("graph", stream);
}

cudaError_t stand_in_enqueue(const char* what, int detail, cudaStream_t stream, void (*invoke)(const void*),
                             const void* closure, size_t bytes) {
  const auto* first = static_cast<const char*>(closure);
  const auto work = [invoke, copy = std::vector(first, first + bytes)] { invoke(copy.data()); };
  if (captures.count(stream)) {
    captures[stream].push_back(work);
    return cudaSuccess;
  }
  work();
  return note(what, stream, detail);
}
}
