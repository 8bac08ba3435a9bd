#include "graph/error.h"

namespace sdfuse::core {
namespace {

std::string located(const SourceLocation& location, const std::string& message) {
  const std::string place = to_string(location);
  return place.empty() ? message : place + ": " + message;
}

}  // namespace

bool operator==(const SourceLocation& a, const SourceLocation& b) {
  return a.line == b.line && a.column == b.column && (a.file == b.file || (a.file && b.file && *a.file == *b.file));
}

std::string to_string(const SourceLocation& location) {
  std::string text = location.file ? *location.file : "";
  if (!location.known()) return text;
  text += (text.empty() ? "line " : ":") + std::to_string(location.line);
  if (location.column > 0) text += ":" + std::to_string(location.column);
  return text;
}

Error::Error(const SourceLocation& location, const std::string& message)
    : std::runtime_error(located(location, message)) {}

}  // namespace sdfuse::core
