#pragma once

#include <optional>
#include <string>

#include "passes/options.h"

namespace sdfuse::core::cuda {

/// The most registers that the options leave a thread of the kernel, if that is fewer than CUDA does.
std::optional<int> register_cap(const Options& options, const Node& kernel);
/// The arguments of `__launch_bounds__`. They state the cap as the blocks that must fit a multiprocessor, which every
/// toolkit takes, and with which the source needs no flag.
std::string launch_bounds(const Options& options, const Node& kernel, int threads);

}  // namespace sdfuse::core::cuda
