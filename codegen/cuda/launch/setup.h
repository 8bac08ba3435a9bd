#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "codegen/cuda/launch/compute_class.h"
#include "codegen/cuda/launch/cubin.h"

namespace sdfuse::core {

inline constexpr int kBankCount = 8;

/// What every launch of a kernel on one class of device needs, and may have at most. Sizes are in bytes.
struct LaunchSetup {
  CubinKernel kernel;  ///< Its banks now start with bank 0.
  const ComputeClass* device = nullptr;
  std::int64_t own_shared = 0;  ///< Static and reserved.
  std::int64_t max_dynamic_shared = 0;
  std::int64_t local_bytes = 0;  ///< Per thread.
  std::int64_t max_threads = 0;
};

struct LimitExceeded {
  std::string what;
  std::int64_t needed = 0;
  std::int64_t limit = 0;
};
std::string to_string(const LimitExceeded& refusal);

std::variant<LaunchSetup, LimitExceeded> set_up_launch(const CubinKernel& kernel, const ComputeClass& device);

/// One launch.
struct LaunchShape {
  std::array<std::int64_t, 3> grid = {1, 1, 1};
  std::array<std::int64_t, 3> block = {1, 1, 1};
  std::int64_t dynamic_shared = 0;
};
/// Throws Error, naming the limit and both numbers, if the kernel cannot be launched so.
void check_launch(const LaunchSetup& setup, const LaunchShape& shape);

/// Where shared and local memory appear among a thread's generic addresses.
struct AddressWindows {
  std::uint64_t shared = 0;
  std::uint64_t local = 0;
};

/// Constant bank 0 for one launch: the driver's values, then `arguments`, the bytes of each kernel parameter.
std::vector<std::byte> bank_zero(const LaunchSetup& setup, const LaunchShape& shape, const AddressWindows& windows,
                                 const std::vector<std::vector<std::byte>>& arguments);

}  // namespace sdfuse::core
