#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "analysis/target.h"

namespace sdfuse::core {

/// Where compiled code expects the driver's values in constant bank 0, in bytes.
struct BankZeroLayout {
  int block;                         ///< x, y and z, 32 bits each.
  int grid;                          ///< Likewise.
  std::optional<int> shared_window;  ///< 64 bits. Absent where only a special register holds it.
  int local_window;                  ///< 64 bits.
  int stack_pointer;                 ///< 32 bits.
  int dynamic_shared;                ///< 32 bits.
  int size;                          ///< A short list of kernel parameters starts here.
};

/// A kind of compute engine, which decides how a launch is described to it.
struct ComputeClass {
  int number;
  std::string_view name;
  GpuLimits limits;
  int descriptor_version;
  BankZeroLayout bank_zero;
};

/// Those that have a known class.
std::vector<GpuLimits> described_architectures();
/// Both throw Error for one that is not known.
const ComputeClass& compute_class(int number);
const ComputeClass& compute_class_for_sm(int sm);

/// Whether the class runs machine code compiled for `sm`.
constexpr bool runs_code_for(const ComputeClass& device, int sm) {
  return device.limits.sm / 10 == sm / 10 && device.limits.sm >= sm;
}

}  // namespace sdfuse::core
