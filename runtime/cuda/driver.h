#pragma once

#include <optional>
#include <string>

// What NVIDIA's driver is asked directly. None of it creates a context, so it takes no memory on any GPU.
namespace sdfuse::core {

/// Why no GPU can be used, or nothing if one can.
std::optional<std::string> why_no_gpu();
/// Throws Error with that reason.
void require_gpu();

/// The calling thread's, which is 0 until it chooses one.
int current_device();
/// Such as `sm_90`. Throws Error if there is no such GPU.
std::string arch_of_gpu(int device = current_device());

/// Whether the thread has yet to use a GPU. Choosing its device again would then create a context there.
bool has_no_context();
/// Returns the thread to that state.
void leave_context();

/// Neither is set for managed memory, which every device may use, nor where the driver cannot tell.
struct Whereabouts {
  std::optional<int> device;
  bool is_on_host = false;
};
Whereabouts whereabouts_of(const void* address);

}  // namespace sdfuse::core
