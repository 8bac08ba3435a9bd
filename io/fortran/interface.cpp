#include "io/fortran/interface.h"

#include <fmt/core.h>

#include <algorithm>

#include "graph/algebra.h"
#include "io/lower/limits.h"

namespace sdfuse::core::fortran {

std::string Interface::claim(const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; !names_.insert(name).second; ++number) name = fmt::format("{}_{}", wanted, number);
  if (!findings_.reserved.contains(name) && builder_.context.names.fresh(name) != name) {
    findings_.reserved.insert(name);
    findings_.are_new = true;
  }
  return name;
}

/// A member or a module variable keeps its own name, unless something else has that too.
std::string Interface::name_for(const Shared& shared, const std::string& key) {
  std::set<std::string>& owners = findings_.owners[shared.leaf().name];
  if (owners.insert(key).second && owners.size() > 1) findings_.are_new = true;
  if (owners.size() == 1 || (shared.module.empty() && shared.path.size() == 1)) return shared.leaf().name;
  std::string name = shared.path.size() == 1 ? shared.module : "";
  for (const Entity& part : shared.path) name += (name.empty() ? "" : "_") + part.name;
  return name;
}

Expr Interface::symbol(const std::string& name) {
  symbols_.push_back(name);
  builder_.context.symbols.insert(name);
  return Expr::variable(name);
}

Datum Interface::argument(Container container) {
  container.location = builder_.location;
  const ContainerPtr made = arguments_.emplace_back(make_container(std::move(container)));
  return {.at = [made](const Indices& at) { return Expr::load(made, {at.rbegin(), at.rend()}); }, .is_variable = true};
}

Datum Interface::counter(const std::string& name) {
  const Datum result = argument({.name = claim(name), .type = Type::I32, .role = Role::Out});
  builder_.at_start([&] { builder_.store(result, {}, Expr::integer(0)); });
  return result;
}

Datum Interface::deferred() {
  if (!deferred_) deferred_ = counter("sdfuse_deferred");
  return deferred_;
}

/// Returns the extents of the storage.
std::vector<Expr> Interface::settle_axes(Shared& shared, const std::string& stem, Axes& axes) {
  const Entity& leaf = shared.leaf();
  std::vector<Expr> shape;
  shape.reserve(axes.size());
  for (const Axis& axis : axes) shape.push_back(axis.extent);
  shared.extents.resize(leaf.rank);
  shared.lower_bounds.resize(leaf.rank);
  for (int d = 0; d < leaf.rank; ++d) {
    Axis& axis = axes[d];
    if (leaf.shape == Shape::Deferred) {
      axis.origin = axis.lower = symbol(shared.lower_bounds[d] = claim(fmt::format("{}_lbound{}", stem, d + 1)));
      symbol_types_[shared.lower_bounds[d]] = Type::I32;
    }
    const bool is_declared = axis.extent && builder_.context.is_symbolic(axis.extent);
    // An absent array has no elements, whatever its declaration says.
    if (!is_declared || (leaf.is_optional && d + 1 == leaf.rank))
      shape[d] = symbol(shared.extents[d] = claim(fmt::format("{}_size{}", stem, d + 1)));
    builder_.note_extent(shape[d]);
    if (is_declared) continue;
    axis.extent = shape[d];
    axis.is_assumed = true;
  }
  return shape;
}

Datum Interface::number(Shared& shared, const std::string& key, const std::vector<Expr>& shape) {
  const Entity& leaf = shared.leaf();
  const bool is_out = shared.path.front().is_intent_out;
  const bool is_written = is_out || findings_.written.contains(key);
  if (is_written && static_cast<int>(shape.size()) > leaf.rank)
    lower::refuse("writing to '" + leaf.name + "' in the caller's array of records");
  Type type = stored_type(leaf.type);
  Datum result;
  if (shape.empty() && leaf.type.base == TypeSpec::Base::Integer && !is_written) {
    symbol_types_[shared.name] = type;
    result = Datum::of(symbol(shared.name));
    result.is_variable = true;
  } else {
    if (shape.empty() && leaf.type.base == TypeSpec::Base::Logical) type = Type::Bool;
    result = argument({.name = shared.name,
                       .type = type,
                       .shape = {shape.rbegin(), shape.rend()},
                       .role = is_out       ? Role::Out
                               : is_written ? Role::InOut
                                            : Role::In});
  }
  if (!is_written) result.thaw = [this, key] { findings_.note_written(key); };
  return result;
}

void Interface::make_comparable(Datum& text, Shared& shared, const std::string& key) {
  text.set_code = [this, key](const Expr&) { findings_.note_written(key); };
  text.code = [this, &shared, key] {
    if (shared.choice.empty()) symbol(shared.choice = claim(name_for(shared, key) + "_choice"));
    return Expr::variable(shared.choice);
  };
}

Datum Interface::share(Shared description, Axes axes) {
  const std::string key = description.module + ":" + description.designator(description.path.front().name);
  const Entity leaf = description.leaf();
  if (const auto found = known_.find(key); found != known_.end()) {
    Datum again = found->second;
    for (int d = 0; d < leaf.rank && leaf.shape != Shape::Deferred; ++d)
      again.axes[d].lower = again.axes[d].origin = axes[d].lower;
    return again;
  }
  if (leaf.is_optional && leaf.is_dynamic()) lower::refuse("the optional pointer or allocatable '" + leaf.name + "'");
  if (static_cast<int>(axes.size()) > leaf.rank && (leaf.rank > 0 || leaf.is_dynamic()))
    lower::refuse("the array or pointer '" + leaf.name + "' in the caller's array of records");
  if (leaf.type.base != TypeSpec::Base::Derived && !description.is_text()) stored_type(leaf.type);
  Shared& shared = shared_.emplace_back(std::move(description));
  const std::string stem = name_for(shared, key);
  if (leaf.type.is_number()) shared.name = claim(stem);
  shared.shape = settle_axes(shared, stem, axes);
  Datum result = leaf.type.is_number() ? number(shared, key, shared.shape) : Datum{};
  result.type = leaf.type;
  result.is_variable = true;
  result.axes = axes;
  if (shared.is_text() && axes.empty() && !leaf.is_dynamic()) {
    result.set_text = [this, &shared, stem, slot = std::make_shared<Datum>()](const std::string& text) {
      if (!*slot) shared.name = (*slot = counter(stem + "_text")).at({}).name();
      if (std::ranges::count(shared.texts, text) == 0) shared.texts.push_back(text);
      builder_.store(*slot, {}, Expr::integer(std::ranges::find(shared.texts, text) - shared.texts.begin() + 1));
    };
    if (!findings_.written.contains(key)) make_comparable(result, shared, key);
  }
  // A record that is missing leaves the call to the Fortran.
  if ((leaf.is_optional || leaf.is_dynamic()) && leaf.type.base != TypeSpec::Base::Derived) {
    shared.presence = claim(stem + "_present");
    result.present = argument({.name = shared.presence, .type = Type::Bool, .role = Role::In}).at({});
  }
  return known_[key] = result;
}

void Interface::describe(Program& program, Routine& routine) const {
  program.symbols = symbols_;
  program.arguments = arguments_;
  program.assumptions = builder_.assumptions;
  const auto is_size = [&](const std::string& name) {
    return std::ranges::any_of(arguments_, [&](const ContainerPtr& argument) {
      return std::ranges::count(argument->shape, Expr::variable(name)) > 0;
    });
  };
  // Otherwise the optimizer would guard each bound against the ends of 64 bits.
  for (const auto& [name, type] : symbol_types_) {
    if (type == Type::I64 || is_size(name)) continue;
    program.assumptions.push_back(both(at_least(Expr::variable(name), Expr::integer(Value::lowest(type).as_int())),
                                       at_most(Expr::variable(name), Expr::integer(Value::highest(type).as_int()))));
  }
  routine.conforming = builder_.conforming;
  routine.shared.assign(shared_.begin(), shared_.end());
  routine.literals = builder_.literals();
  if (deferred_) routine.deferred = deferred_.at({}).name();
}

}  // namespace sdfuse::core::fortran
