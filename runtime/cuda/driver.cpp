#include "runtime/cuda/driver.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <cstdint>

#include "graph/error.h"

namespace sdfuse::core {
namespace {

// The driver's own numbers.
constexpr int kNoDevice = 100;
constexpr int kNotFound = 500;
constexpr int kMajorVersion = 75;
constexpr int kMinorVersion = 76;
constexpr int kMemoryType = 2;
constexpr int kIsManaged = 8;
constexpr int kDeviceOrdinal = 9;
constexpr unsigned kDeviceMemory = 2;

void* driver() {
  static void* const library = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
  return library;
}

/// Returns a CUresult.
template <typename... Parameters>
class DriverFunction {
 public:
  explicit DriverFunction(const char* name) : address_(driver() != nullptr ? ::dlsym(driver(), name) : nullptr) {}

  int operator()(Parameters... arguments) const {
    return address_ != nullptr ? reinterpret_cast<int (*)(Parameters...)>(address_)(arguments...) : kNotFound;
  }

 private:
  void* address_;
};

}  // namespace

std::optional<std::string> why_no_gpu() {
  if (driver() == nullptr) return "NVIDIA's driver is not installed";
  switch (const int status = DriverFunction<unsigned>("cuInit")(0)) {
    case 0: return std::nullopt;
    case kNotFound: return "libcuda.so.1 is not NVIDIA's driver";
    case kNoDevice: return "the driver finds no device";
    default: return fmt::format("the driver fails with status {}", status);
  }
}

void require_gpu() {
  if (const auto reason = why_no_gpu()) {
    throw Error(
        fmt::format("there is no GPU to run on ({}); --target cuda-emu runs the same code on the CPU", *reason));
  }
}

int current_device() {
  static const DriverFunction<int*> get_device("cuCtxGetDevice");
  int device = 0;
  return get_device(&device) == 0 ? device : 0;
}

std::string arch_of_gpu(int device) {
  static const DriverFunction<int*, int, int> query("cuDeviceGetAttribute");
  require_gpu();
  int major = 0;
  int minor = 0;
  if (query(&major, kMajorVersion, device) != 0 || query(&minor, kMinorVersion, device) != 0) {
    throw Error(fmt::format("the driver does not tell the architecture of GPU {}", device));
  }
  return fmt::format("sm_{}{}", major, minor);
}

bool has_no_context() {
  static const DriverFunction<void**> get_context("cuCtxGetCurrent");
  void* context = nullptr;
  return get_context(&context) == 0 && context == nullptr;
}

void leave_context() {
  static const DriverFunction<void*> set_context("cuCtxSetCurrent");
  set_context(nullptr);
}

Whereabouts whereabouts_of(const void* address) {
  static const DriverFunction<unsigned, const int*, void* const*, std::uintptr_t> query("cuPointerGetAttributes");
  unsigned type = 0;
  unsigned is_managed = 0;
  int device = 0;
  const std::array attributes = {kMemoryType, kIsManaged, kDeviceOrdinal};
  const std::array<void*, 3> answers = {&type, &is_managed, &device};
  const int status =
      query(attributes.size(), attributes.data(), answers.data(), reinterpret_cast<std::uintptr_t>(address));
  if (status != 0 || is_managed != 0) return {};
  return type == kDeviceMemory ? Whereabouts{.device = device} : Whereabouts{.is_on_host = true};
}

}  // namespace sdfuse::core
