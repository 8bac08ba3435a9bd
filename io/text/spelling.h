#pragma once

#include <array>
#include <string_view>

// Words that the reader and the writer of the text form share, in the order of their enumerations.
namespace sdfuse::core {

constexpr std::array<std::string_view, 4> kRoleWords = {"in", "out", "inout", "tmp"};
constexpr std::array<std::string_view, 5> kSpaceWords = {"unassigned", "host", "global", "shared", "private"};
constexpr std::array<std::string_view, 3> kAxisWords = {"x", "y", "z"};

}  // namespace sdfuse::core
