#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace sdfuse::cli {

/// Whether the stream is a terminal that obeys escape sequences.
bool is_terminal(std::FILE* stream);
/// The same, unless NO_COLOR is set.
bool takes_color(std::FILE* stream);

/// A message that may quote a user's file, with `\xNN` for each control character but the new line.
std::string without_controls(std::string_view message);

}  // namespace sdfuse::cli
