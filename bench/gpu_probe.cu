// What gpu_device.py needs of the CUDA runtime. Each int is a cudaError_t, and all work is on the default stream.
#include <cuda_runtime.h>

#include <cstdio>

static cudaEvent_t start, stop;

extern "C" {

const char* gpu_error(int status) { return cudaGetErrorString(cudaError_t(status)); }

int gpu_describe(char* name, size_t room, int* arch) {
  cudaDeviceProp device;
  if (const int status = cudaGetDeviceProperties(&device, 0)) return status;
  std::snprintf(name, room, "%s", device.name);
  *arch = 10 * device.major + device.minor;
  return cudaSuccess;
}

int gpu_allocate(void** address, size_t bytes) { return cudaMalloc(address, bytes); }
int gpu_release(void* address) { return cudaFree(address); }
int gpu_copy(void* target, const void* source, size_t bytes) {
  return cudaMemcpy(target, source, bytes, cudaMemcpyDefault);
}

int gpu_start_clock() {
  if (const int status = start ? cudaSuccess : cudaEventCreate(&start)) return status;
  if (const int status = stop ? cudaSuccess : cudaEventCreate(&stop)) return status;
  return cudaEventRecord(start);
}

int gpu_stop_clock(float* milliseconds) {
  if (const int status = cudaEventRecord(stop)) return status;
  if (const int status = cudaEventSynchronize(stop)) return status;
  return cudaEventElapsedTime(milliseconds, start, stop);
}
}
