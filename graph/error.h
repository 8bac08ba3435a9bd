#pragma once

#include <memory>
#include <stdexcept>
#include <string>

namespace sdfuse::core {

/// A place in a user's source. Line 0 means unknown; lines and columns count from 1.
struct SourceLocation {
  std::shared_ptr<const std::string> file;
  int line = 0;
  int column = 0;

  bool known() const { return line > 0; }
  friend bool operator==(const SourceLocation& a, const SourceLocation& b);
};

/// `file:line:column`, less the parts that are unknown.
std::string to_string(const SourceLocation& location);

/// Bad input, or a request that cannot be met. The message is for the user.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
  Error(const SourceLocation& location, const std::string& message);
};

/// A fault in sdfuse itself.
class InternalError : public std::logic_error {
 public:
  explicit InternalError(const std::string& message) : std::logic_error("internal error: " + message) {}
};

}  // namespace sdfuse::core
