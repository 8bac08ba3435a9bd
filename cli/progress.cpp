#include "cli/progress.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "cli/terminal.h"

namespace sdfuse::cli {
namespace {

constexpr double kQuietSeconds = 0.5;
constexpr std::chrono::milliseconds kRedrawPeriod{200};
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

void Progress::show(std::string activity) {
  const std::lock_guard lock(mutex_);
  activity_ = std::move(activity);
  if (!painter_.joinable() && is_terminal(stderr)) painter_ = std::thread(&Progress::keep_drawing, this);
}

void Progress::hide() {
  {
    const std::lock_guard lock(mutex_);
    activity_.clear();
  }
  hidden_.notify_one();
  if (painter_.joinable()) painter_.join();
}

void Progress::keep_drawing() {
  std::unique_lock lock(mutex_);
  bool has_drawn = false;
  while (!hidden_.wait_for(lock, kRedrawPeriod, [this] { return activity_.empty(); })) {
    if (elapsed() < kQuietSeconds) continue;
    const std::string pass = std::exchange(recent_pass_, "");
    const std::string line = fmt::format("{}sdfuse: {:.0f} s, {}", kEraseLine, elapsed(),
                                         pass.empty() ? activity_ : "optimizing (" + pass + ")");
    std::fputs(line.c_str(), stderr);
    has_drawn = true;
  }
  if (has_drawn) std::fputs(kEraseLine, stderr);
}

void Progress::note_pass(std::string_view pass, double seconds) {
  auto entry = std::ranges::find(passes_, pass, &Pass::name);
  if (entry == passes_.end()) entry = passes_.insert(entry, {std::string(pass)});
  ++entry->runs;
  entry->seconds += seconds;
  const std::lock_guard lock(mutex_);
  recent_pass_ = pass;
}

std::string Progress::pass_times() const {
  std::vector<Pass> passes = passes_;
  std::ranges::stable_sort(passes, std::ranges::greater(), &Pass::seconds);
  const double total = elapsed();
  std::string text = fmt::format("{:<22}{:>7}{:>10}{:>7}\n", "pass", "runs", "seconds", "share");
  const auto add_row = [&](std::string_view name, const std::string& runs, double seconds) {
    text += fmt::format("{:<22}{:>7}{:>10.3f}{:>6.0f}%\n", name, runs, seconds, 100 * seconds / total);
  };
  double rest = total;
  for (const auto& [name, runs, seconds] : passes) {
    add_row(name, std::to_string(runs), seconds);
    rest -= seconds;
  }
  add_row("outside the passes", "", rest);
  add_row("total", "", total);
  return text;
}

}  // namespace sdfuse::cli
