#include "runtime/fortran/inputs.h"

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/bounds/symbolic.h"
#include "graph/linear.h"
#include "graph/names.h"

namespace sdfuse::core::fortran {
namespace {

constexpr std::int64_t kLikelySize = 12;
// A shorter one is only what some constant subscript needs.
constexpr std::int64_t kShortestLikelyExtent = 4;
constexpr int kMostRepairRounds = 20;

/// What should not be negative, in terms of symbols, while none of `unless` is.
struct Margin {
  Expr value;
  std::vector<Expr> unless;
  bool operator==(const Margin&) const = default;
};

std::vector<Margin> margins_of(const Routine& routine, const Program& program) {
  std::vector<Margin> margins;
  const auto add = [&](const Margin& margin) {
    if (margin.value && !margin.value.as_int() && std::ranges::count(margins, margin) == 0) margins.push_back(margin);
  };
  for (const auto& [a, b] : routine.conforming) {
    add({a - b});
    add({b - a});
  }
  for (const Expr& condition : program.assumptions) {
    if (condition.is(Op::Eq) || condition.is(Op::Le)) add({condition.operand(1) - condition.operand(0)});
    if (condition.is(Op::Eq) || condition.is(Op::Ge)) add({condition.operand(0) - condition.operand(1)});
  }
  const auto is_known = [&](const Expr& part) {
    return !any_part(part, [&](const Expr& each) {
      return each.is(Op::Load) || (each.is(Op::Variable) && std::ranges::count(program.symbols, each.name()) == 0);
    });
  };
  const Effects effects =
      Effects::with_locals(with_unique_names(program).body, [](const Container& each) { return each.is_scalar(); });
  for (const StorageEffects& storage : effects.storages()) {
    for (const Site* site : storage.sites()) {
      const std::vector<const Loop*> loops = loops_of(*site);
      std::vector<Expr> unless;
      for (const Scope* scope : scopes_of(*site)) {
        const auto* branch = scope->node->as<Branch>();
        if (branch != nullptr && is_known(branch->condition))
          unless.push_back(scope->otherwise ? branch->condition : negation(branch->condition));
      }
      for (std::size_t d = 0; d < storage.container->rank(); ++d) {
        const auto end = [&](bool upper) {
          return BoundSearch(loops, is_known, [](auto&, const Expr&, bool) { return Expr(); })
              .bound(site->memlet.operand(d), upper);
        };
        add({end(false), unless});
        if (const Expr last = end(true)) add({storage.container->shape[d] - 1 - last, unless});
      }
    }
  }
  return margins;
}

/// Moves the open symbols until the margins hold, if that is simple. An extent grows before anything else changes.
void repair(const Routine& routine, const std::vector<Margin>& margins, const std::set<std::string>& open,
            Sizes& sizes) {
  const auto is_extent = [&](const std::string& name) {
    return std::ranges::any_of(routine.shared,
                               [&](const Shared& shared) { return std::ranges::count(shared.extents, name) > 0; });
  };
  Sizes before;
  for (int round = 0; round < kMostRepairRounds && std::exchange(before, sizes) != sizes; ++round) {
    for (const auto& [value, unless] : margins) {
      const std::int64_t deficit = -evaluate(value, sizes).value_or(0);
      if (deficit <= 0 || std::ranges::any_of(unless, [&](const Expr& test) { return evaluate(test, sizes) == 1; }))
        continue;
      std::vector<LinearForm::Term> terms = LinearForm::of(value).terms;
      std::erase_if(terms,
                    [&](const auto& term) { return !term.atom.is(Op::Variable) || !open.contains(term.atom.name()); });
      const auto best = std::ranges::max_element(terms, {}, [&](const LinearForm::Term& term) {
        return std::pair(term.coefficient > 0, is_extent(term.atom.name()));
      });
      if (best == terms.end()) continue;
      const std::int64_t size = std::abs(best->coefficient);
      sizes[best->atom.name()] += (best->coefficient > 0 ? 1 : -1) * ((deficit + size - 1) / size);
    }
  }
}

void add_initial_values(const Routine& routine, const Program& program, Arguments& given) {
  for (const Shared& shared : routine.shared) {
    for (const std::string& bound : shared.lower_bounds) {
      if (!bound.empty()) given.sizes.emplace(bound, 1);
    }
    const auto argument = std::ranges::find(program.arguments, shared.name, &Container::name);
    if (!shared.initial || shared.name.empty() || shared.is_text()) continue;
    if (argument == program.arguments.end()) given.sizes.emplace(shared.name, shared.initial->as_int());
    if (argument != program.arguments.end())
      given.arrays.emplace(shared.name, Array::scalar(convert(*shared.initial, (*argument)->type)));
  }
}

Array as_type(const Array& array, Type type) {
  Array result(type, array.shape());
  for (std::int64_t i = 0; i < array.size(); ++i) result.set(i, convert(array.get(i), Type::Bool));
  return result;
}

std::set<std::string> names_in_use(const Program& program) {
  std::set<std::string> used;
  const auto add = [&](const Expr& expr) {
    for_each_part(expr, [&](const Expr& part) {
      if (part.is(Op::Load) || part.is(Op::Variable)) used.insert(part.name());
    });
  };
  for_each_node(program.body,
                [&](const Node& node) { for_each_expr(node, [&](const Expr& expr, Use) { add(expr); }); });
  for_each_local(program.body, [&](const ContainerPtr& local) { std::ranges::for_each(local->shape, add); });
  for (const ContainerPtr& argument : program.arguments) {
    if (used.contains(argument->name)) std::ranges::for_each(argument->shape, add);
  }
  return used;
}

}  // namespace

Sizes likely_sizes(const Routine& routine, const Program& program, Sizes given, Lengths lengths) {
  std::size_t most_axes = 1;
  for (const ContainerPtr& argument : program.arguments) most_axes = std::max(most_axes, argument->rank());
  // The columns are the first axis of the fields. If that has a given length, all of them are worked on.
  const auto is_field = [&](const Container& array) { return array.rank() >= std::min<std::size_t>(most_axes, 2); };
  for (const ContainerPtr& argument : program.arguments) {
    if (is_field(*argument) && !argument->shape.back().as_int())
      lengths.columns = evaluate(argument->shape.back(), given).value_or(lengths.columns);
  }
  for (const Shared& shared : routine.shared) {
    for (const std::string& bound : shared.lower_bounds) {
      if (!bound.empty()) given.emplace(bound, 1);
    }
  }
  // An array of assumed shape is as large as the loops need it.
  std::set<std::string> open;
  for (const Shared& shared : routine.shared) {
    for (const std::string& extent : shared.extents) {
      if (!extent.empty() && given.emplace(extent, 0).second) open.insert(extent);
    }
  }
  // A symbol that shortens the first range in which it occurs is where ranges start. One in no range is a switch.
  const auto settle = [&](const Expr& range, std::int64_t length) {
    for (const auto& [atom, coefficient] : LinearForm::of(range).terms) {
      for_each_part(atom, [&, grows = coefficient > 0](const Expr& part) {
        if (part.is(Op::Variable) && std::ranges::count(program.symbols, part.name()) > 0 &&
            given.emplace(part.name(), grows ? length : 1).second) {
          open.insert(part.name());
        }
      });
    }
  };
  for (const ContainerPtr& argument : program.arguments) {
    if (is_field(*argument)) settle(argument->shape.back(), lengths.columns);
  }
  for (const Expr& condition : program.assumptions) {
    // That the first column is not after the last tells more than the loops around the columns do.
    const Expr gap = condition.is(Op::Le) ? condition.operand(1) - condition.operand(0) : Expr::integer(0);
    const auto is_new = [&](const LinearForm::Term& term) {
      return term.atom.is(Op::Variable) && !given.contains(term.atom.name());
    };
    if (std::ranges::count_if(LinearForm::of(gap).terms, is_new) == 2) settle(gap, lengths.columns);
  }
  std::vector<Expr> other_ranges;
  for_each_node(program.body, [&](const Node& node) {
    const auto* loop = node.as<Loop>();
    if (loop == nullptr) return;
    bool is_over_columns = false;
    for_all_memlets(loop->body, [&](const Expr& memlet, Use) {
      is_over_columns =
          is_over_columns || (is_field(*memlet.container()) && mentions(memlet.operands().back(), loop->index));
    });
    const Expr range = loop->step > 0 ? loop->end - loop->begin : loop->begin - loop->end;
    is_over_columns ? settle(range, lengths.columns) : other_ranges.push_back(range);
  });
  for (const Expr& range : other_ranges) settle(range, lengths.others);
  for (const ContainerPtr& argument : program.arguments) {
    for (const Expr& extent : argument->shape) settle(extent, lengths.others);
  }
  for (const std::string& symbol : program.symbols) settle(-Expr::variable(symbol), lengths.others);
  const std::vector<Margin> margins = margins_of(routine, program);
  repair(routine, margins, open, given);
  for (const Shared& shared : routine.shared) {
    for (const std::string& extent : shared.extents) {
      if (!open.contains(extent) || given[extent] >= kShortestLikelyExtent) continue;
      given[extent] = extent == shared.extents.front() ? lengths.columns : lengths.others;
      repair(routine, margins, open, given);
    }
  }
  return given;
}

Arguments with_likely_values(const Routine& routine, const Program& program, Arguments given) {
  add_initial_values(routine, program, given);
  for (const Shared& shared : routine.shared) {
    if (!shared.presence.empty()) given.arrays.emplace(shared.presence, Array::scalar(Value::boolean(true)));
  }
  given.sizes = likely_sizes(routine, program, given.sizes, {kLikelySize, kLikelySize});
  return given;
}

Arguments with_defaults(const Routine& routine, const Program& program, Arguments given) {
  add_initial_values(routine, program, given);
  std::set<std::string> needless;
  for (const Shared& shared : routine.shared) {
    const auto argument = std::ranges::find(program.arguments, shared.name, &Container::name);
    const auto array = given.arrays.find(shared.name);
    if (array != given.arrays.end() && argument != program.arguments.end() &&
        shared.leaf().type.base == TypeSpec::Base::Logical)
      array->second = as_type(array->second, (*argument)->type);
    if (shared.presence.empty()) continue;
    const bool has_values = array != given.arrays.end() || given.sizes.contains(shared.name);
    if (given.arrays.emplace(shared.presence, Array::scalar(Value::boolean(has_values))).first->second.get(0).as_bool())
      continue;
    needless.insert(shared.name);
    for (const std::string& extent : shared.extents) {
      if (!extent.empty() && !has_values) given.sizes.emplace(extent, 0);
    }
  }
  given.sizes = infer_sizes(program, given);
  const std::set<std::string> used = names_in_use(program);
  std::set<std::string> open;
  for (const Shared& shared : routine.shared) {
    for (const std::string& extent : shared.extents) {
      if (!extent.empty() && given.sizes.emplace(extent, 0).second) open.insert(extent);
    }
  }
  for (const std::string& symbol : program.symbols) {
    if (!used.contains(symbol) || needless.contains(symbol)) given.sizes.emplace(symbol, 0);
  }
  if (!open.empty()) repair(routine, margins_of(routine, program), open, given.sizes);
  const auto has_value = [&](const Expr& extent) { return evaluate(extent, given.sizes) >= 0; };
  for (const ContainerPtr& argument : program.arguments) {
    if ((!used.contains(argument->name) || needless.contains(argument->name)) &&
        std::ranges::all_of(argument->shape, has_value))
      given.arrays.try_emplace(argument->name, argument->type, shape_at(*argument, given.sizes));
  }
  return given;
}

}  // namespace sdfuse::core::fortran
