#pragma once

#include <cstdint>

#include "passes/schedule/context.h"

// Which points of a band a thread takes.
namespace sdfuse::core::cuda {

/// Whether `rows` iterations of the band's last loop but one can go to one thread without too much code.
bool can_share_rows(const Band& band, std::int64_t rows);
/// That loop then counts such groups. The rows of a whole group are a map, which is printed unrolled.
Band with_rows_per_thread(ScheduleContext& context, Band band, std::int64_t rows);

/// Starts the last loop early, under a guard, so that most accesses of a warp begin where a sector does. With
/// `is_padded` its length becomes a multiple of the alignment too.
Band with_aligned_rows(const ScheduleContext& context, Band band, bool is_padded);

}  // namespace sdfuse::core::cuda
