#pragma once

#include <string_view>

// The fixed part of a bridge, as text. It needs only the C library, so that a Fortran compiler can link it.
namespace sdfuse::core::fortran {

inline constexpr std::string_view kBridgeSupport = R"(
// In Fortran's order. The call writes no element outside `first` to `last`: other threads may own those.
struct sdf_array {
  void* host;
  int64_t element_bytes;
  bool is_written;
  int rank;
  int64_t extent[sdf_most_axes], first[sdf_most_axes], last[sdf_most_axes];
  void* given;  // What the generated code gets.
};

static size_t sdf_aligned(size_t bytes) { return (bytes + 255) / 256 * 256; }

static size_t sdf_bytes_of(const sdf_array& array) {
  size_t bytes = array.host ? size_t(array.element_bytes) : 0;
  for (int d = 0; d < array.rank; ++d) bytes *= size_t(array.extent[d]);
  return bytes;
}

static bool sdf_any_overlap(const sdf_array* arrays, int count) {
  uintptr_t ends[sdf_array_count];
  for (int i = 0; i < count; ++i) ends[i] = uintptr_t(arrays[i].host) + sdf_bytes_of(arrays[i]);
  for (int i = 0; i < count; ++i) {
    for (int j = 0; arrays[i].is_written && j < count; ++j) {
      if (j != i && uintptr_t(arrays[i].host) < ends[j] && uintptr_t(arrays[j].host) < ends[i]) return true;
    }
  }
  return false;
}

// Calls `copy(offset, bytes)` for each run of bytes that the call may write.
template <typename Copy>
static void sdf_each_run(const sdf_array& array, const Copy& copy, int axes, size_t offset = 0) {
  size_t stride = size_t(array.element_bytes);
  if (!array.host || !array.is_written) return;
  if (axes == 0) return copy(offset, stride);
  bool are_rows_whole = true;
  for (int d = 0; d + 1 < axes; ++d) {
    stride *= size_t(array.extent[d]);
    are_rows_whole = are_rows_whole && array.first[d] <= 0 && array.last[d] >= array.extent[d] - 1;
  }
  const int d = axes - 1;
  const int64_t first = array.first[d] < 0 ? 0 : array.first[d];
  const int64_t end = array.last[d] < array.extent[d] ? array.last[d] + 1 : array.extent[d];
  if (first < end && are_rows_whole) return copy(offset + size_t(first) * stride, size_t(end - first) * stride);
  for (int64_t i = first; i < end; ++i) sdf_each_run(array, copy, d, offset + size_t(i) * stride);
}

// Each thread keeps its memory from call to call.
static char* sdf_host_memory(size_t bytes) {
  static thread_local char* memory;
  static thread_local size_t room;
  if (bytes > room || !memory) {
    free(memory);
    room = sdf_aligned(bytes + 1);
    memory = static_cast<char*>(aligned_alloc(256, room));
  }
  return memory;
}

static thread_local int64_t sdf_served_calls;
)";

inline constexpr std::string_view kHostBridgeSupport = R"(
// If `deferred` is not null, the call may turn out to be the original's, which must then find `keeps` as they were.
template <typename Run>
static int sdf_serve(sdf_array* arrays, int count, const bool* keeps, const int32_t* deferred, size_t workspace,
                     const Run& run) {
  if (sdf_any_overlap(arrays, count)) return sdf_declined;
  const auto each_kept = [&](const auto& copy) {
    size_t position = sdf_aligned(workspace);
    for (int i = 0; deferred && i < count; ++i) {
      if (!keeps[i]) continue;
      sdf_each_run(arrays[i], [&](size_t offset, size_t bytes) {
        copy(static_cast<char*>(arrays[i].host) + offset, position, bytes);
        position += bytes;
      }, arrays[i].rank);
    }
    return position;
  };
  char* const memory = sdf_host_memory(each_kept([](char*, size_t, size_t) {}));
  if (!memory) return sdf_declined;
  for (int i = 0; i < count; ++i) arrays[i].given = arrays[i].host;
  each_kept([&](char* data, size_t position, size_t bytes) { memcpy(memory + position, data, bytes); });
  if (run(memory) != 0) return sdf_declined;
  if (!deferred || *deferred == 0) return sdf_served;
  each_kept([&](char* data, size_t position, size_t bytes) { memcpy(data, memory + position, bytes); });
  return sdf_declined;
}
)";

inline constexpr std::string_view kDeviceBridgeDeclarations = R"(
// Null unless the model is linked with OpenACC, or with OpenMP 5.1.
static void* sdf_acc_deviceptr(void*) __attribute__((weakref("acc_deviceptr")));
static void* sdf_omp_mapped(const void*, int) __attribute__((weakref("omp_get_mapped_ptr")));
static int sdf_omp_device() __attribute__((weakref("omp_get_default_device")));
)";

inline constexpr std::string_view kDeviceBridgeSupport = R"(
// Null for an array that only the host has. A runtime with no device answers with the host's own address.
static void* sdf_on_device(const sdf_array& array) {
  if (array.rank == 0 || !array.host) return nullptr;
  void* found = sdf_acc_deviceptr ? sdf_acc_deviceptr(array.host) : nullptr;
  if ((!found || found == array.host) && sdf_omp_mapped && sdf_omp_device)
    found = sdf_omp_mapped(array.host, sdf_omp_device());
  return found == array.host ? nullptr : found;
}

static int sdf_decline(const sdf_array* arrays, int count) {
  for (int i = 0; i < count; ++i) {
    if (sdf_on_device(arrays[i])) return sdf_declined_with_device_data;
  }
  return sdf_declined;
}

static char* sdf_device_memory(size_t bytes) {
  static thread_local void* memory;
  static thread_local size_t room;
  if (bytes > room || !memory) {
    if (memory) cudaFree(memory);
    room = sdf_aligned(bytes + 1);
    if (cudaMalloc(&memory, room) != cudaSuccess) memory = nullptr;
  }
  return static_cast<char*>(memory);
}

static bool sdf_fetch(void* host, const void* device, size_t bytes) {
  return cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, nullptr) == cudaSuccess &&
         cudaStreamSynchronize(nullptr) == cudaSuccess;
}

// Copies what the device does not hold. If the call turns out to be the original's, nothing is copied back.
template <typename Run>
static int sdf_serve(sdf_array* arrays, int count, const bool*, int32_t* deferred, size_t workspace, const Run& run) {
  if (sdf_any_overlap(arrays, count)) return sdf_decline(arrays, count);
  size_t places[sdf_array_count];
  size_t total = sdf_aligned(workspace + 1);
  for (int i = 0; i < count; ++i) {
    arrays[i].given = sdf_on_device(arrays[i]);
    places[i] = arrays[i].given ? 0 : total;
    if (places[i] != 0) total += sdf_aligned(sdf_bytes_of(arrays[i]));
  }
  char* const memory = sdf_device_memory(total);
  if (!memory) return sdf_device_failed;
  for (int i = 0; i < count; ++i) {
    if (places[i] == 0) continue;
    arrays[i].given = memory + places[i];
    const size_t bytes = sdf_bytes_of(arrays[i]);
    if (bytes > 0 && cudaMemcpyAsync(arrays[i].given, arrays[i].host, bytes, cudaMemcpyHostToDevice, nullptr) != cudaSuccess)
      return sdf_device_failed;
  }
  if (run(memory) != 0 || cudaStreamSynchronize(nullptr) != cudaSuccess) return sdf_device_failed;
  for (int i = 0; i < count; ++i) {
    if (!deferred || arrays[i].host != deferred) continue;
    if (!sdf_fetch(deferred, arrays[i].given, sizeof *deferred)) return sdf_device_failed;
    if (*deferred != 0) return sdf_decline(arrays, count);
  }
  for (int i = 0; i < count; ++i) {
    if (places[i] == 0 || !arrays[i].is_written || sdf_bytes_of(arrays[i]) == 0) continue;
    char* const staged = sdf_host_memory(sdf_bytes_of(arrays[i]));
    if (!staged || !sdf_fetch(staged, arrays[i].given, sdf_bytes_of(arrays[i]))) return sdf_device_failed;
    sdf_each_run(arrays[i], [&](size_t offset, size_t bytes) {
      memcpy(static_cast<char*>(arrays[i].host) + offset, staged + offset, bytes);
    }, arrays[i].rank);
  }
  return sdf_served;
}
)";

}  // namespace sdfuse::core::fortran
