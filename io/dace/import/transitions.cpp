#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "graph/algebra.h"
#include "graph/traverse.h"
#include "io/dace/format/python_text.h"
#include "io/dace/import/frame.h"

// The part of Frame that converts conditions and assignments to symbols. A symbol is stored in 64 bits, so that it can
// serve as an index, but computes in its declared type wherever that may wrap around.
namespace sdfuse::core::dace {
namespace {

bool is_narrow(Type type) { return is_integer(type) && size_of(type) < size_of(Type::I64); }

/// A float that SymPy took for an integer, and so left without its `floor`, with that put back.
Expr with_floors(const Expr& value) {
  if (!is_float(value.type())) return value;
  if (value.is(Op::Load)) return fold(Op::Floor, {value});
  constexpr std::array kKeepWholeNumbers = {Op::Cast, Op::Select, Op::Neg, Op::Abs, Op::Add,     Op::Sub,
                                            Op::Mul,  Op::Mod,    Op::Min, Op::Max, Op::FloorDiv};
  const auto is_fraction = [](const Expr& part) { return part.is(Op::Constant) && fold(Op::Floor, {part}) != part; };
  const bool is_whole = std::ranges::count(kKeepWholeNumbers, value.op()) > 0 &&
                        std::ranges::none_of(value.operands(), [&](const Expr& operand) {
                          return is_float(operand.type()) && is_fraction(operand);
                        });
  return is_whole ? map_operands(value, with_floors) : value;
}

constexpr std::string_view kQuotient = "int_floor(";

/// Whether one literal is divided by another, which only SymPy writes: `(n + 1) / 2` is `int_floor(n, 2) + 1/2`.
bool has_rational_term(const std::string& text) {
  return text.find(kQuotient) != std::string::npos &&
         std::ranges::any_of(split(text, ' '), [](const std::string& word) {
           return word.size() > 1 && word.find('/') != std::string::npos &&
                  word.find_first_not_of("0123456789/)") == std::string::npos;
         });
}

std::string with_exact_quotients(std::string text) {
  for (auto at = text.find(kQuotient); at != std::string::npos; at = text.find(kQuotient, at))
    text.replace(at, kQuotient.size(), "Rational(");
  return text;
}

}  // namespace

void Frame::find_symbols_from_data() {
  std::map<std::string, std::vector<std::string>> readers;
  for (const auto& [symbol, words] : graph_.assigned) {
    for (const std::string& word : words) readers[word].push_back(symbol);
  }
  std::vector<std::string> pending;
  for (const auto& [name, data] : graph_.data) {
    // The program's scalar arguments are mostly sizes.
    if (outer_ != nullptr || data.transient || data.kind != Descriptor::Kind::Scalar) pending.push_back(name);
  }
  if (outer_ != nullptr) {
    for (const auto& [symbol, text] : *symbol_mapping_) {
      const auto is_data = [&](const std::string& word) { return outer_->from_data_.contains(word); };
      if (std::ranges::any_of(words_in(text), is_data)) pending.push_back(symbol);
    }
  }
  while (!pending.empty()) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (from_data_.insert(name).second) pending.insert(pending.end(), readers[name].begin(), readers[name].end());
  }
}

bool Frame::wraps_around(const std::string& name, Type type) const {
  if (type != Type::I32) return is_integer(type) && type != Type::I64;
  return context_.dialect.wraps_int32 && from_data_.contains(split_path(name).first);
}

std::optional<Type> Frame::symbol_type(const std::string& name) const {
  if (const auto declared = graph_.symbols.find(name); declared != graph_.symbols.end()) return declared->second;
  if (const auto inferred = inferred_types_.find(name); inferred != inferred_types_.end()) return inferred->second;
  return std::nullopt;
}

std::optional<Operand> Frame::read_typed(const std::string& name, const std::vector<Expr>& subscripts) {
  std::optional<Operand> value = read_stored(name, subscripts);
  if (!value || !is_integer(value->expr.type())) return value;
  const Expr& stored = value->expr;
  const bool is_parameter = parameters_.contains(name) && parameters_.at(name);
  const bool is_size = stored.is(Op::Variable) && context_.sizes.contains(stored.name());
  Type type = stored.type() == Type::I64 ? symbol_type(name).value_or(Type::I64) : stored.type();
  if (is_parameter || is_size || !wraps_around(name, type)) return Operand{converted(Type::I64, stored)};
  // As in C, a small integer computes in 32 bits, or in the type of what it meets if that holds its values.
  if (is_unsigned(type) && size_of(type) < size_of(Type::I32)) return Operand{converted(Type::I64, stored), true};
  if (size_of(type) < size_of(Type::I32)) type = Type::I32;
  if (stored.type() == Type::I64 && stored.op() <= Op::Load) known_to_fit_.insert(converted(type, stored));
  return Operand{converted(type, stored)};
}

Expr Frame::in_64_bits(const Expr& narrow) const {
  if (known_to_fit_.contains(narrow) && narrow.is(Op::Cast)) return narrow.operand(0);
  const bool cannot_wrap = narrow.is(Op::Min) || narrow.is(Op::Max) || narrow.is(Op::FloorDiv) || narrow.is(Op::Mod);
  if (!cannot_wrap) return converted(Type::I64, narrow);
  return fold(narrow.op(), {in_64_bits(narrow.operand(0)), in_64_bits(narrow.operand(1))});
}

Expr Frame::without_needless_narrowing(const Expr& expr) const {
  return transform(expr, [&](const Expr& part) {
    if (part.operands().empty() || !is_narrow(part.operand(0).type())) return part;
    if (part.is(Op::Cast) && !is_narrow(part.type())) return converted(part.type(), in_64_bits(part.operand(0)));
    return is_comparison(part.op()) ? fold(part.op(), {in_64_bits(part.operand(0)), in_64_bits(part.operand(1))})
                                    : part;
  });
}

Expr Frame::condition(const std::string& text) {
  if (text.empty()) return Expr::boolean(true);
  return without_needless_narrowing(parse_python(text, names_by(&Frame::read_typed), Type::Bool));
}

Expr Frame::assigned_integer(const std::string& name, Type type, const std::string& text, const Names& names,
                             const SourceLocation& location) {
  Expr value = parse_python(text, names, Type::I64);
  if (context_.dialect.spreads_quotients && has_rational_term(text)) {
    Names exact = this->names();
    exact.dialect.truncates_in_ranges = false;
    value = parse_index(with_exact_quotients(text), exact);
  } else if (context_.dialect.spreads_quotients && text.find(kQuotient) != text.rfind(kQuotient)) {
    context_.warn(location, fmt::format("DaCe 2 saves '{} = {}' alike for (a + b) / 2 and a / 2 + b / 2, and it is "
                                        "read as the second; for the first, assign the sum to an array element",
                                        name, text));
  } else if (context_.dialect.drops_rounding) {
    const Expr real = parse_python(text, names);
    if (const Expr rounded = with_floors(real); rounded != real) {
      context_.warn(location, fmt::format("DaCe 2 saves '{} = {}' alike for floor and ceil, and it is read as floor; "
                                          "for the other, write int(np.ceil(x))",
                                          name, text));
      value = converted(Type::I64, rounded);
    }
  }
  // Sizes and counters are not meant to overflow, but a hash that starts from them is.
  const auto is_state = [&](const Expr& factor) {
    return any_part(factor, [&](const Expr& part) {
      const bool is_itself = symbol_scalars_.contains(name) && part == symbol_scalars_.at(name);
      return is_itself || (part.is(Op::Load) && part.container()->is_argument());
    });
  };
  const auto hashes = [&](const Expr& part) {
    return part.is(Op::Shl) || (context_.dialect.wraps_int32 && part.is(Op::Mul) && is_state(part));
  };
  const bool wraps = is_narrow(type) && (wraps_around(name, type) || any_part(value, hashes));
  return wraps ? converted(Type::I64, converted(type, value)) : value;
}

std::vector<NodePtr> Frame::assign(const Assignments& assignments, const SourceLocation& location) {
  Body code;
  for (const auto& [name, text] : assignments) {
    if (graph_.data.contains(name)) refuse(fmt::format("an interstate assignment to the data '{}'", name));
    const auto checked = [&, &target = name](const std::string& other, const std::vector<Expr>& subscripts) {
      if (other != target && assignments.contains(other)) {
        refuse(fmt::format("a transition that both assigns '{}' and reads it for '{}'", other, target));
      }
      return read_typed(other, subscripts);
    };
    const Names names{checked, context_.dialect};
    if (const auto part = graph_.complex_symbols.find(name); part != graph_.complex_symbols.end()) {
      context_.store(location, complex_symbol(name, part->second), parse_value(text, names), "", code);
      continue;
    }
    const auto declared = graph_.symbols.find(name);
    const std::optional<Type> type = declared == graph_.symbols.end() ? std::nullopt : declared->second;
    const Expr value = !type               ? parse_python(text, names)
                       : is_integer(*type) ? assigned_integer(name, *type, text, names, location)
                                           : parse_python(text, names, *type);
    // Without a declaration, a symbol keeps a narrow type only while all its values have it.
    if (Type& inferred = inferred_types_.try_emplace(name, value.type()).first->second; inferred != value.type()) {
      inferred = Type::I64;
    }
    // A path may skip this assignment and read what the caller gave.
    const bool is_given = initial_values_.contains(name) || (outer_ != nullptr && symbol_mapping_->contains(name));
    const Expr scalar = is_given || symbol_scalars_.contains(name)
                            ? read_symbol(name)
                            : declare_symbol_scalar(name, type.value_or(value.type()));
    if (is_float(value.type()) && !is_float(scalar.type()))
      refuse(fmt::format("a change of type of the symbol '{}'", name));
    code.nodes.push_back(context_.write(location, scalar, without_needless_narrowing(converted(scalar.type(), value))));
  }
  append(prologue_, Body{code.locals, {}});
  return code.nodes;
}

}  // namespace sdfuse::core::dace
