#include "passes/schedule/cuda/sequence.h"

#include <algorithm>
#include <span>

#include "analysis/bounds/symbolic.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/tuning.h"

namespace sdfuse::core::cuda {
namespace {

bool can_pass(const ScheduleContext& context, const HostStep& moved, std::span<const HostStep> others) {
  return std::ranges::none_of(others, [&](const HostStep& other) {
    const bool is_statement = other.node && other.node->as<Tasklet>() != nullptr;
    return (!context.options().optimize && !is_statement) || depend(moved, other);
  });
}

void absorb(HostStep& first, const HostStep& second) {
  KernelWork& stage = *first.stage;
  append(stage.band.body, second.stage->band.body);
  if (second.stage->worker == Worker::Team) stage.worker = Worker::Team;
  first.effects.append(second.stage->band.body);
  if (first.pack != second.pack || first.member != second.member) first.pack = 0;
}

// Appends a small step to `done`, or to the latest small step there.
void join(const ScheduleContext& context, std::vector<HostStep>& done, HostStep step) {
  while (true) {
    const auto latest = std::find_if(done.rbegin(), done.rend(), [](const HostStep& s) { return s.is_small(); });
    if (latest == done.rend()) break;
    const std::span<const HostStep> between(latest.base(), done.end());
    if (can_pass(context, *latest, between)) {
      absorb(*latest, step);
      step = std::move(*latest);
      done.erase(std::prev(latest.base()));
    } else if (can_pass(context, step, between)) {
      return absorb(*latest, step);
    } else {
      break;
    }
  }
  done.push_back(std::move(step));
}

// The steps that would repeat the one at `at`, if all that use its results can.
std::optional<std::vector<HostStep*>> repeaters(std::vector<HostStep>& steps, std::size_t at) {
  const Effects& setup = steps[at].effects;
  std::vector<HostStep*> found;
  bool inputs_changed = false;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    HostStep& step = steps[i];
    inputs_changed |= i > at && feeds(step.effects, setup);
    if (i == at || !disturbs(setup, step.effects)) continue;
    if (i < at || inputs_changed || !step.stage || disturbs(step.effects, setup)) return {};
    found.push_back(&step);
  }
  return found;
}

bool repeat(ScheduleContext& context, std::vector<HostStep>& steps, std::size_t at, Containers& movable) {
  Body setup = steps[at].stage->band.body;
  const Containers results = steps[at].effects.written();
  const auto is_movable = [&](const auto& entry) { return movable.contains(entry.first); };
  if (!std::ranges::all_of(results, is_movable) ||
      !runs_at_most(Node{{}, Branch{Expr::boolean(true), setup, {}}}, tuning::kMostRepeatedTasklets)) {
    return false;
  }
  const auto users = repeaters(steps, at);
  if (!users) return false;
  for (const auto& [name, container] : results) {
    setup.locals.push_back(container);
    movable.erase(name);
  }
  for (HostStep* user : *users) {
    Body body = setup;
    append(body, user->stage->band.body);
    user->stage->band.body = user == users->front() ? body : with_fresh_names(body, context.names());
    user->effects = Effects::of_scope(user->stage->band.nest());
    user->pack = user->pack == steps[at].pack ? 0 : user->pack;
  }
  return true;
}

}  // namespace

HostStep HostStep::of(KernelWork stage) {
  Effects effects = Effects::of_scope(stage.band.nest());
  return {.stage = std::move(stage), .effects = std::move(effects)};
}

HostStep HostStep::of(NodePtr node) {
  Effects effects(node);
  return {.node = std::move(node), .effects = std::move(effects)};
}

bool depend(const HostStep& a, const HostStep& b) {
  if (a.pack != 0 && a.pack == b.pack && a.member != b.member) return false;
  return conflict(a.effects, b.effects) || (a.node && breaks_out(*a.node)) || (b.node && breaks_out(*b.node));
}

void join_small_stages(const ScheduleContext& context, std::vector<HostStep>& steps) {
  std::vector<HostStep> done;
  for (HostStep& step : steps) {
    if (step.is_small()) {
      join(context, done, std::move(step));
    } else {
      done.push_back(std::move(step));
    }
  }
  steps = std::move(done);
}

void localize(ScheduleContext& context, std::vector<HostStep>& steps, std::vector<ContainerPtr>& locals) {
  Containers movable;
  for (const ContainerPtr& local : locals) {
    if (local->space == Space::Global && is_small(*local)) movable[local->name] = local;
  }
  const Containers candidates = movable;
  for (std::size_t at = steps.size(); context.options().optimize && at-- > 0;) {
    if (steps[at].is_small() && repeat(context, steps, at, movable)) {
      steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(at));
    }
  }
  std::map<std::string, int> users;
  for (const HostStep& step : steps) {
    for (const auto& [name, container] : step.effects.used()) ++users[name];
  }
  for (HostStep& step : steps) {
    for (const auto& [name, container] : step.is_small() ? step.effects.used() : Containers()) {
      if (users[name] == 1 && movable.erase(name) > 0) step.stage->band.body.locals.push_back(container);
    }
  }
  std::erase_if(locals, [&](const ContainerPtr& local) {
    return candidates.contains(local->name) && !movable.contains(local->name);
  });
}

}  // namespace sdfuse::core::cuda
