#include "codegen/cuda/launch/register_cap.h"

#include <fmt/core.h>

#include <algorithm>

namespace sdfuse::core::cuda {

std::optional<int> register_cap(const Options& options, const Node& kernel) {
  int cap = options.max_registers.value_or(GpuLimits::kRegistersPerThread);
  const auto own = options.max_registers_of.find(kernel.origin.id);
  if (own != options.max_registers_of.end()) cap = std::min(cap, own->second);
  return cap < GpuLimits::kRegistersPerThread ? std::optional(cap) : std::nullopt;
}

std::string launch_bounds(const Options& options, const Node& kernel, int threads) {
  const std::optional<int> cap = register_cap(options, kernel);
  if (!cap) return std::to_string(threads);
  return fmt::format("{}, {}", threads, blocks_for_register_cap(gpu_limits(options.arch), threads, *cap));
}

}  // namespace sdfuse::core::cuda
