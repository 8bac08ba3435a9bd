#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "codegen/cuda/launch/setup.h"

namespace sdfuse::core {

/// What a driver knows of a launch: where it has put things on the device, and what is to follow.
struct LaunchPlacement {
  /// The device stores `payload` at `address` when the kernel has ended.
  struct Release {
    std::uint64_t address = 0;
    std::uint64_t payload = 0;
    bool with_time = false;
  };

  int sass_version = 0;  ///< As the device reports it.
  std::uint64_t code = 0;
  std::array<std::uint64_t, kBankCount> banks{};  ///< Only the kernel's own are read.
  std::optional<std::uint64_t> next;              ///< A descriptor to schedule after this one.
  std::optional<Release> release;
};

/// The descriptor, in the version that the set-up's device takes. Throws Error for a value that is misaligned or does
/// not fit its field.
std::vector<std::byte> encode_descriptor(const LaunchSetup& setup, const LaunchShape& shape,
                                         const LaunchPlacement& placement);

}  // namespace sdfuse::core
