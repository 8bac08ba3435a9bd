#include "runtime/cuda/toolkit.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>
#include <memory>

#include "graph/error.h"
#include "runtime/process.h"

namespace sdfuse::core {

namespace fs = std::filesystem;

namespace {

using Driver = std::unique_ptr<void, int (*)(void*)>;

Driver open_driver() { return {::dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE), ::dlclose}; }

}  // namespace

std::optional<std::string> why_no_gpu() {
  const Driver driver = open_driver();
  if (!driver) return "NVIDIA's driver is not installed";
  const auto initialize = reinterpret_cast<int (*)(unsigned)>(::dlsym(driver.get(), "cuInit"));
  if (!initialize) return "libcuda.so.1 is not NVIDIA's driver";
  constexpr int kNoDevice = 100;
  const int status = initialize(0);
  if (status == 0) return std::nullopt;
  return status == kNoDevice ? "the driver finds no device" : fmt::format("the driver fails with status {}", status);
}

std::string arch_of_gpu() {
  if (const auto reason = why_no_gpu()) throw Error(fmt::format("there is no GPU to run on ({})", *reason));
  const Driver driver = open_driver();
  const auto query = reinterpret_cast<int (*)(int*, int, int)>(::dlsym(driver.get(), "cuDeviceGetAttribute"));
  constexpr int kMajorVersion = 75;
  constexpr int kMinorVersion = 76;
  int major = 0;
  int minor = 0;
  if (!query || query(&major, kMajorVersion, 0) != 0 || query(&minor, kMinorVersion, 0) != 0) {
    throw Error("the driver does not tell the GPU's architecture");
  }
  return fmt::format("sm_{}{}", major, minor);
}

std::optional<fs::path> find_nvcc() {
  if (const char* chosen = std::getenv("SDFUSE_NVCC"); chosen && *chosen) return find_program(chosen);
  if (auto found = find_program("nvcc")) return found;
  const char* home = std::getenv("CUDA_HOME");
  return find_program(fs::path(home && *home ? home : "/usr/local/cuda") / "bin/nvcc");
}

fs::path library_folder(const fs::path& nvcc) {
  std::error_code ignored;
  const fs::path root = fs::canonical(nvcc, ignored).parent_path().parent_path();
  return root / (fs::is_directory(root / "lib64", ignored) ? "lib64" : "lib");
}

CompileJob nvcc_job(SourceFile source, std::vector<std::string> flags, std::vector<std::string> libraries) {
  const std::optional<fs::path> nvcc = find_nvcc();
  if (!nvcc)
    throw Error("cannot find nvcc: install the CUDA Toolkit, name it in SDFUSE_NVCC, or use --target cuda-emu");
  flags.insert(flags.end(), {"-shared", "-Xcompiler=-fPIC", "-Xlinker=-rpath=" + library_folder(*nvcc).string()});
  return {.compiler = *nvcc, .flags = std::move(flags), .source = std::move(source), .libraries = std::move(libraries)};
}

}  // namespace sdfuse::core
