#include "runtime/cuda/toolkit.h"

#include <cstdlib>

#include "graph/error.h"
#include "runtime/process.h"

namespace sdfuse::core {

namespace fs = std::filesystem;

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
