#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "sdfuse/sdfuse.h"

// For tests of the installed interface.
namespace sdfuse {

inline auto FailsWith(const std::string& part) { return testing::ThrowsMessage<Error>(testing::HasSubstr(part)); }

inline ArrayView view_of(std::vector<double>& values) { return {values.data(), Type::F64, {std::ssize(values)}}; }

}  // namespace sdfuse
