#include "passes/schedule/context.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "passes/loops/band.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core {

ScheduleContext::ScheduleContext(const Program& program, const MemoryBudget& budget, const Options& options)
    : program_(program),
      budget_(budget),
      options_(options),
      estimate_(program, options.hints),
      analyses_(program),
      names_(program) {}

bool ScheduleContext::is_size(const Expr& expr) const { return is_in_symbols(expr, program_); }

ContainerPtr ScheduleContext::transient(const std::string& wanted, Type type, std::vector<Expr> shape, Space space) {
  return make_container({.name = fresh(wanted), .type = type, .shape = std::move(shape), .space = space});
}

void ScheduleContext::note(const Origin& origin, std::string message) {
  add({.rule = Rule::Schedule, .message = std::move(message), .nodes = {origin}});
}

std::int64_t ScheduleContext::choose(const Origin& origin, const std::string& name, std::int64_t own,
                                     const std::vector<std::int64_t>& allowed) {
  std::vector<std::int64_t>& so_far = chosen_[origin.id][name];
  alternatives_[origin.id].try_emplace(name, allowed);
  const auto kernel = options_.choices.find(origin.id);
  if (kernel == options_.choices.end() || !kernel->second.contains(name)) return so_far.emplace_back(own);
  const std::vector<std::int64_t>& given = kernel->second.at(name);
  const std::int64_t value = given.at(std::min(so_far.size(), given.size() - 1));
  if (value != own && std::ranges::count(allowed, value) == 0) {
    throw Error(origin.location, fmt::format("the choice '{}' of node {} cannot be {}; it may be {}", name, origin.id,
                                             value, fmt::join(allowed, ", ")));
  }
  return so_far.emplace_back(value);
}

void ScheduleContext::choose_innermost(Band& band) {
  if (band.loops.size() < 2) return;
  std::vector<std::int64_t> positions(band.loops.size());
  std::iota(positions.begin(), positions.end(), 0);
  band.move(band.loops.size() - 1 - choose(band.origin, "innermost", 0, positions), band.loops.size() - 1);
}

Optimized ScheduleContext::result(Program scheduled) {
  for (const auto& [node, kernel] : options_.choices) {
    const auto made = chosen_.find(node);
    for (const auto& [name, values] : kernel) {
      if (made != chosen_.end() && made->second.contains(name)) continue;
      add({Rule::Schedule,
           fmt::format("the choice '{}' of node {} does not come up, and has no effect", name, node),
           {},
           Refusal{.reason = Reason::TargetLimit}});
    }
  }
  for (auto& [node, kernel] : chosen_) {
    for (auto& [name, values] : kernel) {
      while (values.size() > 1 && values.back() == values[values.size() - 2]) values.pop_back();
    }
  }
  return {std::move(scheduled), std::move(remarks_), std::move(chosen_), std::move(alternatives_)};
}

}  // namespace sdfuse::core
