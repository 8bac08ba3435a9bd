#pragma once

#include <array>
#include <string_view>

#include "graph/node.h"

// The words that the reader and the writer share. Stored files depend on them: add, never change.
namespace sdfuse::core::json_words {

template <typename Meaning>
struct Word {
  std::string_view text;
  Meaning meaning;
};

inline constexpr std::string_view kFormat = "sdfuse";

inline constexpr auto kRoles =
    std::to_array<Word<Role>>({{"in", Role::In}, {"out", Role::Out}, {"inout", Role::InOut}});

inline constexpr auto kSpaces = std::to_array<Word<Space>>(
    {{"host", Space::Host}, {"global", Space::Global}, {"shared", Space::Shared}, {"private", Space::Private}});

inline constexpr auto kLevels = std::to_array<Word<Mapping::Level>>(
    {{"none", Mapping::Level::None}, {"grid", Mapping::Level::Grid}, {"block", Mapping::Level::Block}});

inline constexpr auto kModes = std::to_array<Word<CallArgument::Mode>>({{"value", CallArgument::Mode::Value},
                                                                        {"read", CallArgument::Mode::Read},
                                                                        {"read_write", CallArgument::Mode::ReadWrite}});

inline constexpr auto kResolutions = std::to_array<Word<Op>>({{"add", Op::Add},
                                                              {"mul", Op::Mul},
                                                              {"min", Op::Min},
                                                              {"max", Op::Max},
                                                              {"fmin", Op::FMin},
                                                              {"fmax", Op::FMax},
                                                              {"bit_and", Op::BitAnd},
                                                              {"bit_or", Op::BitOr},
                                                              {"bit_xor", Op::BitXor}});

}  // namespace sdfuse::core::json_words
