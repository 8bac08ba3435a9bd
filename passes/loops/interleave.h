#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "passes/loops/band.h"

namespace sdfuse::core {

/// Whether it holds only statements, and maps whose bounds are the same in all iterations of `index`. If no updates of
/// those iterations collide, `takes_ordered` admits ordered loops too.
bool can_interleave(const Body& body, const std::string& index, bool takes_ordered = false);

/// The body for `count` values of `index` from `first` on, which share each inner loop.
Body interleaved_copies(const Body& body, const std::string& index, const Expr& first, std::int64_t count,
                        NameSupply& names);

/// A band whose loop at `position`, of unit step, takes `group` iterations at a time, which share each inner loop; and
/// a band for the iterations left over.
std::pair<Band, Band> unrolled_and_jammed(const Band& band, std::size_t position, std::int64_t group,
                                          NameSupply& names);

}  // namespace sdfuse::core
