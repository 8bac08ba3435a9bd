#include "analysis/estimate/estimate.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "analysis/bounds/symbolic.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "graph/names.h"
#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

constexpr double kLargestValue = 0x1p62;

std::int64_t as_integer(double value) {
  return static_cast<std::int64_t>(std::clamp(value, -kLargestValue, kLargestValue));
}

/// The variables that make a length grow, and those that make it shrink.
struct Roles {
  std::set<std::string> added;
  std::set<std::string> subtracted;

  void note(const Expr& length, bool is_added) {
    Roles own;
    own.collect(length, is_added);
    std::erase_if(own.subtracted, [&](const std::string& name) { return own.added.contains(name); });
    added.merge(own.added);
    subtracted.merge(own.subtracted);
  }

  void collect(const Expr& length, bool is_added) {
    for (const auto& [atom, coefficient] : LinearForm::of(length).terms) {
      const bool grows = is_added == (coefficient > 0);
      if (atom.is(Op::Variable)) (grows ? added : subtracted).insert(atom.name());
      if (atom.is(Op::FloorDiv)) collect(atom.operand(0), grows);
      if (!atom.is(Op::Min) && !atom.is(Op::Max)) continue;
      for (const Expr& operand : atom.operands()) collect(operand, grows);
    }
  }
};

std::optional<double> combined(Op op, double a, double b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::FloorDiv: return b == 0 ? 0 : std::floor(a / b);
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    default: return apply(op, Value::integer(as_integer(a)), Value::integer(as_integer(b))).as_int();
  }
}

bool is_ragged(const Expr& count) {
  return any_part(count, [](const Expr& part) {
    return part.is(Op::Load) &&
           !std::ranges::all_of(part.operands(), [](const Expr& at) { return at.is(Op::Constant); });
  });
}

// Whether what selects the loop's bounds also selects a row of this array, as with the blocks of a mesh.
bool has_row_for_each(const Expr& memlet, std::size_t along, const Loop& loop) {
  for (std::size_t d = 0; d < memlet.operands().size(); ++d) {
    const auto selects_bounds = [&](const Expr& part) {
      return part.is(Op::Variable) && mentions(loop.end, part.name());
    };
    if (d != along && any_part(memlet.operand(d), selects_bounds)) return true;
  }
  return false;
}

/// The scalars that count up or down, and those that are computed from them.
std::set<std::string> counters_in(const Body& body) {
  std::set<std::string> counters;
  for (int round = 0; round < 2; ++round) {
    for_each_node(body, [&](const Node& node) {
      const auto* tasklet = node.as<Tasklet>();
      if (tasklet == nullptr || !tasklet->target.operands().empty() || !is_integer(tasklet->target.type())) return;
      const auto counts = [&](const Expr& part) {
        return part == tasklet->target || (part.is(Op::Load) && counters.contains(part.name()));
      };
      if (any_part(tasklet->value, counts)) counters.insert(tasklet->target.name());
    });
  }
  return counters;
}

// Deep in a nest, what a counter bounds is one of many pieces, such as a run of cloudy levels.
void find_pieces(const Body& body, const std::set<std::string>& counters, int depth, std::set<std::string>& pieces) {
  const auto is_counter = [&](const Expr& part) { return part.is(Op::Load) && counters.contains(part.name()); };
  for (const NodePtr& node : body.nodes) {
    const auto* loop = node->as<Loop>();
    if (loop != nullptr && depth > 1 && (any_part(loop->begin, is_counter) || any_part(loop->end, is_counter)))
      pieces.insert(loop->index);
    for (const Body* inner : bodies_of(*node)) find_pieces(*inner, counters, depth + (is_loop(*node) ? 1 : 0), pieces);
  }
}

}  // namespace

struct Estimate::Givens {
  std::unordered_map<std::string, std::int64_t> values;
  /// For loops whose bounds are not known, by their index: the shortest extent that it runs along.
  std::unordered_map<std::string, double> reach;
  std::unordered_map<std::string, double> reach_of_stem;  ///< The same for the copies that rewrites will make.
  std::set<std::string> pieces;                           ///< The indices of loops that a counter keeps short.
  std::set<std::string> padded;  ///< The stems of those that go along a row of their own, which they mostly fill.
};

struct Estimate::Known {
  std::string name;
  std::int64_t value;
  bool is_sample;  ///< One of many values that it takes.
  std::shared_ptr<const Known> outer;
};

Estimate::Estimate(const Program& program, const Sizes& hints) {
  const auto givens = std::make_shared<Givens>(Givens{{hints.begin(), hints.end()}, {}, {}, {}, {}});
  givens_ = givens;
  Roles roles;
  std::vector<const Loop*> loops;
  for (const ContainerPtr& argument : program.arguments) {
    for (const Expr& size : argument->shape) roles.note(size, true);
  }
  for_each_node(program.body, [&](const Node& node) {
    if (const auto* loop = node.as<Loop>()) roles.note(loops.emplace_back(loop)->end - loop->begin, loop->step > 0);
  });
  for (const std::string& symbol : program.symbols) {
    // One that ends some ranges and starts others, such as a level, lies well within them.
    const std::int64_t start = roles.added.contains(symbol) ? kDefaultSize / 4 : 0;
    givens->values.try_emplace(symbol, roles.subtracted.contains(symbol) ? start : kDefaultSize);
  }

  find_pieces(program.body, counters_in(program.body), 0, givens->pieces);
  for (const Loop* loop : loops) {
    if (value(loop->begin) && value(loop->end)) continue;
    double shortest = kLargestValue;
    for_all_memlets(loop->body, [&](const Expr& memlet, Use) {
      for (std::size_t d = 0; d < memlet.operands().size(); ++d) {
        const auto line = slope_in(memlet.operand(d), loop->index);
        if (!line || line->slope.as_int() == 0) continue;
        shortest = std::min(shortest, extent(memlet.container()->shape[d]));
        if (has_row_for_each(memlet, d, *loop)) givens->padded.insert(stem_of(loop->index));
      }
    });
    if (shortest == kLargestValue) continue;
    for (double* reach : {&givens->reach[loop->index], &givens->reach_of_stem[stem_of(loop->index)]})
      *reach = std::max(*reach, shortest);
  }
}

bool Estimate::agrees_with(const Estimate& other, const Program& program) const {
  const auto differs = [&](const Node& node) {
    return node.as<Loop>() != nullptr && trips(*node.as<Loop>()) != other.trips(*node.as<Loop>());
  };
  return givens_->values == other.givens_->values &&
         ((givens_->reach == other.givens_->reach && givens_->pieces == other.givens_->pieces) ||
          !any_node(program.body, differs));
}

Estimate Estimate::inside(const Loop& loop) const {
  const std::int64_t count = trips(loop);
  const double middle = evaluate(loop.begin, {}).value_or(loop.step > 0 ? 0 : count) +
                        static_cast<double>(loop.step) * std::floor(static_cast<double>(count - 1) / 2);
  Estimate inner = *this;
  inner.known_ = std::make_shared<const Known>(Known{loop.index, as_integer(middle), count > 2, known_});
  return inner;
}

Estimate Estimate::with(const Sizes& values) const {
  Estimate more = *this;
  for (const auto& [name, number] : values) {
    more.known_ = std::make_shared<const Known>(Known{name, number, false, more.known_});
  }
  return more;
}

const Estimate::Known* Estimate::find(const std::string& name) const {
  const Known* known = known_.get();
  while (known != nullptr && known->name != name) known = known->outer.get();
  return known;
}

std::optional<double> Estimate::evaluate(const Expr& expr, const Guess& guess) const {
  if (is_float(expr.type()) || (expr.is(Op::Load) && !expr.operands().empty())) return guess.added;
  if (expr.is(Op::Constant)) return expr.value().as_int();
  if (expr.operands().empty()) {
    if (const Known* known = find(expr.name())) return known->value;
    const auto given = givens_->values.find(expr.name());
    return given != givens_->values.end() ? std::optional<double>(given->second) : guess.added;
  }
  if (expr.is(Op::Select) || expr.type() == Type::Bool) return evaluate_choice(expr, guess);

  const Guess negated{guess.subtracted, guess.added};
  const auto a = evaluate(expr.operand(0), expr.is(Op::Neg) ? negated : guess);
  if (!a || expr.is(Op::Cast)) return a;
  if (expr.operands().size() == 1) return apply(expr.op(), Value::integer(as_integer(*a))).as_int();
  const auto b = evaluate(expr.operand(1), expr.is(Op::Sub) ? negated : guess);
  return b ? combined(expr.op(), *a, *b) : std::nullopt;
}

// No guess decides a condition.
std::optional<double> Estimate::evaluate_choice(const Expr& expr, const Guess& guess) const {
  const auto a = evaluate(expr.operand(0), {});
  if (expr.is(Op::Select)) return a ? evaluate(expr.operand(*a != 0 ? 1 : 2), guess) : guess.added;
  if (expr.operands().size() == 1) return a ? std::optional<double>((*a != 0) == expr.is(Op::Cast)) : std::nullopt;
  const auto b = evaluate(expr.operand(1), {});
  if (const double decisive = expr.is(Op::Or); is_lazy(expr.op()) && (a == decisive || b == decisive)) return decisive;
  if (!a || !b) return std::nullopt;
  if (is_lazy(expr.op())) return a;
  const auto is_sample = [&](const Expr& part) {
    const Known* known = part.is(Op::Variable) ? find(part.name()) : nullptr;
    return known != nullptr && known->is_sample;
  };
  if ((expr.is(Op::Eq) || expr.is(Op::Ne)) && any_part(expr, is_sample)) return expr.is(Op::Ne);
  return combined(expr.op(), *a, *b);
}

std::optional<std::int64_t> Estimate::value(const Expr& expr) const {
  const auto found = evaluate(expr, {});
  return found ? std::optional(as_integer(*found)) : std::nullopt;
}

double Estimate::extent(const Expr& size) const {
  return std::max(1.0, evaluate(size, {kDefaultSize, 0}).value_or(kDefaultSize));
}

std::int64_t Estimate::trips(const Loop& loop) const {
  const auto at_least_one = [&](double span) {
    return as_integer(std::max(1.0, std::ceil(span / static_cast<double>(std::abs(loop.step)))));
  };
  const Expr& low = loop.step > 0 ? loop.begin : loop.end;
  const Expr& high = loop.step > 0 ? loop.end : loop.begin;
  if (const auto first = evaluate(low, {}), last = evaluate(high, {}); first && last) {
    // A loop between two symbols that runs against their likely order is there for the other order.
    const auto is_symbol = [&](const Expr& bound) {
      const std::vector<LinearForm::Term> terms = LinearForm::of(bound).terms;
      return terms.size() == 1 && terms[0].atom.is(Op::Variable) && givens_->values.contains(terms[0].atom.name());
    };
    return at_least_one(*last < *first && is_symbol(low) && is_symbol(high) ? *first - *last : *last - *first);
  }
  const Expr span = high - low;
  if (const auto known = evaluate(span, {})) return at_least_one(*known);
  if (const auto most = most_trips(loop)) return std::max<std::int64_t>(*most, 1);
  if ((is_ragged(span) && !givens_->padded.contains(stem_of(loop.index))) || givens_->pieces.contains(loop.index))
    return kRaggedTrips;
  double unknown = kDefaultSize;
  if (const auto own = givens_->reach.find(loop.index); own != givens_->reach.end()) {
    unknown = own->second;
  } else if (const auto kin = givens_->reach_of_stem.find(stem_of(loop.index)); kin != givens_->reach_of_stem.end()) {
    unknown = kin->second;
  }
  return at_least_one(evaluate(span, {unknown, 0}).value_or(unknown));
}

double Estimate::points(const std::vector<Loop>& loops) const {
  double product = 1;
  for (const Loop& loop : loops) product *= static_cast<double>(trips(loop));
  return product;
}

double Estimate::bytes(const Container& container) const {
  double product = size_of(container.type);
  for (const Expr& size : container.shape) product *= extent(size);
  return product;
}

double Estimate::total(const Node& node, const Price& price) const {
  double sum = price(node);
  switch (control_of(node)) {
    case Control::Counted: {
      const Loop& loop = *node.as<Loop>();
      return sum + static_cast<double>(trips(loop)) * inside(loop).total(loop.body, price);
    }
    case Control::Tested: return kRaggedTrips * (sum + total(*bodies_of(node).front(), price));
    case Control::Choice:
    case Control::Concurrent:
      for (const Body* body : bodies_of(node)) sum += total(*body, price);
      return sum;
    case Control::Straight:
    case Control::Exit: break;
  }
  return sum;
}

double Estimate::total(const Body& body, const Price& price) const {
  double sum = 0;
  for (const NodePtr& node : body.nodes) sum += total(*node, price);
  return sum;
}

}  // namespace sdfuse::core
