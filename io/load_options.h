#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

namespace sdfuse::core {

/// The language that a DaCe graph was made from.
enum class SourceLanguage : std::uint8_t { Python, Fortran };

struct LoadOptions {
  /// In place of what the file itself shows.
  std::optional<SourceLanguage> source_language;
  /// Gets what the user should know about a program that did load.
  std::function<void(const std::string&)> warn;
};

}  // namespace sdfuse::core
