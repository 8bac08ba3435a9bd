#pragma once

#include <string>
#include <vector>

#include "runtime/compiler.h"

// NVRTC, the CUDA Toolkit's compiler as a library. It is loaded when first needed, and needs no GPU.
namespace sdfuse::core {

bool has_nvrtc();

/// The cubin of the source's device code, for an architecture such as `sm_90`. `flags` are NVRTC's, such as
/// `--fmad=false`. Throws Error with the compiler's messages, or if NVRTC is not installed.
std::string compile_to_cubin(const SourceFile& source, const std::string& arch, std::vector<std::string> flags = {});

}  // namespace sdfuse::core
