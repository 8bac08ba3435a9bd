// Prints, as JSON, the GPU's name, its architecture, and the bytes per second that a copy on it reads and writes.
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "cannot use the GPU: %s (--rehearse needs none)\n", cudaGetErrorString(status));
  std::exit(1);
}

int main() {
  constexpr size_t kBytes = size_t{1} << 29;  // Far beyond any cache.
  cudaDeviceProp device;
  check(cudaGetDeviceProperties(&device, 0));
  char* memory = nullptr;
  check(cudaMalloc(&memory, 2 * kBytes));
  check(cudaMemset(memory, 0x5a, 2 * kBytes));
  cudaEvent_t start, stop;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));

  float milliseconds[11];
  for (float& time : milliseconds) {
    check(cudaEventRecord(start));
    check(cudaMemcpyAsync(memory + kBytes, memory, kBytes, cudaMemcpyDeviceToDevice));
    check(cudaEventRecord(stop));
    check(cudaEventSynchronize(stop));
    check(cudaEventElapsedTime(&time, start, stop));
  }
  std::sort(milliseconds, milliseconds + 11);
  std::printf("{\"name\": \"%s\", \"arch\": \"sm_%d%d\", \"bytes_per_second\": %.0f}\n", device.name, device.major,
              device.minor, 2e3 * kBytes / milliseconds[5]);
}
