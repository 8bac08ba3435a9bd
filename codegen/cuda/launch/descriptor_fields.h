#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

// The fields of a launch descriptor (NVIDIA's "queue meta data") in versions 3.0, 4.0 and 5.0.
namespace sdfuse::core {

// clang-format off
enum class Field : std::uint8_t {
  MajorVersion, Type, GroupId, GlobalCaching, SassVersion, CallLimit, SamplerIndex, MembarType, InvalidateCaches,
  GridX, GridY, GridZ, BlockX, BlockY, BlockZ, Registers, Barriers,
  SharedBytes, SharedConfigMin, SharedConfigMax, SharedConfigTarget, LocalBytes,
  CodeAddress, PrefetchAddress, PrefetchSize,
  BankAddress, BankSize, BankValid, BankInvalidate,
  NextAddress, NextEnable, NextAction, NextPrefetch,
  ReleaseEnable, ReleaseSize, ReleaseWide, ReleaseAddress, ReleasePayload,
};
// clang-format on

/// Bits `high` down to `low`. A negative `low` means that there are none.
struct Bits {
  int high = -1;
  int low = -1;

  constexpr int width() const { return low < 0 ? 0 : high - low + 1; }
};

/// Where one version keeps a field.
struct Placement {
  Bits bits;
  int shift = 0;   ///< The value's low bits, which are not stored.
  int stride = 0;  ///< From one bank's copy of the field to the next.
  Bits upper;      ///< Where the value goes on, if that is not right after `bits`.
};

inline constexpr int kFirstDescriptorVersion = 3;
inline constexpr std::array<std::size_t, 3> kDescriptorBytes = {256, 384, 384};

struct FieldInfo {
  Field field;
  std::string_view name;
  std::array<Placement, 3> by_version;
};

/// In the order of Field.
std::span<const FieldInfo> descriptor_fields();

}  // namespace sdfuse::core
