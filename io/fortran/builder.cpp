#include "io/fortran/builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "graph/traverse.h"
#include "io/lower/limits.h"
#include "io/lower/symbols.h"

namespace sdfuse::core::fortran {
namespace {

using lower::Flow;
using lower::Step;

// A short table is a chain of selections, which needs no memory and no kernel to fill it.
constexpr std::size_t kLongestChain = 16;
// Each early exit that becomes an `else` nests what follows one level deeper.
constexpr int kMostNestedExits = 24;

bool ends_in_jump(const Flow& flow, int label) {
  return !flow.empty() && flow.back().kind == Step::Kind::Jump && flow.back().label == label;
}

bool jumps_to(const Step& step, int label) {
  const auto does = [&](const Step& inner) { return jumps_to(inner, label); };
  return (step.kind == Step::Kind::Jump && step.label == label) || std::ranges::any_of(step.body, does) ||
         std::ranges::any_of(step.otherwise, does);
}

/// `if c { A; jump }; B` as `if c { A; jump } else { B }`, which needs no flag. The label comes next.
void make_exits_branches(Flow& flow, int label) {
  int nested = 0;
  for (std::size_t i = flow.size(); i-- > 0 && nested < kMostNestedExits;) {
    const auto is_entered_from_before = [&](const Step& step) {
      return step.kind == Step::Kind::Label &&
             std::any_of(flow.begin(), flow.begin() + i + 1,
                         [&](const Step& earlier) { return jumps_to(earlier, step.label); });
    };
    Step& step = flow[i];
    const bool then_leaves = ends_in_jump(step.body, label);
    if (step.kind != Step::Kind::If || (!then_leaves && !ends_in_jump(step.otherwise, label))) continue;
    if (std::any_of(flow.begin() + i + 1, flow.end(), is_entered_from_before)) return;
    std::move(flow.begin() + i + 1, flow.end(), std::back_inserter(then_leaves ? step.otherwise : step.body));
    flow.resize(i + 1);
    ++nested;
  }
}

/// Whether it has a constant so large that its author may count on wrapping, as in a generator of random numbers.
bool may_overflow(const Expr& value) {
  constexpr std::int64_t kLarge = 1 << 15;
  return value.has_load() && !value.is(Op::Load) && any_part(value, [](const Expr& part) {
           return part.is(Op::Mul) && std::ranges::any_of(part.operands(), [](const Expr& factor) {
                    return factor.as_int().value_or(0) > kLarge || factor.as_int().value_or(0) < -kLarge;
                  });
         });
}

}  // namespace

Type stored_type(const TypeSpec& type) {
  using Base = TypeSpec::Base;
  if (type.base == Base::Real && (type.kind == 4 || type.kind == 8)) return type.kind == 4 ? Type::F32 : Type::F64;
  if (type.base == Base::Integer || type.base == Base::Logical) {
    for (const Type integer : {Type::I8, Type::I16, Type::I32, Type::I64}) {
      if (core::size_of(integer) == type.kind) return integer;
    }
  }
  lower::refuse(type.is_number() ? fmt::format("a number of kind {}", type.kind) : "data of type " + type.name);
}

void for_each_read(const Flow& flow, const std::function<void(const Expr&)>& visit) {
  for (const Step& step : flow) {
    if (step.node) {
      for_each_expr(*step.node, [&](const Expr& expr, Use use) {
        for (const Expr& part : use == Use::Value ? std::vector{expr} : expr.operands()) visit(part);
      });
    }
    if (step.condition) visit(step.condition);
    if (step.header) visit(step.header->begin);
    if (step.header) visit(step.header->end);
    for_each_read(step.body, visit);
    for_each_read(step.otherwise, visit);
  }
}

Builder::Builder(Findings& findings) : findings_(findings) {
  for (const std::string& name : findings.reserved) context.names.reserve(name);
}

Flow Builder::collect(const Fill& fill) {
  const lower::Context::Level level(context);
  Flow steps;
  const Override target(flow_, &steps);
  if (fill) fill();
  if (dead_end_ == &steps) dead_end_ = nullptr;
  return steps;
}

void Builder::append(Flow steps) { std::ranges::move(steps, std::back_inserter(*flow_)); }

void Builder::at_start(const Fill& fill) {
  const Override target(flow_, &start_);
  const Override scope(locals_, &outermost_);
  fill();
}

Body Builder::finish() {
  std::ranges::move(whole_, std::back_inserter(start_));
  Body body = lower::without_jumps(context, start_);
  body.locals.insert(body.locals.begin(), outermost_.begin(), outermost_.end());
  return body;
}

void Builder::branch(const Expr& condition, const Fill& then, const Fill& otherwise) {
  const Expr test = transform(condition, [&](const Expr& part) {
    if (!decided_ || part.type() != Type::Bool) return part;
    return part == decided_ ? Expr::boolean(decision_) : part == negation(decided_) ? Expr::boolean(!decision_) : part;
  });
  if (test.is_true() || test.is_false()) {
    if (const Fill& taken = test.is_true() ? then : otherwise) taken();
    return;
  }
  Step step{.kind = Step::Kind::If, .condition = test, .location = location};
  conditions_.push_back(test);
  step.body = collect(then);
  conditions_.back() = negation(test);
  step.otherwise = collect(otherwise);
  conditions_.pop_back();
  flow_->push_back(std::move(step));
}

void Builder::only_if(const Expr& condition) {
  if (!condition.is_true()) whole_ = {Step::branch(condition, std::move(whole_))};
}

void Builder::split(const Expr& test, const std::function<void(bool)>& fill) {
  const Override known(decided_, test);
  const auto arm = [&](bool holds) {
    decision_ = holds;
    return collect([&] { fill(holds); });
  };
  Flow then = arm(true);
  flow_->push_back(Step::branch(test, std::move(then), arm(false)));
}

void Builder::add_loop(Step step, const Fill& fill) {
  step.kind = Step::Kind::Loop;
  step.location = location;
  const Override scope(locals_, &step.locals);
  step.body = collect(fill);
  flow_->push_back(std::move(step));
}

void Builder::count(const std::string& index, const Expr& begin, const Expr& last, std::int64_t step,
                    const std::function<void(const Expr&)>& fill) {
  const std::string name = context.names.fresh(index);
  const Loop header{
      .kind = LoopKind::For, .index = name, .begin = begin, .end = last + (step > 0 ? 1 : -1), .step = step};
  add_loop({.header = header}, [&] { fill(Expr::variable(name)); });
}

void Builder::repeat(const Fill& fill) { add_loop({}, fill); }

void Builder::over(const Axes& axes, const std::function<void(const Indices&)>& fill) {
  Indices indices(axes.size());
  const std::function<void(std::size_t)> level = [&](std::size_t open) {
    if (open == 0) return fill(indices);
    const Axis& axis = axes[open - 1];
    const Expr first = axis.origin.has_load() ? Expr::integer(0) : axis.origin;
    count(fmt::format("i{}", open), first, first + axis.extent - 1, 1, [&](const Expr& index) {
      indices[open - 1] = index - first;
      level(open - 1);
    });
  };
  level(axes.size());
}

void Builder::jump(int label) {
  open_labels_.insert(label);
  flow_->push_back(Step::jump(label));
}

void Builder::place(int label) {
  if (open_labels_.erase(label) == 0) return;
  if (dead_end_ == flow_) dead_end_ = nullptr;
  make_exits_branches(*flow_, label);
  flow_->push_back(Step::place(label));
}

bool Builder::is_unreachable() const {
  return dead_end_ == flow_ || (!flow_->empty() && flow_->back().kind == Step::Kind::Jump);
}

Datum Builder::local_in(Locals& locals, const std::string& name, Type type, const Axes& axes) {
  std::vector<Expr> shape;
  for (const Axis& axis : axes | std::views::reverse)
    shape.push_back(axis.capacity && !context.is_symbolic(axis.extent) ? axis.capacity : axis.extent);
  Body holder;
  const lower::Window window = context.declare(holder, name, type, false, lower::dense_layout(shape), location);
  locals.push_back(window.storage);
  if (axes.empty() && type == Type::I64) context.symbol_scalars.insert(window.storage->name);
  return {.axes = axes,
          .at = [window](const Indices& indices) { return window.at({indices.rbegin(), indices.rend()}); },
          .is_variable = true};
}

void Builder::track(const Datum& scalar, const Instance& instance) { tracked_[scalar.at({}).name()] = {instance}; }

void Builder::with_value(const Datum& scalar, const Expr& value, const Fill& fill) {
  if (scalar.thaw) return scalar.thaw();
  const Expr load = scalar.at({});
  if (!load.is(Op::Load) || !load.container()->is_scalar())
    lower::refuse("an element of an array as a loop's variable");
  const Override held(current_[load.name()], value);
  fill();
}

void Builder::note_step(const Expr& step) {
  for_each_part(step, [&](const Expr& part) {
    const auto found = part.is(Op::Load) ? tracked_.find(part.name()) : tracked_.end();
    const Expr test = found != tracked_.end() ? found->second.chosen_by
                      : part.is(Op::Select)   ? part.operand(0)
                                              : Expr();
    if (findings_.direction || !test || !context.is_symbolic(test)) return;
    findings_.direction = test;
    findings_.are_new = true;
  });
}

Expr Builder::read(const Datum& datum, const Indices& indices) {
  if (datum.is_text()) lower::refuse("computing with a character value");
  if (!datum.at) lower::refuse(datum.member ? "a whole record as a value" : "a missing argument");
  if (indices.size() != datum.rank()) lower::refuse("an array in place of a scalar, or of another rank,");
  Expr value = datum.at(indices);
  if (!datum.is_variable) return value;
  if (value.is(Op::Load)) {
    if (const auto found = current_.find(value.name()); found != current_.end() && found->second) return found->second;
    if (const auto found = tracked_.find(value.name()); found != tracked_.end() && found->second.value)
      return found->second.value;
  }
  if (datum.type.base == TypeSpec::Base::Logical) return converted(Type::Bool, value);
  return is_integer(value.type()) ? converted(Type::I64, value) : value;
}

void Builder::note_assignment(Tracked& tracked, const Expr& value) {
  tracked.chosen_by = conditions_.size() == 1 && value.as_int() ? conditions_.back() : Expr();
  if (findings_.varying.contains(tracked.instance) || (tracked.value && tracked.value == value)) return;
  if (!tracked.value && is_invariant(value) && (value.type() == Type::Bool || !value.has_load())) {
    tracked.value = value;
    return;
  }
  findings_.varying.insert(tracked.instance);
  findings_.are_new = findings_.are_new || tracked.value;
  tracked.value = {};
}

void Builder::store(const Datum& target, const Indices& indices, const Expr& value) {
  if (target.thaw) return target.thaw();
  if (!target.is_variable || !target.at || indices.size() != target.rank())
    lower::refuse("assigning to a dummy argument that was given a value, not a variable,");
  const Expr place = target.at(indices);
  if (!place.is(Op::Load)) lower::refuse("assigning to a constant");
  Expr stored = converted(place.type(), lower::within_limits({value}).expr);
  if (target.type.base == TypeSpec::Base::Integer && may_overflow(stored))
    stored = converted(place.type(), converted(stored_type(target.type), stored));
  if (decided_ && stored.is(Op::Select) && stored.operand(0) == decided_) stored = stored.operand(decision_ ? 1 : 2);
  if (const auto found = tracked_.find(place.name()); found != tracked_.end()) note_assignment(found->second, stored);
  flow_->push_back({.node = context.assign(location, place, stored)});
}

Expr Builder::stable(const Expr& value, const std::string& name) {
  if (!any_part(value, [](const Expr& part) { return part.is(Op::Load) && part.container()->may_change(); }) &&
      !has_array_load(value)) {
    return value;
  }
  const Datum copy = local(name, value.type(), {});
  store(copy, {}, value);
  return copy.at({});
}

Datum Builder::copy_of(const Datum& datum, const std::string& name) {
  Locals& around = *locals_;
  Datum copy;
  over(datum.axes, [&](const Indices& indices) {
    const Expr value = read(datum, indices);
    copy = local_in(around, name, value.type(), datum.axes);
    store(copy, indices, value);
  });
  return copy;
}

Datum Builder::table(const std::vector<Expr>& values, const std::string& name) {
  const auto stored = std::make_shared<Datum>();
  Datum result{.axes = {{.extent = Expr::integer(std::ssize(values))}}, .is_list = true};
  result.at = [this, values, name, stored, axes = result.axes](const Indices& at) {
    if (values.empty()) return Expr::integer(0);
    if (const auto index = at[0].as_int()) return values[std::clamp<std::int64_t>(*index, 0, std::ssize(values) - 1)];
    if (values.size() <= kLongestChain ||
        !std::ranges::all_of(values, [](const Expr& v) { return v.is(Op::Constant); })) {
      const Expr index = stable(at[0], "position");
      Expr chain = values.back();
      for (auto i = std::ssize(values) - 2; i >= 0; --i)
        chain = lower::within_limits({select(equal(index, Expr::integer(i)), values[i], chain)}).expr;
      return chain;
    }
    if (!*stored) {
      at_start([&] {
        *stored = local(name, values.front().type(), axes);
        for (std::int64_t i = 0; i < std::ssize(values); ++i) store(*stored, {Expr::integer(i)}, values[i]);
      });
    }
    return stored->at(at);
  };
  return result;
}

Expr Builder::code_of(const std::string& text) {
  const std::string plain = text.substr(0, text.find_last_not_of(' ') + 1);
  if (std::ranges::count(literals_, plain) == 0) literals_.push_back(plain);
  return Expr::integer(std::ranges::find(literals_, plain) - literals_.begin() + 1);
}

bool Builder::is_invariant(const Expr& expr) const {
  return !any_part(expr, [&](const Expr& part) {
    if (part.is(Op::Load)) return part.container()->may_change() || !part.container()->is_scalar();
    return part.is(Op::Variable) && !context.symbols.contains(part.name());
  });
}

bool Builder::assume(const Expr& condition) {
  if (condition.is_false() || !context.is_symbolic(condition)) return false;
  if (!condition.is_true() && std::ranges::count(assumptions, condition) == 0) assumptions.push_back(condition);
  return true;
}

void Builder::note_conforming(const Axes& a, const Axes& b) {
  for (std::size_t d = 0; a.size() == b.size() && d < a.size(); ++d) {
    const std::pair extents(a[d].extent, b[d].extent);
    if (extents.first != extents.second && context.is_symbolic(extents.first - extents.second) &&
        std::ranges::count(conforming, extents) == 0)
      conforming.push_back(extents);
  }
}

Expr Builder::length(const Expr& extent) const {
  return std::ranges::count(extents_, extent) > 0 ? extent : maximum(extent, Expr::integer(0));
}

}  // namespace sdfuse::core::fortran
