#include "runtime/independence.h"

#include <fmt/core.h>

#include "graph/print.h"

namespace sdfuse::core {
namespace {

std::string place_of(const Node& node) {
  return node.origin.location.known() ? to_string(node.origin.location) : fmt::format("node {}", node.origin.id);
}

std::string iteration_of(const Node& loop, std::int64_t index) {
  return fmt::format("iteration {} = {}", quote_name(loop.as<Loop>()->index), index);
}

}  // namespace

void IndependenceWatch::enter(const Node& loop) {
  Running& running = loops_.emplace_back(Running{&loop});
  for (const auto& [name, container] : Effects::of_scope(loop.as<Loop>()->body).written()) running.containers[name];
}

void IndependenceWatch::leave() {
  const Running& running = loops_.back();
  for (const std::string& name : scratch_.at(running.loop)) {
    for (const auto& [element, history] : running.containers.at(name)) {
      if (history.last_write.statement != nullptr) left_[name][element] = {running.loop, history.last_write};
    }
  }
  loops_.pop_back();
}

void IndependenceWatch::fail(const Running& running, const Container& container, const char* does, const Access& other,
                             const char* did) const {
  throw FalseAssertion{
      fmt::format("{} {} an element of {} at {}, which {} {} at {}", iteration_of(*running.loop, running.iteration),
                  does, quote_name(container.name), place_of(*statement_), iteration_of(*running.loop, other.iteration),
                  did, place_of(*other.statement)),
      running.loop};
}

void IndependenceWatch::check_not_left(const Container& container, const std::byte* element) const {
  const auto elements = left_.find(container.name);
  if (elements == left_.end() || !elements->second.contains(element)) return;
  const auto& [loop, write] = elements->second.at(element);
  throw FalseAssertion{
      fmt::format("an element of {} is read at {}, which {} wrote as its scratch at {}", quote_name(container.name),
                  place_of(*statement_), iteration_of(*loop, write.iteration), place_of(*write.statement)),
      loop};
}

void IndependenceWatch::read(const Container& container, const std::byte* element) {
  check_not_left(container, element);
  for (Running& running : loops_) {
    const auto watched = running.containers.find(container.name);
    if (watched == running.containers.end()) continue;
    History& history = watched->second[element];
    if (history.last_write.statement != nullptr && history.last_write.iteration != running.iteration) {
      fail(running, container, "reads", history.last_write, "wrote");
    }
    if (history.first_read.statement == nullptr) history.first_read = {statement_, running.iteration};
  }
}

void IndependenceWatch::write(const Container& container, const std::byte* element, std::optional<Op> resolve) {
  if (resolve) check_not_left(container, element);
  if (const auto elements = left_.find(container.name); elements != left_.end()) elements->second.erase(element);
  for (Running& running : loops_) {
    const auto watched = running.containers.find(container.name);
    if (watched == running.containers.end()) continue;
    auto& [first_read, last_write, all_resolve] = watched->second[element];
    const auto is_other = [&](const Access& access) {
      return access.statement != nullptr && access.iteration != running.iteration;
    };
    if (scratch_.at(running.loop).contains(container.name)) {
      if (resolve && is_other(last_write)) fail(running, container, "updates", last_write, "wrote");
    } else if (is_other(first_read)) {
      fail(running, container, "writes", first_read, "read");
    } else if (is_other(last_write)) {
      // The earlier iteration stays on record, since this one may not read the element either.
      if (resolve && resolve == all_resolve) continue;
      fail(running, container, "writes", last_write, "wrote");
    }
    all_resolve = last_write.statement == nullptr || all_resolve == resolve ? resolve : std::nullopt;
    last_write = {statement_, running.iteration};
  }
}

void IndependenceWatch::forget(const Container& container) { left_.erase(container.name); }

}  // namespace sdfuse::core
