#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "passes/loops/band.h"

namespace sdfuse::core {

/// Whether it holds only statements, and maps whose bounds are the same in all iterations of `index`.
bool can_interleave(const Body& body, const std::string& index);

/// A band whose loop at `position`, of unit step, takes `group` iterations at a time, which share each inner loop; and
/// a band for the iterations left over.
std::pair<Band, Band> unrolled_and_jammed(const Band& band, std::size_t position, std::int64_t group,
                                          NameSupply& names);

}  // namespace sdfuse::core
