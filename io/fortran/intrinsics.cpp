#include "io/fortran/intrinsics.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "graph/algebra.h"
#include "io/lower/limits.h"

namespace sdfuse::core::fortran {
namespace {

using Formula = std::function<Expr(const Values&)>;

Expr like(const Expr& model, double value) { return converted(model.type(), Expr::real(value)); }

/// A zero that a real function is given is a real one.
Expr as_real(const Expr& value) { return is_float(value.type()) ? value : converted(Type::F32, value); }

Expr quotient(const Expr& a, const Expr& b) {
  if (is_float(a.type())) return fold(Op::Div, {a, b});
  const Expr zero = Expr::integer(0);
  const auto by = [&](const Expr& positive) {
    return select(at_least(a, zero), fold(Op::FloorDiv, {a, positive}), -fold(Op::FloorDiv, {-a, positive}));
  };
  return select(greater(b, zero), by(b), -by(-b));
}

Expr remainder(const Expr& a, const Expr& b) {
  if (is_float(a.type())) return fold(Op::Fmod, {a, b});
  const Expr size = fold(Op::Abs, {b});
  return select(at_least(a, Expr::integer(0)), fold(Op::Mod, {a, size}), -fold(Op::Mod, {-a, size}));
}

Expr power(const Expr& base, const Expr& exponent) {
  if (is_float(exponent.type())) {
    const Values both = with_one_type({base, exponent});
    // These are exact, and compilers make them so.
    const bool is_small = both[1] == like(both[1], 1) || both[1] == like(both[1], 2);
    return is_small ? fold(Op::PowInt, {both[0], converted(Type::I64, both[1])}) : fold(Op::Pow, both);
  }
  if (is_float(base.type()) || exponent.as_int() >= 0) return fold(Op::PowInt, {base, exponent});
  const bool is_unit = base.as_int() == 1 || base.as_int() == -1;
  const Expr of_unit = fold(Op::PowInt, {base, fold(Op::Abs, {exponent})});
  return is_unit ? of_unit
                 : select(equal(fold(Op::Abs, {base}), Expr::integer(1)), of_unit, fold(Op::PowInt, {base, exponent}));
}

/// Halves go away from zero. The largest number below one half never carries a sum over a whole number.
Expr nearest_whole(const Expr& x) {
  const double almost_half = x.type() == Type::F32 ? std::nextafter(0.5F, 0.0F) : std::nextafter(0.5, 0.0);
  return fold(Op::Trunc, {x + fold(Op::CopySign, {like(x, almost_half), x})});
}

Expr with_sign(const Values& x) {
  const Values both = with_one_type(x);
  if (is_float(both[0].type())) return fold(Op::CopySign, both);
  return select(at_least(x[1], Expr::integer(0)), fold(Op::Abs, {x[0]}), -fold(Op::Abs, {x[0]}));
}

Expr chain(Op op, const Values& operands) {
  Expr result = operands.front();
  for (std::size_t i = 1; i < operands.size(); ++i) result = arithmetic(op, {result, operands[i]});
  return result;
}

int kind_in(const std::string& suffix) { return std::atoi(suffix.c_str() + (suffix.front() > '9' ? 1 : 0)); }

Expr to_kind(TypeSpec::Base base, int kind, const Expr& value) {
  if (base == TypeSpec::Base::Logical) return converted(Type::Bool, value);
  const Type type = stored_type({.base = base, .kind = kind});
  return converted(is_float(type) ? type : Type::I64, value);
}

/// On the bits of an integer of this kind.
Expr shifted(const Expr& value, const Expr& left, int kind) {
  const Type narrow = stored_type({.base = TypeSpec::Base::Integer, .kind = kind});
  const Type bits =
      static_cast<Type>(static_cast<int>(narrow) - static_cast<int>(Type::I8) + static_cast<int>(Type::U8));
  const auto by = [&](Op op, const Expr& count) { return fold(op, {converted(bits, value), converted(bits, count)}); };
  return converted(Type::I64,
                   converted(narrow, select(at_least(left, Expr::integer(0)), by(Op::Shl, left), by(Op::Shr, -left))));
}

struct Rule {
  std::size_t arity;
  Formula formula;
};

const std::map<std::string, Rule>& plain_rules() {
  const auto whole = [](Op op) {
    return [op](const Values& x) { return converted(Type::I64, fold(op, {as_real(x[0])})); };
  };
  const auto binary = [](Op op) { return [op](const Values& x) { return arithmetic(op, {x[0], x[1]}); }; };
  const auto on_both = [](Expr (*function)(const Expr&, const Expr&)) {
    return [function](const Values& x) { return function(with_one_type(x)[0], with_one_type(x)[1]); };
  };
  static const std::map<std::string, Rule> rules = {
      {"max", {2, [](const Values& x) { return chain(Op::Max, x); }}},
      {"min", {2, [](const Values& x) { return chain(Op::Min, x); }}},
      {"abs", {1, [](const Values& x) { return fold(Op::Abs, {x[0]}); }}},
      {"sign", {2, with_sign}},
      {"dim", {2, [](const Values& x) { return arithmetic(Op::Max, {Expr::integer(0), arithmetic(Op::Sub, x)}); }}},
      {"mod", {2, on_both(remainder)}},
      {"modulo", {2, binary(Op::Mod)}},
      {"merge",
       {3,
        [](const Values& x) { return select(x[2], with_one_type({x[0], x[1]})[0], with_one_type({x[0], x[1]})[1]); }}},
      {"dprod", {2, [](const Values& x) { return converted(Type::F64, x[0]) * converted(Type::F64, x[1]); }}},
      {"int", {1, [](const Values& x) { return converted(Type::I64, x[0]); }}},
      {"nint", {1, [](const Values& x) { return converted(Type::I64, nearest_whole(as_real(x[0]))); }}},
      {"floor", {1, whole(Op::Floor)}},
      {"ceiling", {1, whole(Op::Ceil)}},
      {"aint", {1, [](const Values& x) { return fold(Op::Trunc, {as_real(x[0])}); }}},
      {"anint", {1, [](const Values& x) { return nearest_whole(as_real(x[0])); }}},
      {"dble", {1, [](const Values& x) { return converted(Type::F64, x[0]); }}},
      {"logical", {1, [](const Values& x) { return x[0]; }}},
      {"isnan", {1, [](const Values& x) { return fold(Op::Ne, {x[0], x[0]}); }}},
      {"iand", {2, binary(Op::BitAnd)}},
      {"ior", {2, binary(Op::BitOr)}},
      {"ieor", {2, binary(Op::BitXor)}},
      {"not", {1, [](const Values& x) { return fold(Op::BitNot, {x[0]}); }}},
      {"btest",
       {2,
        [](const Values& x) { return converted(Type::Bool, fold(Op::BitAnd, {fold(Op::Shr, x), Expr::integer(1)})); }}},
  };
  return rules;
}

/// The rule for a function whose suffixes matter.
std::optional<Rule> kinded_rule(const Intrinsic& intrinsic) {
  using Base = TypeSpec::Base;
  const std::string& name = intrinsic.name;
  if (intrinsic.suffixes.empty()) return std::nullopt;
  const std::string& suffix = name == "convert" ? intrinsic.suffixes.back() : intrinsic.suffixes.front();
  const int kind = kind_in(suffix);
  if (name == "convert" || name == "real") {
    if (suffix.front() == 'c') lower::refuse("a complex number");
    const Base base = suffix.front() == 'i' ? Base::Integer : suffix.front() == 'l' ? Base::Logical : Base::Real;
    return Rule{1, [=](const Values& x) { return to_kind(base, kind, x[0]); }};
  }
  if (name == "ishft" || name == "shiftl" || name == "shiftr")
    return Rule{2, [=](const Values& x) { return shifted(x[0], name == "shiftr" ? -x[1] : x[1], kind); }};
  const std::optional<Op> op = function_named(name);
  if (!op || (*op != Op::Sqrt && !is_math_function(*op))) return std::nullopt;
  return Rule{static_cast<std::size_t>(info(*op).arity), [op](Values x) {
                x[0] = as_real(x[0]);
                return arithmetic(*op, x);
              }};
}

}  // namespace

Intrinsic::Intrinsic(const std::string& resolved) : name(resolved) {
  for (const std::string_view prefix : {"_gfortran_", "__"}) {
    if (name.starts_with(prefix)) name.erase(0, prefix.size());
  }
  for (std::size_t bar = 0; (bar = name.rfind('_')) != std::string::npos; name.erase(bar)) {
    const std::string suffix = name.substr(bar + 1);
    const std::size_t digits = suffix.find_first_of("rilc") == 0 ? 1 : 0;
    if (suffix.empty() || suffix.size() > 3 || suffix.find_first_not_of("0123456789", digits) != std::string::npos)
      break;
    suffixes.insert(suffixes.begin(), suffix);
  }
  // The old names of one type each, which gfortran leaves as they are.
  static const std::map<std::string, std::string> kAliases = {
      {"amax1", "max"}, {"dmax1", "max"},  {"max0", "max"},    {"amin1", "min"},    {"dmin1", "min"},
      {"min0", "min"},  {"ifix", "int"},   {"idint", "int"},   {"floor4", "floor"}, {"floor8", "floor"},
      {"derf", "erf"},  {"derfc", "erfc"}, {"dfloat", "dble"}, {"idnint", "nint"},  {"ieee_is_nan", "isnan"}};
  if (const auto found = kAliases.find(name); found != kAliases.end()) name = found->second;
  if (name == "float" || name == "sngl") name = "real";
  if (suffixes.empty() && (name == "real" || name.starts_with("erf"))) suffixes = {"4"};
}

Values with_one_type(Values values) {
  Type widest = values.empty() ? Type::Bool : values.front().type();
  for (const Expr& value : values) widest = std::max(widest, value.type());
  for (Expr& value : values) value = converted(widest, value);
  return values;
}

Expr arithmetic(Op op, Values operands) {
  if (operands.size() != static_cast<std::size_t>(info(op).arity)) lower::refuse("this number of operands");
  return lower::within_limits({fold(op, with_one_type(std::move(operands)))}).expr;
}

Expr operate(const std::string& name, const Values& operands) {
  static const std::map<std::string, Op> kOperators = {
      {"+", Op::Add},  {"-", Op::Sub},   {"*", Op::Mul}, {"U-", Op::Neg},  {"NOT", Op::Not},
      {"EQV", Op::Eq}, {"NEQV", Op::Ne}, {"==", Op::Eq}, {"/=", Op::Ne},   {"<", Op::Lt},
      {"<=", Op::Le},  {">", Op::Gt},    {">=", Op::Ge}, {"AND", Op::And}, {"OR", Op::Or}};
  if (const auto found = kOperators.find(name); found != kOperators.end()) return arithmetic(found->second, operands);
  if (operands.size() == 1 && (name == "parens" || name == "U+")) return operands[0];
  if (operands.size() != 2 || (name != "/" && name != "**")) lower::refuse("the operator '" + name + "'");
  const Values both = with_one_type(operands);
  return lower::within_limits({name == "/" ? quotient(both[0], both[1]) : power(operands[0], operands[1])}).expr;
}

Datum conformed(const Datum& datum, const Axes& axes) {
  if (!datum.is_list || axes.size() < 2) return datum;
  return remapped(datum, axes, [axes](const Indices& indices) { return Indices{flat_index(axes, indices)}; });
}

Datum elementwise(Builder& builder, std::vector<Datum> operands, const Formula& function) {
  std::erase_if(operands, [](const Datum& operand) { return !operand; });
  Datum result;
  for (Datum& operand : operands) {
    if (operand.rank() == 0) operand = Datum::of(builder.read(operand));
    if (operand.rank() <= result.rank() && (!result.is_list || operand.is_list || operand.rank() == 0)) continue;
    result.axes = operand.axes;
    result.is_list = operand.is_list;
  }
  for (Axis& axis : result.axes) axis.lower = Expr::integer(1);
  for (Datum& operand : operands) {
    operand = conformed(operand, result.axes);
    builder.note_conforming(operand.axes, result.axes);
  }
  result.at = [&builder, operands = std::move(operands), function](const Indices& indices) {
    Values values;
    values.reserve(operands.size());
    for (const Datum& operand : operands)
      values.push_back(builder.read(operand, operand.rank() == 0 ? Indices{} : indices));
    return function(values);
  };
  return result.rank() == 0 ? Datum::of(result.at({})) : result;
}

std::optional<Datum> call_elemental(Builder& builder, const Intrinsic& intrinsic, const std::vector<Datum>& arguments) {
  const auto plain = plain_rules().find(intrinsic.name);
  const std::optional<Rule> rule = plain != plain_rules().end() ? plain->second : kinded_rule(intrinsic);
  if (!rule) return std::nullopt;
  // `max` may be given optional arguments that are absent.
  for (std::size_t i = 2; i < arguments.size() && intrinsic.name != "merge"; ++i) {
    if (arguments[i].present && !arguments[i].present.is_true())
      lower::refuse("an optional argument to '" + intrinsic.name + "'");
  }
  // Zeros do not show that they are real, but the suffix of a function with its arguments' type does.
  const bool keeps_type =
      std::ranges::count(std::array<std::string_view, 6>{"merge", "max", "min", "abs", "sign", "dim"}, intrinsic.name) >
      0;
  const std::string suffix = keeps_type && !intrinsic.suffixes.empty() ? intrinsic.suffixes.front() : "";
  return elementwise(builder, arguments, [rule, suffix](Values values) {
    if (suffix.starts_with('r') && !values.empty() && is_integer(values[0].type()))
      values[0] = to_kind(TypeSpec::Base::Real, kind_in(suffix), values[0]);
    if (values.size() < rule->arity) lower::refuse("a call with too few arguments");
    return lower::within_limits({rule->formula(values)}).expr;
  });
}

}  // namespace sdfuse::core::fortran
