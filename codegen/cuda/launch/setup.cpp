#include "codegen/cuda/launch/setup.h"

#include <fmt/core.h>

#include <cstring>

namespace sdfuse::core {
namespace {

constexpr std::int64_t kBankBytes = 65536;
/// What a thread needs beside its stack. NVIDIA publishes no figure; open drivers use this one.
constexpr std::int64_t kLocalOverhead = 576;
constexpr std::uint32_t kFirstStackPointer = 0xfffdc0;

std::optional<LimitExceeded> first_exceeded(const LaunchSetup& setup) {
  const CubinKernel& kernel = setup.kernel;
  std::vector<LimitExceeded> demands = {
      {"static and reserved shared memory", kernel.static_shared + GpuLimits::kReservedShared,
       setup.device->limits.shared_per_sm},
      {"the number of registers", kernel.registers, GpuLimits::kRegistersPerThread},
      {"the end of the parameters in bank 0", kernel.parameter_area.offset + kernel.parameter_area.size,
       kernel.banks.front().contents.size}};
  for (const ConstantBank& bank : kernel.banks) {
    demands.push_back({"the index of a constant bank", bank.index, kBankCount - 1});
    demands.push_back({fmt::format("the size of constant bank {}", bank.index), bank.contents.size, kBankBytes});
  }
  const auto found = std::ranges::find_if(demands, [](const auto& demand) { return demand.needed > demand.limit; });
  return found == demands.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

std::string to_string(const LimitExceeded& refusal) {
  return fmt::format("{} is {}, but the limit is {}", refusal.what, refusal.needed, refusal.limit);
}

std::variant<LaunchSetup, LimitExceeded> set_up_launch(const CubinKernel& kernel, const ComputeClass& device) {
  LaunchSetup setup{.kernel = kernel, .device = &device};
  std::vector<ConstantBank>& banks = setup.kernel.banks;
  if (banks.empty() || banks.front().index != 0) banks.insert(banks.begin(), {0, {0, device.bank_zero.size}});
  if (const auto refusal = first_exceeded(setup)) return *refusal;

  setup.own_shared = round_up(kernel.static_shared + GpuLimits::kReservedShared, GpuLimits::kSharedGranule);
  setup.max_dynamic_shared = device.limits.shared_per_sm - setup.own_shared;
  setup.local_bytes = kernel.stack + kLocalOverhead;
  setup.max_threads = std::min<std::int64_t>(max_threads_by_registers(static_cast<int>(kernel.registers)),
                                             kernel.launch_bound.value_or(GpuLimits::kThreadsPerBlock));
  return setup;
}

void check_launch(const LaunchSetup& setup, const LaunchShape& shape) {
  const auto check = [&](const std::string& what, std::int64_t value, std::int64_t least, std::int64_t most) {
    if (value >= least && value <= most) return;
    throw Error(
        fmt::format("kernel '{}': {} is {}, but must be from {} to {}", setup.kernel.name, what, value, least, most));
  };
  for (std::size_t axis = 0; axis < 3; ++axis) {
    check(fmt::format("grid {}", "xyz"[axis]), shape.grid[axis], 1, GpuLimits::kGrid[axis]);
    check(fmt::format("block {}", "xyz"[axis]), shape.block[axis], 1, GpuLimits::kBlock[axis]);
  }
  check("the block's size", shape.block[0] * shape.block[1] * shape.block[2], 1, setup.max_threads);
  check("dynamic shared memory", shape.dynamic_shared, 0, setup.max_dynamic_shared);
}

std::vector<std::byte> bank_zero(const LaunchSetup& setup, const LaunchShape& shape, const AddressWindows& windows,
                                 const std::vector<std::vector<std::byte>>& arguments) {
  check_launch(setup, shape);
  const CubinKernel& kernel = setup.kernel;
  if (arguments.size() != kernel.parameters.size()) {
    throw Error(
        fmt::format("kernel '{}' takes {} arguments, not {}", kernel.name, kernel.parameters.size(), arguments.size()));
  }
  const BankZeroLayout& layout = setup.device->bank_zero;
  std::vector<std::byte> bank(std::max<std::int64_t>(kernel.banks.front().contents.size, layout.size));
  const auto put = [&](std::size_t offset, auto value) { std::memcpy(&bank[offset], &value, sizeof value); };
  for (std::size_t axis = 0; axis < 3; ++axis) {
    put(layout.block + 4 * axis, static_cast<std::uint32_t>(shape.block[axis]));
    put(layout.grid + 4 * axis, static_cast<std::uint32_t>(shape.grid[axis]));
  }
  if (layout.shared_window) put(*layout.shared_window, windows.shared);
  put(layout.local_window, windows.local);
  put(layout.stack_pointer, kFirstStackPointer);
  put(layout.dynamic_shared, static_cast<std::uint32_t>(shape.dynamic_shared));

  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const ByteRange& parameter = kernel.parameters[i];
    if (std::ssize(arguments[i]) != parameter.size) {
      throw Error(fmt::format("kernel '{}': argument {} must have {} bytes, not {}", kernel.name, i, parameter.size,
                              arguments[i].size()));
    }
    std::ranges::copy(arguments[i], bank.begin() + kernel.parameter_area.offset + parameter.offset);
  }
  return bank;
}

}  // namespace sdfuse::core
