#include "io/dace/export/spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "analysis/bounds/signs.h"
#include "graph/linear.h"
#include "graph/traverse.h"
#include "io/dace/export/reserved_words.h"
#include "io/dace/format/sdfg.h"

namespace sdfuse::core::dace {
namespace {

enum class Naming : std::uint8_t { Argument, OtherData, Variable };

bool is_usable(const std::string& name, Naming naming) {
  const auto is_in = [&](std::string_view words) { return words.find(" " + name + " ") != std::string_view::npos; };
  if (name != as_identifier(name) || is_in(kReservedWords) || function_named(name)) return false;
  if (naming == Naming::Variable && is_in(kSympyWords)) return false;
  // DaCe returns what is called `__return...` to the caller.
  if (name.starts_with("__return")) return naming == Naming::Argument;
  return !name.starts_with("__dace") && !name.starts_with("__DACE") && !name.starts_with("__state");
}

std::string real_literal(Value value) {
  const double real = value.as_real();
  // C++ reads the digits as a double first, which for a few floats lands on a neighbour.
  std::string text = fmt::format("{}", static_cast<float>(real));
  double read_back = 0;
  std::from_chars(text.data(), text.data() + text.size(), read_back);
  if (value.type() == Type::F64 || Value::real(read_back, Type::F32) != value) text = fmt::format("{}", real);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

/// A piece of a tasklet. Python and C++ rank operators differently, so every operation is put in parentheses.
struct Code {
  std::string text;
  bool is_operation = false;
  bool is_int = false;  ///< An I64 that C++ holds as an `int`: a small literal, or the index of a map.

  std::string operand() const { return is_operation ? "(" + text + ")" : text; }
};

Code cast(Type type, const Code& code) { return {fmt::format("dace.{}({})", dace_name(type), code.text)}; }

Code literal(Value value) {
  const Type type = value.type();
  if (type == Type::Bool) return {value.as_bool() ? "True" : "False"};
  const std::string digits = is_float(type) ? real_literal(value) : std::to_string(value.as_int());
  const Code bare{digits, digits.starts_with('-'), type == Type::I64};
  if (is_float(type)) return type == Type::F64 && std::isfinite(value.as_real()) ? bare : cast(type, bare);
  if (value.as_int() == std::numeric_limits<std::int64_t>::min()) {
    return cast(type, {std::to_string(value.as_int() + 1) + " - 1"});
  }
  const bool fits_int = std::abs(value.as_int()) <= std::numeric_limits<std::int32_t>::max();
  return fits_int && type != Type::U32 && type != Type::U64 ? bare : cast(type, bare);
}

std::string call(std::string_view function, const std::vector<Code>& arguments) {
  return fmt::format("{}({}{})", function, arguments[0].text, arguments.size() > 1 ? ", " + arguments[1].text : "");
}

/// What C++ computes for the operation, possibly in a wider type.
Code in_cpp(const Expr& expr, std::vector<Code> operands) {
  const std::string_view spelling = info(expr.op()).spelling;
  const Type type = expr.type();
  if (is_signed(type) && (expr.is(Op::FloorDiv) || expr.is(Op::Mod))) {
    // These templates need one type, and none narrower than int.
    for (Code& operand : operands) operand = cast(type == Type::I64 ? type : Type::I32, operand);
    return {call(expr.is(Op::Mod) ? "py_mod" : "py_floor", operands)};
  }
  if (expr.is(Op::Abs) && is_unsigned(type)) return operands[0];
  if (expr.is(Op::Round)) return {call("rint", operands)};
  if (function_named(spelling)) return {call(spelling, operands)};
  if (operands.size() == 1) return {(expr.is(Op::Not) ? "not " : std::string(spelling)) + operands[0].operand(), true};
  return {fmt::format("{} {} {}", operands[0].operand(), spelling, operands[1].operand()), true};
}

Code operation(const Expr& expr, std::vector<Code> operands) {
  const Type type = expr.type();
  if (expr.is(Op::Cast))
    return type == Type::Bool ? Code{operands[0].operand() + " != 0", true} : cast(type, operands[0]);
  if (expr.is(Op::Select)) {
    return {fmt::format("{} if {} else {}", operands[1].operand(), operands[0].operand(), operands[2].operand()), true,
            operands[1].is_int && operands[2].is_int};
  }
  const bool first_decides = expr.is(Op::Shl) || expr.is(Op::Shr) || expr.is(Op::PowInt);
  if (type == Type::I64 && operands[0].is_int && (first_decides || operands.back().is_int)) {
    operands[0] = cast(type, operands[0]);
  }
  // C++ promotes small integers to int, and C's math functions take a float to double.
  const bool widens =
      is_integer(type) ? size_of(type) < size_of(Type::I32) : type == Type::F32 && expr.op() >= Op::Sqrt;
  const Code result = in_cpp(expr, std::move(operands));
  return widens ? cast(type, result) : result;
}

}  // namespace

std::string as_identifier(const std::string& name) {
  constexpr std::string_view kLetters = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  std::string result = name;
  std::ranges::replace_if(result, [&](char letter) { return kLetters.find(letter) == std::string_view::npos; }, '_');
  return result.front() <= '9' ? "_" + result : result;
}

Spelling::Spelling(const Program& program, Level level) : symbols_(program.symbols.begin(), program.symbols.end()) {
  std::vector<std::pair<std::string, Naming>> declared;
  declared.reserve(program.symbols.size() + program.arguments.size());
  for (const std::string& symbol : program.symbols) declared.emplace_back(symbol, Naming::Variable);
  for (const ContainerPtr& argument : program.arguments)
    declared.emplace_back(argument->name, level == Level::Outermost ? Naming::Argument : Naming::OtherData);
  for_each_local(program.body,
                 [&](const ContainerPtr& local) { declared.emplace_back(local->name, Naming::OtherData); });
  for_each_node(program.body, [&](const Node& node) {
    if (const auto* loop = node.as<Loop>()) declared.emplace_back(loop->index, Naming::Variable);
  });
  for (const auto& [original, naming] : declared) {
    if (is_usable(original, naming)) names_[original] = *taken_.insert(original).first;
  }
  for (const auto& [original, naming] : declared) {
    if (names_.contains(original)) continue;
    std::string name = as_identifier(original);
    if (name.starts_with("__")) name = "v" + name;
    while (!is_usable(name, naming) || !taken_.insert(name).second) name += '_';
    names_[original] = name;
  }
}

std::string Spelling::connector(const std::string& wanted, std::set<std::string>& siblings) const {
  std::string name = wanted;
  for (int number = 2; taken_.contains(name) || !siblings.insert(name).second; ++number) {
    name = fmt::format("{}_{}", wanted, number);
  }
  return name;
}

std::string Spelling::code(const Expr& expr, const std::function<std::string(const Expr&)>& memlet) const {
  const std::function<Code(const Expr&)> write = [&](const Expr& part) -> Code {
    if (part.is(Op::Constant)) return literal(part.value());
    if (part.is(Op::Variable)) return {name(part.name()), false, !symbols_.contains(part.name())};
    if (part.is(Op::Load)) return {memlet(part)};
    std::vector<Code> operands;
    for (const Expr& operand : part.operands()) operands.push_back(write(operand));
    return operation(part, std::move(operands));
  };
  return write(expr).text;
}

/// `int_floor` and `Mod` round down in SymPy but truncate in the generated C++, so they get no negative dividend.
std::string Spelling::division(const Expr& expr, const Signs& signs) const {
  const Expr& dividend = expr.operand(0);
  const std::string a = symbolic(dividend, signs);
  const std::string b = symbolic(expr.operand(1), signs);
  std::string quotient =
      signs.is_nonnegative(dividend)
          ? fmt::format("int_floor({}, {})", a, b)
          : fmt::format("(int_floor(Max(0, {0}), {1}) - int_floor(Max(0, -({0})) + {1} - 1, {1}))", a, b);
  if (expr.is(Op::FloorDiv)) return quotient;
  // SymPy drops multiples of the divisor, and makes Mod(j - 1, N) of Mod(j + N - 1, N).
  const LinearForm form = LinearForm::of(dividend);
  const auto adds = [&](const LinearForm::Term& term) {
    return term.coefficient > 0 && signs.is_nonnegative(term.atom);
  };
  if (form.constant >= 0 && std::ranges::all_of(form.terms, adds)) return fmt::format("Mod({}, {})", a, b);
  return fmt::format("({} - ({}) * {})", a, b, quotient);
}

std::string Spelling::symbolic(const Expr& expr, const Signs& signs) const {
  const auto operand = [&](std::size_t position) {
    const Expr& part = expr.operand(position);
    const bool is_sum = part.is(Op::Add) || part.is(Op::Sub);
    const bool binds_looser = part.type() == Type::Bool ? !part.is(Op::Load)
                                                        : is_sum && expr.type() != Type::Bool &&
                                                              (position > 0 || expr.is(Op::Mul) || expr.is(Op::Neg));
    return binds_looser ? "(" + symbolic(part, signs) + ")" : symbolic(part, signs);
  };
  switch (expr.op()) {
    case Op::Constant: return std::to_string(expr.value().as_int());
    case Op::Variable:
    case Op::Load: return name(expr.name());
    case Op::FloorDiv:
    case Op::Mod: return division(expr, signs);
    case Op::Min: return fmt::format("Min({}, {})", operand(0), operand(1));
    case Op::Max: return fmt::format("Max({}, {})", operand(0), operand(1));
    case Op::Abs: return fmt::format("Abs({})", operand(0));
    case Op::Neg: return "-" + operand(0);
    case Op::Not: return "not " + operand(0);
    default: return fmt::format("{} {} {}", operand(0), info(expr.op()).spelling, operand(1));
  }
}

}  // namespace sdfuse::core::dace
