#include "runtime/emu/races.h"

#include "analysis/target.h"

namespace sdfuse::core::emu {

void RaceDetector::start_block() {
  block_start_ = barrier_ = ++now_;
  fenced_ = has_ticket_ = false;
}

bool RaceDetector::is_recent(const Stamp& stamp, unsigned thread, bool is_shared) const {
  if (stamp.time < block_start_) return stamp.time >= launch_start_ && !is_shared && !has_ticket_;
  const unsigned warp = thread / GpuLimits::kWarpSize;
  const bool warp_has_met = stamp.thread / GpuLimits::kWarpSize == warp && stamp.time < warp_sync_[warp];
  return stamp.time >= barrier_ && !warp_has_met;
}

std::optional<Race> RaceDetector::check(History& history, unsigned thread, AccessKind kind, bool is_shared) {
  const bool is_atomic = kind == AccessKind::Atomic;
  has_ticket_ = has_ticket_ || (is_atomic && fenced_);
  const auto is_own = [&](const Stamp& stamp) { return stamp.time >= block_start_ && stamp.thread == thread; };
  const auto race_with = [&](const Stamp& stamp, bool wrote) {
    const auto other = is_own(stamp) ? std::nullopt : std::optional<unsigned>(stamp.thread);
    return Race{wrote, stamp.time < block_start_, other};
  };
  const auto involves_another = [&](const Stamp& stamp) {
    return is_recent(stamp, thread, is_shared) && (stamp.others || !is_own(stamp));
  };
  // Reads do not race with reads, nor atomics with atomics. The first of them stays, and notes that others came.
  const auto join = [&](Stamp& stamp) {
    if (involves_another(stamp)) {
      stamp.others = 1;
    } else {
      stamp = {now_, thread, is_atomic, 0};
    }
  };

  if (involves_another(history.write) && !(is_atomic && history.write.atomic)) return race_with(history.write, true);
  if (kind != AccessKind::Read && involves_another(history.read)) return race_with(history.read, false);
  join(kind == AccessKind::Read ? history.read : history.write);
  return std::nullopt;
}

}  // namespace sdfuse::core::emu
