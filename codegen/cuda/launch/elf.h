#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "graph/error.h"

// As much of little-endian ELF64 as a cubin needs. Every offset and length is checked; a bad one throws Error.
namespace sdfuse::core {

/// `what` names the part in the message.
std::string_view part_of(std::string_view bytes, std::uint64_t offset, std::uint64_t size, std::string_view what);

template <typename Plain>
Plain read_at(std::string_view bytes, std::uint64_t offset, std::string_view what) {
  Plain value;
  const std::string_view part = part_of(bytes, offset, sizeof value, what);
  std::memcpy(&value, part.data(), part.size());
  return value;
}

struct ElfSection {
  std::string_view name;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;  ///< Also of a section that has no bytes in the file.
};

struct ElfSymbol {
  std::string_view name;
  bool is_function = false;
  bool is_defined = false;
  std::uint8_t other = 0;
};

/// Its names point into the file's bytes.
struct ElfFile {
  std::uint8_t abi_version = 0;
  std::uint32_t flags = 0;
  std::vector<ElfSection> sections;
  std::vector<ElfSymbol> symbols;
};

ElfFile read_elf(std::string_view file, std::uint16_t expected_machine);

}  // namespace sdfuse::core
