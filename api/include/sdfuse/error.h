#pragma once

#include <stdexcept>

#pragma GCC visibility push(default)
namespace sdfuse {

/// Bad input, or a request that cannot be met. The message names the place and the cause.
/// A fault in sdfuse itself is a std::logic_error.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace sdfuse
#pragma GCC visibility pop
