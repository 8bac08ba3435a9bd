#include "passes/schedule/context.h"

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

}  // namespace sdfuse::core
