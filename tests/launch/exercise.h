#pragma once

#include <string_view>

#include "codegen/cuda/launch/descriptor.h"

namespace sdfuse::core {

/// Takes a file through every step from reading to descriptors. It must end well or in Error, whatever the bytes.
inline void exercise_cubin(std::string_view file) {
  const Cubin cubin = read_cubin(file);
  for (const CubinKernel& kernel : cubin.kernels) {
    const auto verdict = set_up_launch(kernel, compute_class_for_sm(cubin.sm));
    const auto* setup = std::get_if<LaunchSetup>(&verdict);
    if (!setup) continue;
    std::vector<std::vector<std::byte>> arguments;
    arguments.reserve(kernel.parameters.size());
    for (const ByteRange& parameter : kernel.parameters) arguments.emplace_back(parameter.size);
    bank_zero(*setup, {}, {}, arguments);
    encode_descriptor(*setup, {}, {});
  }
}

}  // namespace sdfuse::core
