#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/compiler.h"
#include "runtime/cuda/driver.h"

// Finding CUDA at run time. sdfuse itself needs none of it.
namespace sdfuse::core {

/// $SDFUSE_NVCC, else nvcc in PATH, in $CUDA_HOME or in /usr/local/cuda.
std::optional<std::filesystem::path> find_nvcc();
/// The folder of the libraries that come with this nvcc.
std::filesystem::path library_folder(const std::filesystem::path& nvcc);

/// The job that builds a shared library with nvcc. Throws Error if there is no nvcc.
CompileJob nvcc_job(SourceFile source, std::vector<std::string> flags, std::vector<std::string> libraries);

}  // namespace sdfuse::core
