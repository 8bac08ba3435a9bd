#include "api/algorithms/engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "analysis/target.h"

namespace sdfuse::core::arrays {
namespace {

/// Whether one of the calls writes a view that straddles a view of the other.
bool collide(const Request& a, const Request& b) {
  for (std::size_t i = 0; i < a.arrays.size(); ++i) {
    for (std::size_t j = 0; j < b.arrays.size(); ++j) {
      const bool writes = writes_operand(family_of(a.function), i) || writes_operand(family_of(b.function), j);
      if (writes && a.arrays[i]->straddles(*b.arrays[j])) return true;
    }
  }
  return false;
}

}  // namespace

Engine::Engine(const algorithms::Settings& settings) {
  if (settings.targets.empty()) throw Error("the list of targets is empty");
  if (!settings.arch.empty()) gpu_limits(settings.arch);
  for (const Target target : settings.targets) tiers_.emplace_back(target, settings);
}

void Engine::call(Request request) {
  check_overlaps(request);
  if (is_recording()) return recorded_.push_back(std::move(request));
  if (std::ranges::any_of(request.arrays, [](const StoragePtr& a) { return a->kind == Storage::Kind::Scratch; })) {
    throw Error("a scratch array can only be used inside a scope");
  }
  run({std::move(request)}, nullptr);
}

void Engine::check_overlaps(const Request& request) const {
  if (collide(request, request)) throw Error("the output overlaps an input, without being the same view");
  for (std::size_t i = 0; i < recorded_.size(); ++i) {
    if (!collide(request, recorded_[i])) continue;
    throw Error(fmt::format(
        "a view overlaps a different one of call {} ({}), and one of them is written; put the two in separate scopes",
        i + 1, name_of(recorded_[i].function)));
  }
}

void Engine::begin() { scope_starts_.push_back(recorded_.size()); }

algorithms::Plan Engine::submit() {
  close_scope();
  algorithms::Plan report;
  if (!is_recording() && !recorded_.empty()) run(std::exchange(recorded_, {}), &report);
  return report;
}

void Engine::discard() {
  recorded_.erase(recorded_.begin() + static_cast<std::ptrdiff_t>(close_scope()), recorded_.end());
}

void Engine::discard_all() noexcept {
  recorded_.clear();
  scope_starts_.clear();
}

std::size_t Engine::close_scope() {
  if (!is_recording()) throw Error("no scope is open");
  const std::size_t start = scope_starts_.back();
  scope_starts_.pop_back();
  return start;
}

void Engine::run(const std::vector<Request>& requests, algorithms::Plan* report) {
  const Submission submission(requests);
  std::vector<std::string> reasons;
  for (Tier& tier : tiers_) {
    Tier::Launch launch;
    try {
      launch = tier.prepare(submission);
    } catch (const Error& error) {
      reasons.push_back(fmt::format("{}: {}", tier.name(), error.what()));
      continue;
    }
    // A failure from here on may have written something, so no other target may try.
    tier.run(submission, launch);
    if (report == nullptr) return;
    *report = launch.plan->report();
    report->passed_over = std::move(reasons);
    report->cached = launch.was_cached;
    report->temporary_bytes = static_cast<std::int64_t>(launch.workspace_bytes);
    return;
  }
  throw Error(fmt::format("no target can run this\n  {}", fmt::join(reasons, "\n  ")));
}

}  // namespace sdfuse::core::arrays
