#pragma once

#include <string>
#include <utility>

namespace sdfuse::core::lower {

/// `a` and `b.c` for the member `a.b.c`.
inline std::pair<std::string, std::string> split_path(const std::string& path) {
  const auto dot = path.find('.');
  return {path.substr(0, dot), dot == std::string::npos ? "" : path.substr(dot + 1)};
}

}  // namespace sdfuse::core::lower
