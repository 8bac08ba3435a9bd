#include "codegen/cuda/launch/compute_class.h"

#include <fmt/core.h>

namespace sdfuse::core {
namespace {

constexpr BankZeroLayout kAmpere = {0x00, 0x0c, 0x18, 0x20, 0x28, 0x2c, 0x160};
constexpr BankZeroLayout kHopper = {0x00, 0x0c, std::nullopt, 0x20, 0x28, 0x2c, 0x210};
constexpr BankZeroLayout kBlackwell = {0x360, 0x370, 0x2f0, 0x2f8, 0x37c, 0x2ac, 0x380};

constexpr GpuLimits limits_of(int sm) { return *std::ranges::find(kGpuLimits, sm, &GpuLimits::sm); }

constexpr auto kClasses = std::to_array<ComputeClass>({
    {0xc6c0, "Ampere A", limits_of(80), 3, kAmpere},
    {0xc7c0, "Ampere B", limits_of(86), 3, kAmpere},
    {0xc9c0, "Ada A", limits_of(89), 3, kAmpere},
    {0xcbc0, "Hopper A", limits_of(90), 4, kHopper},
    {0xcdc0, "Blackwell A", limits_of(100), 5, kBlackwell},
    {0xcec0, "Blackwell B", limits_of(120), 5, kBlackwell},
});

}  // namespace

std::vector<GpuLimits> described_architectures() {
  std::vector<GpuLimits> all;
  std::ranges::transform(kClasses, std::back_inserter(all), &ComputeClass::limits);
  return all;
}

const ComputeClass& compute_class(int number) {
  const auto* found = std::ranges::find(kClasses, number, &ComputeClass::number);
  if (found == kClasses.end()) throw Error(fmt::format("the compute class {:#x} is not known", number));
  return *found;
}

const ComputeClass& compute_class_for_sm(int sm) {
  std::string names;
  for (const ComputeClass& known : kClasses) {
    if (known.limits.sm == sm) return known;
    names += fmt::format("{}sm_{}", names.empty() ? "" : ", ", known.limits.sm);
  }
  throw Error(fmt::format("the architecture 'sm_{}' is not supported by launch descriptors; use one of {}", sm, names));
}

}  // namespace sdfuse::core
