#pragma once

#include <cstdint>

#include "runtime/array.h"

// Whether strided arrays share memory. The answers are exact, unless the search would take longer than a pass over the
// arrays. That needs strides which no slicing of an ordinary array gives.
namespace sdfuse::core {

enum class Sharing : std::uint8_t { None, Some, Unknown };

/// Whether a byte belongs to an element of each.
Sharing sharing_between(const Array& a, const Array& b);
/// Whether two subscripts name one element.
Sharing sharing_within(const Array& array);

}  // namespace sdfuse::core
