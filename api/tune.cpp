#include "sdfuse/tune.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "api/choices.h"
#include "api/internals.h"
#include "codegen/generate.h"
#include "passes/schedule/schedule.h"
#include "runtime/check.h"
#include "runtime/compare.h"
#include "runtime/foreign_source.h"

namespace sdfuse {
namespace {

using Clock = std::chrono::steady_clock;

/// Less may be noise.
constexpr double kLeastGain = 1.03;
/// A candidate that takes this many times as long is not timed again.
constexpr double kClearLoss = 1.3;
constexpr int kLeastRuns = 3;
constexpr int kMostRuns = 200;
constexpr double kSecondsPerComparison = 0.2;

struct Candidate {
  core::Choices choices;
  core::Choices alternatives;
  std::shared_ptr<core::Executable> executable;
};

class Tuner {
 public:
  Tuner(const core::Program& source, core::Arguments inputs, const Options& options, core::Backend backend)
      : source_(source),
        options_(to_core(options, source)),
        backend_(backend),
        inputs_(std::move(inputs)),
        results_(inputs_.clone()) {
    require_source_allowed(source, options_);
    for (const auto& [name, size] : inputs_.sizes) {
      if (!options_.defines.contains(name)) options_.hints[name] = size;
    }
    optimized_ = core::optimize(source, options_).program;
    best_ = untuned_ = built(schedule_within(source, optimized_, options_)).value_or(Candidate());
    status_.untuned_seconds = status_.tuned_seconds = run(untuned_);
    expected_ = results_.clone();
  }

  Tuning search(double seconds, const std::function<void(const Tuning&)>& on_trial) {
    const auto start = Clock::now();
    std::set<std::pair<std::int64_t, std::string>> done;
    while (const auto choice = next_choice(done)) {
      const auto& [node, name] = *done.insert(*choice).first;
      for (const std::int64_t value : std::vector(best_.alternatives.at(node).at(name))) {
        if (std::chrono::duration<double>(Clock::now() - start).count() >= seconds) return finished(false);
        if (attempt(node, name, value) && on_trial) on_trial(status());
      }
    }
    return finished(true);
  }

 private:
  // One choice may bring up others.
  std::optional<std::pair<std::int64_t, std::string>> next_choice(
      const std::set<std::pair<std::int64_t, std::string>>& done) const {
    for (const auto& [node, kernel] : best_.alternatives) {
      for (const auto& [name, values] : kernel) {
        if (!done.contains({node, name})) return std::pair(node, name);
      }
    }
    return std::nullopt;
  }

  std::optional<Candidate> built(const core::Optimized& scheduled) {
    if (!sources_.insert(generate(scheduled.program, options_).source).second) return std::nullopt;
    return Candidate{scheduled.choices, scheduled.alternatives, make_executable(scheduled.program, options_, backend_)};
  }

  /// Whether it gave new code to time.
  bool attempt(std::int64_t node, const std::string& name, std::int64_t value) {
    core::Options options = options_;
    options.choices[node][name] = {value};
    core::Optimized scheduled;
    try {
      scheduled = schedule_within(source_, optimized_, options);
    } catch (const core::Error&) {
      return false;  // The choice comes up again where this value is not allowed.
    }
    const std::optional<Candidate> candidate = built(scheduled);
    if (!candidate) return false;
    ++status_.trials;
    run(*candidate);
    const double tolerance = tolerance_of(source_, options_.fp);
    if (const auto difference = first_difference(source_, expected_, results_, {tolerance, tolerance})) {
      throw core::Error(
          fmt::format("with {} for the choice '{}' of node {}, {}", value, name, node, to_string(*difference)));
    }
    const auto [before, after] = in_turn(best_, *candidate);
    if (before > kLeastGain * after) {
      best_ = *candidate;
      options_.choices = options.choices;
      status_.tuned_seconds *= after / before;
    }
    return true;
  }

  double run(const Candidate& candidate) {
    for (const core::ContainerPtr& argument : source_.arguments) {
      if (argument->role != core::Role::In)
        std::ranges::copy(inputs_.arrays.at(argument->name).bytes(), results_.arrays.at(argument->name).data());
    }
    return candidate.executable->run(results_);
  }

  /// The best time of each. They take turns, since a machine's speed drifts.
  std::pair<double, double> in_turn(const Candidate& first, const Candidate& second) {
    std::pair best(HUGE_VAL, HUGE_VAL);
    const auto start = Clock::now();
    for (int runs = 1; runs <= kMostRuns; ++runs) {
      best.first = std::min(best.first, run(first));
      best.second = std::min(best.second, run(second));
      const bool is_late = std::chrono::duration<double>(Clock::now() - start).count() > kSecondsPerComparison;
      if (runs >= kLeastRuns && (is_late || best.second > kClearLoss * best.first)) break;
    }
    return best;
  }

  Tuning status() {
    status_.choices = choices_to_json(best_.choices, options_.hints);
    return status_;
  }

  Tuning finished(bool is_complete) {
    std::tie(status_.untuned_seconds, status_.tuned_seconds) = in_turn(untuned_, best_);
    if (status_.tuned_seconds > status_.untuned_seconds) best_ = untuned_;
    if (best_.executable == untuned_.executable) status_.tuned_seconds = status_.untuned_seconds;
    status_.is_complete = is_complete;
    return status();
  }

  const core::Program& source_;
  core::Options options_;
  core::Backend backend_;
  core::Program optimized_;
  core::Arguments inputs_;
  core::Arguments results_;
  core::Arguments expected_;
  std::set<std::string> sources_;
  Candidate untuned_;
  Candidate best_;
  Tuning status_;
};

}  // namespace

Tuning tune(const Program& program, const Arguments& inputs, const Options& options, double seconds,
            const std::function<void(const Tuning&)>& on_trial) {
  if (options.target != Target::Cpu && options.target != Target::Cuda)
    throw Error("only cpu and cuda can be tuned, since the times of the other targets mean nothing");
  return at_boundary(Internals::file(program), [&] {
    const core::Program& graph = Internals::graph(program);
    const auto backend = options.target == Target::Cpu ? core::Backend::Cpu : core::Backend::Cuda;
    return Tuner(graph, copy_of(graph, inputs, options), options, backend).search(seconds, on_trial);
  });
}

}  // namespace sdfuse
