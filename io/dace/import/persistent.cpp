#include "io/dace/import/persistent.h"

#include <fmt/core.h>

#include "analysis/liveness.h"

namespace sdfuse::core::dace {
namespace {

/// The persistent transients of `body` itself that may be read before they are written.
std::vector<ContainerPtr> read_first(const Context& context, Solver& solver, const Body& body) {
  std::vector<ContainerPtr> found = body.locals;
  std::erase_if(found, [&](const ContainerPtr& local) { return !context.persistent.contains(local->name); });
  if (found.empty()) return found;
  const Effects effects(body);
  const Facts none;
  const Setting setting{solver, none, [&](const Container& other) { return effects.changes(other); }};
  std::erase_if(found, [&](const ContainerPtr& local) {
    const StorageEffects* accesses = effects.find(*local);
    return accesses == nullptr || exposed_read(setting, *accesses) == nullptr;
  });
  return found;
}

[[noreturn]] void refuse_state(const Container& state, const std::string& kind) {
  throw Error(state.location,
              fmt::format("a persistent array {} that may be read before it is written ('{}') is not supported", kind,
                          state.name));
}

void refuse_state_inside(const Context& context, Solver& solver, const Body& body) {
  for (const NodePtr& node : body.nodes) {
    // The iterations of a map cannot hand values to each other, so they cannot keep any for the next call.
    if (const auto* loop = node->as<Loop>(); loop != nullptr && loop->is_map()) continue;
    for (const Body* inner : bodies_of(*node)) {
      const std::vector<ContainerPtr> state = read_first(context, solver, *inner);
      if (!state.empty()) refuse_state(*state.front(), "inside a map");
      refuse_state_inside(context, solver, *inner);
    }
  }
}

}  // namespace

std::vector<ContainerPtr> take_state_between_calls(const Context& context, const std::vector<ContainerPtr>& arguments,
                                                   Body& body) {
  if (context.persistent.empty()) return {};
  Solver solver(Program{.symbols = {context.symbols.begin(), context.symbols.end()}, .arguments = arguments});
  refuse_state_inside(context, solver, body);
  std::vector<ContainerPtr> state = read_first(context, solver, body);
  for (const ContainerPtr& local : state) {
    if (context.open_sized.contains(local->name)) refuse_state(*local, "of varying size");
    context.warn(local->location,
                 fmt::format("'{}' may keep values from one call for the next, so it is an argument; start it as zeros",
                             local->name));
    std::erase(body.locals, local);
  }
  return state;
}

}  // namespace sdfuse::core::dace
