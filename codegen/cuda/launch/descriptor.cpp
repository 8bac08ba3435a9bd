#include "codegen/cuda/launch/descriptor.h"

#include <fmt/core.h>

#include <bit>

#include "codegen/cuda/launch/descriptor_fields.h"

namespace sdfuse::core {
namespace {

constexpr std::int64_t kSizeGranule = 16;

class Descriptor {
 public:
  explicit Descriptor(int version) : version_(version), bytes_(kDescriptorBytes.at(column())) {}

  /// Does nothing if this version lacks the field.
  void set(Field field, std::uint64_t value, int bank = 0) {
    const FieldInfo& info = descriptor_fields()[static_cast<std::size_t>(field)];
    const Placement& place = info.by_version[column()];
    if (place.bits.width() == 0) return;
    if (std::countr_zero(value) < place.shift) {
      throw Error(fmt::format("the {} {:#x} is not a multiple of {}", info.name, value, 1 << place.shift));
    }
    const int width = place.shift + place.bits.width() + place.upper.width();
    if (static_cast<int>(std::bit_width(value)) > width) {
      throw Error(fmt::format("the {} {:#x} does not fit the {} bits that a version {} descriptor has for it",
                              info.name, value, width, version_));
    }
    value >>= place.shift;
    for (const Bits& bits : {place.bits, place.upper}) {
      for (int i = 0; i < bits.width(); ++i, value >>= 1U) {
        const int position = bits.low + bank * place.stride + i;
        bytes_[position / 8] |= static_cast<std::byte>((value & 1U) << position % 8);
      }
    }
  }

  std::vector<std::byte> bytes() && { return std::move(bytes_); }

 private:
  std::size_t column() const { return version_ - kFirstDescriptorVersion; }

  int version_;
  std::vector<std::byte> bytes_;
};

/// The code of the least split between shared memory and cache that holds `bytes`.
std::uint64_t shared_configuration(std::int64_t bytes) {
  static constexpr auto kKibibytes = std::to_array<std::int64_t>({0, 8, 16, 32, 64, 100, 132, 164, 196, 228});
  return *std::ranges::lower_bound(kKibibytes, round_up(bytes, 1024) / 1024) / 4 + 1;
}

void set_constants(Descriptor& descriptor) {
  descriptor.set(Field::Type, 2);  // A grid of blocks.
  descriptor.set(Field::GroupId, 0x3f);
  descriptor.set(Field::GlobalCaching, 1);
  descriptor.set(Field::CallLimit, 1);              // Unchecked.
  descriptor.set(Field::SamplerIndex, 1);           // By the header's index.
  descriptor.set(Field::MembarType, 1);             // System-wide.
  descriptor.set(Field::InvalidateCaches, 0b1111);  // The three texture caches and the data cache.
}

void set_resources(Descriptor& descriptor, const LaunchSetup& setup, const LaunchShape& shape) {
  descriptor.set(Field::GridX, shape.grid[0]);
  descriptor.set(Field::GridY, shape.grid[1]);
  descriptor.set(Field::GridZ, shape.grid[2]);
  descriptor.set(Field::BlockX, shape.block[0]);
  descriptor.set(Field::BlockY, shape.block[1]);
  descriptor.set(Field::BlockZ, shape.block[2]);
  descriptor.set(Field::Registers, setup.kernel.registers);
  descriptor.set(Field::Barriers, setup.kernel.barriers);
  descriptor.set(Field::LocalBytes, round_up(setup.local_bytes, kSizeGranule));
  const std::int64_t shared = round_up(setup.own_shared + shape.dynamic_shared, GpuLimits::kSharedGranule);
  descriptor.set(Field::SharedBytes, shared);
  descriptor.set(Field::SharedConfigMin, shared_configuration(shared));
  descriptor.set(Field::SharedConfigTarget, shared_configuration(shared));
  descriptor.set(Field::SharedConfigMax, shared_configuration(setup.device->limits.shared_per_sm));
}

void set_addresses(Descriptor& descriptor, const CubinKernel& kernel, const LaunchPlacement& placement) {
  constexpr std::int64_t kPrefetchUnit = 256;
  constexpr std::int64_t kMostPrefetchUnits = 511;
  descriptor.set(Field::CodeAddress, placement.code);
  descriptor.set(Field::PrefetchAddress, placement.code - placement.code % kPrefetchUnit);
  descriptor.set(Field::PrefetchSize, std::min(kernel.code.size / kPrefetchUnit, kMostPrefetchUnits));
  for (const auto& [index, contents] : kernel.banks) {
    descriptor.set(Field::BankAddress, placement.banks[index], index);
    descriptor.set(Field::BankSize, round_up(contents.size, kSizeGranule), index);
    descriptor.set(Field::BankValid, 1, index);
  }
  descriptor.set(Field::BankInvalidate, 1, 0);  // Bank 0 is rewritten for each launch.
}

void set_sequel(Descriptor& descriptor, const LaunchPlacement& placement) {
  if (placement.next) {
    descriptor.set(Field::NextAddress, *placement.next);
    for (const Field field : {Field::NextEnable, Field::NextAction, Field::NextPrefetch}) descriptor.set(field, 1);
  }
  if (placement.release) {
    descriptor.set(Field::ReleaseEnable, 1);
    descriptor.set(Field::ReleaseWide, 1);
    descriptor.set(Field::ReleaseSize, placement.release->with_time ? 0 : 2);  // Four words, or two.
    descriptor.set(Field::ReleaseAddress, placement.release->address);
    descriptor.set(Field::ReleasePayload, placement.release->payload);
  }
}

}  // namespace

std::vector<std::byte> encode_descriptor(const LaunchSetup& setup, const LaunchShape& shape,
                                         const LaunchPlacement& placement) {
  check_launch(setup, shape);
  Descriptor descriptor(setup.device->descriptor_version);
  descriptor.set(Field::MajorVersion, setup.device->descriptor_version);
  descriptor.set(Field::SassVersion, placement.sass_version);
  set_constants(descriptor);
  set_resources(descriptor, setup, shape);
  set_addresses(descriptor, setup.kernel, placement);
  set_sequel(descriptor, placement);
  return std::move(descriptor).bytes();
}

}  // namespace sdfuse::core
