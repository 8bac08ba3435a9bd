#include "runtime/arguments.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <cmath>
#include <cstring>
#include <functional>
#include <set>

#include "graph/algebra.h"
#include "graph/linear.h"
#include "graph/print.h"
#include "graph/traverse.h"
#include "runtime/overlap.h"

namespace sdfuse::core {
namespace {

std::uintptr_t begin_of(const Array& array) { return std::bit_cast<std::uintptr_t>(array.data()); }
std::uintptr_t end_of(const Array& array) { return begin_of(array) + array.bytes().size(); }

std::set<std::string> symbols_in(const std::vector<Expr>& exprs) {
  std::set<std::string> names;
  for (const Expr& expr : exprs) {
    for_each_part(expr, [&](const Expr& part) {
      if (part.is(Op::Variable)) names.insert(part.name());
    });
  }
  return names;
}

// ` with K = 3, N = 5`
std::string with_values(const std::vector<Expr>& exprs, const Sizes& sizes) {
  std::string text;
  for (const std::string& name : symbols_in(exprs)) {
    if (sizes.contains(name)) text += fmt::format("{} {} = {}", text.empty() ? " with" : ",", name, sizes.at(name));
  }
  return text;
}

// Evaluation wraps around, which could make a huge extent look small.
bool overflows(const Expr& expr, const Sizes& sizes) {
  return any_part(expr, [&](const Expr& part) {
    if (part.type() != Type::I64 || part.operands().size() != 2) return false;
    const std::optional<std::int64_t> a = evaluate(part.operand(0), sizes);
    const std::optional<std::int64_t> b = evaluate(part.operand(1), sizes);
    if (!a || !b) return false;
    const auto fits = [](double estimate) { return std::abs(estimate) < 0x1p63; };
    std::int64_t result = 0;
    switch (part.op()) {
      case Op::Add: return __builtin_add_overflow(*a, *b, &result);
      case Op::Sub: return __builtin_sub_overflow(*a, *b, &result);
      case Op::Mul: return __builtin_mul_overflow(*a, *b, &result);
      case Op::PowInt: return *b > 0 && !fits(std::pow(static_cast<double>(*a), static_cast<double>(*b)));
      case Op::Shl: return *a != 0 && !fits(static_cast<double>(*a) * std::exp2(static_cast<double>(*b)));
      default: return false;
    }
  });
}

void refuse_overflow(const Container& container, const std::vector<Expr>& layout, const Sizes& sizes) {
  for (const Expr& expr : layout) {
    if (!overflows(expr, sizes)) continue;
    throw Error(fmt::format("'{}' is too large: {} overflows 64 bits{}", container.name, to_string(expr),
                            with_values({expr}, sizes)));
  }
}

Extents values_of(const Container& container, const std::vector<Expr>& exprs, const Sizes& sizes) {
  Extents values;
  for (const Expr& expr : exprs) {
    const std::optional<std::int64_t> value = evaluate(expr, sizes);
    if (!value) throw Error(fmt::format("the layout of '{}' needs a value for {}", container.name, to_string(expr)));
    values.push_back(*value);
  }
  return values;
}

// Gives a value to the one unknown symbol of `expr`, if `expr == value` determines it.
bool solve(const Expr& expr, std::int64_t value, Sizes& sizes) {
  std::set<std::string> unknown = symbols_in({expr});
  std::erase_if(unknown, [&](const std::string& name) { return sizes.contains(name); });
  if (unknown.size() != 1) return false;
  const std::optional<Slope> line = slope_in(simplify(expr), *unknown.begin());
  if (!line) return false;
  const std::int64_t slope = evaluate(line->slope, sizes).value_or(0);
  const std::optional<std::int64_t> rise = evaluate(Expr::integer(value) - line->rest, sizes);
  if (slope == 0 || !rise || floor_mod(*rise, slope) != 0) return false;
  sizes[*unknown.begin()] = floor_div(*rise, slope);
  return true;
}

void check_assumptions(const Program& program, const Sizes& sizes) {
  for (const Expr& assumption : program.assumptions) {
    if (evaluate(assumption, sizes) == 0) {
      throw Error(
          fmt::format("the assumption {} is broken{}", to_string(assumption), with_values({assumption}, sizes)));
    }
  }
}

[[noreturn]] void fail_missing(const Container& argument) {
  throw Error(fmt::format("the argument '{}' is missing", argument.name));
}

void check_array(const Container& argument, const Array& array, const Sizes& sizes) {
  if (array.type() != argument.type) {
    throw Error(fmt::format("the argument '{}' is {}, but must be {}", argument.name, name_of(array.type()),
                            name_of(argument.type)));
  }
  if (const Extents shape = shape_at(argument, sizes); array.shape() != shape) {
    throw Error(fmt::format("the argument '{}' has shape {}, but must have {}{}", argument.name,
                            to_string(array.shape()), to_string(shape), with_values(argument.shape, sizes)));
  }
  if (const Extents strides = strides_at(argument, sizes); !array.has_strides(strides)) {
    throw Error(fmt::format("the argument '{}' has strides {}, but must have {}", argument.name,
                            to_string(array.strides()), to_string(strides)));
  }
  if (argument.role != Role::In && !argument.strides.empty() && sharing_within(array) != Sharing::None) {
    throw Error(fmt::format("the argument '{}' is written, but with strides {} its elements may overlap each other",
                            argument.name, to_string(array.strides())));
  }
}

// Each call of a prepared program comes here, so this allocates nothing for a usual number of arguments.
void check_placement(const Program& program, std::span<const Array* const> arrays) {
  constexpr std::size_t kUsualArguments = 32;
  using Placed = std::pair<const Container*, const Array*>;
  boost::container::small_vector<Placed, kUsualArguments> placed;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Container& argument = *program.arguments[i];
    const Array& array = *arrays[i];
    const bool is_aligned = begin_of(array) % static_cast<std::size_t>(size_of(array.type())) == 0;
    if ((array.data() == nullptr && (array.size() > 0 || argument.is_scalar())) || !is_aligned) {
      throw Error(fmt::format("the argument '{}' is a null or misaligned pointer", argument.name));
    }
    if (array.size() > 0) placed.emplace_back(&argument, &array);
  }
  std::ranges::sort(placed, {}, [](const Placed& entry) {
    return std::tuple(begin_of(*entry.second), std::string_view(entry.first->name));
  });
  for (auto low = placed.begin(); low != placed.end(); ++low) {
    for (auto high = low + 1; high != placed.end() && begin_of(*high->second) < end_of(*low->second); ++high) {
      const Container& a = *low->first;
      const Container& b = *high->first;
      if ((a.role == Role::In && b.role == Role::In) || (a.may_alias && b.may_alias)) continue;
      const Sharing sharing = sharing_between(*low->second, *high->second);
      if (sharing == Sharing::None) continue;
      throw Error(fmt::format("the arguments '{}' and '{}' {}, but are not both declared may_alias", a.name, b.name,
                              sharing == Sharing::Some ? "overlap" : "may overlap"));
    }
  }
}

// One element is the same whether it comes as a scalar or as an array.
void match_rank(const Container& argument, Array& array) {
  const Extents element = argument.is_complex ? Extents{2} : Extents{};
  const Extents list = argument.is_complex ? Extents{1, 2} : Extents{1};
  if (!array.has_strides(dense_strides(array.shape()))) return;
  if (array.shape() == element && argument.rank() == list.size()) {
    array = array.view(0, list);
  } else if (array.shape() == list && argument.rank() == element.size()) {
    array = array.view(0, element);
  }
}

}  // namespace

Arguments Arguments::clone() const {
  using Entry = const std::pair<const std::string, Array>*;
  std::vector<Entry> entries;
  entries.reserve(arrays.size());
  for (const auto& entry : arrays) entries.push_back(&entry);
  std::ranges::stable_sort(entries, {}, [](Entry entry) { return begin_of(entry->second); });

  Arguments copy{.sizes = sizes};
  for (auto first = entries.begin(); first != entries.end();) {
    const std::uintptr_t begin = begin_of((*first)->second);
    std::uintptr_t end = end_of((*first)->second);
    auto last = first + 1;
    for (; last != entries.end() && begin_of((*last)->second) < end; ++last)
      end = std::max(end, end_of((*last)->second));
    const std::size_t lead = begin % Array::kAlignment;
    Array block(Type::U8, {static_cast<std::int64_t>(lead + end - begin)});
    if (end > begin) std::memcpy(block.data() + lead, (*first)->second.data(), end - begin);
    for (; first != last; ++first) {
      const Array& array = (*first)->second;
      const std::shared_ptr<std::byte> data(block.data_, block.data() + lead + (begin_of(array) - begin));
      copy.arrays[(*first)->first] = array.data_ ? Array(data, array.type(), array.shape(), array.strides()) : Array();
    }
  }
  return copy;
}

Extents shape_at(const Container& container, const Sizes& sizes) {
  Extents shape = values_of(container, container.shape, sizes);
  for (std::int64_t& extent : shape) {
    if (extent < 0 && container.is_argument()) {
      throw Error(fmt::format("the argument '{}' has a negative extent{}", container.name,
                              with_values(container.shape, sizes)));
    }
    extent = std::max<std::int64_t>(extent, 0);
  }
  return shape;
}

Extents strides_at(const Container& container, const Sizes& sizes) {
  const Extents shape = shape_at(container, sizes);
  const bool is_empty = std::ranges::find(shape, 0) != shape.end();
  return container.strides.empty() || is_empty ? dense_strides(shape) : values_of(container, container.strides, sizes);
}

Sizes infer_sizes(const Program& program, const Arguments& arguments) {
  Sizes sizes = arguments.sizes;
  const auto learn_from = [&](std::vector<Expr> Container::* exprs, const Extents& (Array::*values)() const) {
    bool learned = false;
    for (const ContainerPtr& argument : program.arguments) {
      const auto found = arguments.arrays.find(argument->name);
      if (found == arguments.arrays.end() || found->second.shape().size() != argument->rank()) continue;
      for (std::size_t d = 0; d < std::invoke(exprs, argument).size(); ++d) {
        learned = solve(std::invoke(exprs, argument)[d], std::invoke(values, found->second)[d], sizes) || learned;
      }
    }
    return learned;
  };
  const auto learn_from_equation = [&](const Expr& assumption) {
    return assumption.is(Op::Eq) && assumption.operand(0).type() == Type::I64 &&
           solve(assumption.operand(0) - assumption.operand(1), 0, sizes);
  };
  // Shapes come first, since an array can be copied into other strides.
  while (learn_from(&Container::shape, &Array::shape) || learn_from(&Container::strides, &Array::strides) ||
         std::ranges::any_of(program.assumptions, learn_from_equation)) {
  }
  return sizes;
}

void check_sizes(const Program& program, const Sizes& sizes) {
  check_assumptions(program, sizes);
  const auto check_extents = [&](const ContainerPtr& container) {
    refuse_overflow(*container, container->shape, sizes);
    refuse_overflow(*container, container->strides, sizes);
    if (std::ranges::all_of(container->shape,
                            [&](const Expr& extent) { return evaluate(extent, sizes).has_value(); })) {
      const Extents shape = shape_at(*container, sizes);
      try {
        Array::borrow(nullptr, container->type, shape);  // Refuses a size that overflows.
      } catch (const Error& error) {
        throw Error(fmt::format("'{}': {}{}", container->name, error.what(), with_values(container->shape, sizes)));
      }
    }
  };
  std::ranges::for_each(program.arguments, check_extents);
  for_each_local(program.body, check_extents);
}

void require_inputs(const Program& program, const Arguments& arguments) {
  for (const ContainerPtr& argument : program.arguments) {
    const auto found = arguments.arrays.find(argument->name);
    if (found == arguments.arrays.end()) {
      if (argument->role != Role::Out) fail_missing(*argument);
    } else if (found->second.shape().size() != argument->rank()) {
      throw Error(fmt::format("the argument '{}' has shape {}, but must have {} dimensions", argument->name,
                              to_string(found->second.shape()), argument->rank()));
    }
  }
}

void require_sizes(const Program& program, const Sizes& sizes) {
  for (const std::string& symbol : program.symbols) {
    if (!sizes.contains(symbol)) {
      throw Error(
          fmt::format("the symbol '{}' needs a value: none is given, and no array's shape determines it", symbol));
    }
  }
  check_assumptions(program, sizes);
}

Arguments complete_arguments(const Program& program, Arguments given) {
  for (const ContainerPtr& argument : program.arguments) {
    if (const auto found = given.arrays.find(argument->name); found != given.arrays.end())
      match_rank(*argument, found->second);
  }
  require_inputs(program, given);
  given.sizes = infer_sizes(program, given);
  require_sizes(program, given.sizes);
  for (const ContainerPtr& argument : program.arguments) {
    const Extents shape = shape_at(*argument, given.sizes);
    const Extents strides = strides_at(*argument, given.sizes);
    Array& array = given.arrays.try_emplace(argument->name, argument->type, shape, strides).first->second;
    if (array.shape() == shape && !array.has_strides(strides)) array = array.with_strides(strides);
  }
  check_arguments(program, given);
  return given;
}

void check_arguments(const Program& program, const Arguments& arguments) {
  // What is missing also leaves sizes open, and is the better thing to name.
  require_inputs(program, arguments);
  for (const ContainerPtr& argument : program.arguments) {
    if (!arguments.arrays.contains(argument->name)) fail_missing(*argument);
  }
  require_sizes(program, arguments.sizes);
  std::vector<const Array*> arrays;
  for (const ContainerPtr& argument : program.arguments) {
    check_array(*argument, *arrays.emplace_back(&arguments.arrays.at(argument->name)), arguments.sizes);
  }
  check_placement(program, arrays);
}

void check_addresses(const Program& program, std::span<Array* const> arrays) { check_placement(program, arrays); }

}  // namespace sdfuse::core
