#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "codegen/cuda/launch/cubin.h"
#include "codegen/generate.h"

// What compiled kernels really need, and choosing fusions and packs by it. This takes NVRTC, but no GPU.
namespace sdfuse::core {

struct KernelResources {
  std::int64_t registers = 0;
  std::int64_t stack = 0;  ///< Bytes per thread.
  bool spills = false;     ///< It has all the registers that its block or its cap allows, and a stack as well.
  double occupancy = 0;
};

KernelResources resources_of(const CubinKernel& compiled, const GeneratedKernel& function, const std::string& arch,
                             std::optional<int> cap = std::nullopt);
/// For each of `code.functions`.
std::vector<KernelResources> compiled_resources(const GeneratedCode& code, const Options& options);

/// `options`, with a veto on those fusions and packs of `program` that spill or lose occupancy and that the cost model,
/// given the compiled figures, would rather do without, and a cap on the registers of kernels that gain by one.
Options fitted_to_resources(const Program& program, const Options& options);

}  // namespace sdfuse::core
