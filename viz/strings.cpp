#include "viz/strings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

namespace sdfuse::core::viz {
namespace {

constexpr std::string_view kEllipsis = "…";

struct Character {
  std::string_view bytes;
  std::optional<char32_t> code;  // Absent for a byte that starts no valid sequence.
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  const Character stray{text.substr(0, 1), std::nullopt};
  if (length == 0) return {stray.bytes, lead};
  if (length == 1 || length > 4 || length > text.size()) return stray;
  char32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return stray;
    code = code << 6U | (next & 0x3fU);
  }
  constexpr std::array<char32_t, 3> kLeast = {0x80, 0x800, 0x10000};
  const bool is_valid = code >= kLeast.at(length - 2) && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return is_valid ? Character{text.substr(0, length), code} : stray;
}

std::vector<Character> characters(std::string_view text) {
  std::vector<Character> list;
  for (; !text.empty(); text.remove_prefix(list.back().bytes.size())) list.push_back(first_character(text));
  return list;
}

bool is_printable(char32_t code) {
  const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return !is_control && !reorders && code != 0xfffe && code != 0xffff;  // XML forbids the last two.
}

// East Asian scripts and emoji take two columns. Erring on the wide side only pads a label.
std::size_t width_of(const Character& character) {
  const char32_t code = character.code.value_or(0);
  return code >= 0x2e80 || (code >= 0x1100 && code < 0x1160) ? 2 : 1;
}

// The bytes of the characters from `first` on that fit in `width` columns.
template <typename Iterator>
std::size_t bytes_within(Iterator first, const Iterator& last, std::size_t width) {
  std::size_t bytes = 0;
  for (; first != last && width_of(*first) <= width; ++first) {
    width -= width_of(*first);
    bytes += first->bytes.size();
  }
  return bytes;
}

// The length of the first line, if `fitting` bytes fit on it.
std::size_t line_length(std::string_view text, std::size_t fitting) {
  std::size_t outside = 0;
  std::size_t anywhere = 0;
  int depth = 0;
  for (std::size_t i = 0; i <= fitting; ++i) {
    if (text[i] == '[' || text[i] == ']') depth = std::max(0, depth + (text[i] == '[' ? 1 : -1));
    if (text[i] == ' ') (depth == 0 ? outside : anywhere) = i;
  }
  if (outside > 0) return outside;
  return anywhere > 0 ? anywhere : fitting;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  for (const auto& [bytes, code] : characters(text)) {
    if (code == U'\t') {
      result += "    ";
    } else if (code && is_printable(*code)) {
      result += bytes;
    } else {
      for (const char byte : bytes) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
  }
  return result;
}

std::size_t columns(std::string_view text) {
  std::size_t total = 0;
  for (const Character& character : characters(text)) total += width_of(character);
  return total;
}

std::string elided(std::string_view text, std::size_t width) {
  if (columns(text) <= width) return std::string(text);
  const std::vector<Character> all = characters(text);
  const std::size_t head = bytes_within(all.begin(), all.end(), width / 2);
  const std::size_t tail = bytes_within(all.rbegin(), all.rend(), (width - 1) / 2);
  return fmt::format("{}{}{}", text.substr(0, head), kEllipsis, text.substr(text.size() - tail));
}

std::vector<std::string> wrapped(std::string_view text, std::size_t width, std::size_t most_lines) {
  constexpr std::size_t kMostBytesPerColumn = 4;
  std::vector<std::string> lines;
  while (!text.empty() && lines.size() < most_lines) {
    const std::vector<Character> ahead = characters(text.substr(0, kMostBytesPerColumn * width));
    const std::size_t fitting = bytes_within(ahead.begin(), ahead.end(), width);
    const std::size_t length = fitting == text.size() ? fitting : line_length(text, fitting);
    lines.emplace_back(text.substr(0, length));
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ', length)));
  }
  if (!text.empty()) lines.back() += fmt::format(" {}", kEllipsis);
  return lines;
}

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(&part == parts.data() ? "" : separator).append(part);
  return text;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string bytes_text(double bytes) {
  constexpr std::array<std::string_view, 6> kUnits = {"B", "kB", "MB", "GB", "TB", "PB"};
  std::size_t unit = 0;
  for (; bytes >= 1000 && unit + 1 < kUnits.size(); ++unit) bytes /= 1000;
  return fmt::format("{:.{}f} {}", bytes, unit == 0 ? 0 : 1, kUnits[unit]);
}

std::string xml_escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    switch (letter) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      default: result += letter;
    }
  }
  return result;
}

std::string folded_list(const std::vector<std::string>& items, std::size_t room) {
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i > 0 && columns(text) + 2 + columns(items[i]) > room)
      return text + " and " + std::to_string(items.size() - i) + " more";
    text += i > 0 ? ", " + items[i] : elided(items[i], room);
  }
  return text;
}

}  // namespace sdfuse::core::viz
