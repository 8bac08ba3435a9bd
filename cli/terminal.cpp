#include "cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>

namespace sdfuse::cli {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0 && variable("TERM") != "dumb"; }

bool takes_color(std::FILE* stream) { return is_terminal(stream) && variable("NO_COLOR").empty(); }

std::string without_controls(std::string_view message) {
  const auto byte = [&](std::size_t at) { return at < message.size() ? static_cast<unsigned char>(message[at]) : 0U; };
  const auto starts_c1 = [&](std::size_t at) {
    return byte(at) == 0xc2 && byte(at + 1) >= 0x80 && byte(at + 1) < 0xa0;
  };
  std::string text;
  for (std::size_t i = 0; i < message.size(); ++i) {
    const bool is_control =
        (byte(i) < 0x20 && byte(i) != '\n') || byte(i) == 0x7f || starts_c1(i) || (i > 0 && starts_c1(i - 1));
    text += is_control ? fmt::format("\\x{:02x}", byte(i)) : std::string(1, message[i]);
  }
  return text;
}

}  // namespace sdfuse::cli
