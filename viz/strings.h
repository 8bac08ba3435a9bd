#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// Users' text, made fit to show.
namespace sdfuse::core::viz {

/// Valid UTF-8 that cannot steer a terminal or a parser: control characters, marks that reorder text and stray bytes
/// become `\xNN`, and a tab becomes spaces.
std::string printable(std::string_view text);

/// The width of printable text in a monospaced font.
std::size_t columns(std::string_view text);

/// At most `width` columns of printable text, with an ellipsis for the middle.
std::string elided(std::string_view text, std::size_t width);

/// Breaks printable text at spaces, outside brackets where it can. What exceeds `most_lines` becomes an ellipsis.
std::vector<std::string> wrapped(std::string_view text, std::size_t width, std::size_t most_lines);

std::string joined(const std::vector<std::string>& parts, std::string_view separator);

/// `1 kernel`, `2 kernels`.
std::string counted(std::size_t count, std::string_view noun);

/// Such as `2.5 MB`.
std::string bytes_text(double bytes);

/// For the text and the attribute values of XML and HTML.
std::string xml_escaped(std::string_view text);

/// As many items as fit `room` columns, at least one, and the number of the others: `a, b and 7 more`.
std::string folded_list(const std::vector<std::string>& items, std::size_t room);

}  // namespace sdfuse::core::viz
