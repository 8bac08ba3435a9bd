#include "graph/print.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace sdfuse::core {
namespace {

// Python's, loosest first.
enum class Binding : std::uint8_t {
  Select,
  Or,
  And,
  Not,
  Compare,
  BitOr,
  BitXor,
  BitAnd,
  Shift,
  Sum,
  Product,
  Unary,
  Power,
  Atom
};

Binding tighter(Binding binding) { return static_cast<Binding>(static_cast<int>(binding) + 1); }

Binding binding_of(Op op) {
  switch (op) {
    case Op::Select: return Binding::Select;
    case Op::Or: return Binding::Or;
    case Op::And: return Binding::And;
    case Op::Not: return Binding::Not;
    case Op::BitOr: return Binding::BitOr;
    case Op::BitXor: return Binding::BitXor;
    case Op::BitAnd: return Binding::BitAnd;
    case Op::Shl:
    case Op::Shr: return Binding::Shift;
    case Op::Add:
    case Op::Sub: return Binding::Sum;
    case Op::Mul:
    case Op::Div:
    case Op::FloorDiv:
    case Op::Mod: return Binding::Product;
    case Op::Neg:
    case Op::BitNot: return Binding::Unary;
    case Op::PowInt: return Binding::Power;
    default: return is_comparison(op) ? Binding::Compare : Binding::Atom;
  }
}

std::string literal(Value value) {
  if (value.type() == Type::Bool) return value.as_bool() ? "True" : "False";
  if (is_signed(value.type())) return std::to_string(value.as_int());
  if (is_unsigned(value.type())) return std::to_string(value.bits());
  const double real = value.as_real();
  std::string text = fmt::format("{}", real);
  if (value.type() == Type::F32) {
    // A literal is read as f64 first, and for a few floats the second rounding goes astray.
    const std::string shorter = fmt::format("{}", static_cast<float>(real));
    double read = 0;
    std::from_chars(shorter.data(), shorter.data() + shorter.size(), read);
    if (Value::real(read, Type::F32) == value) text = shorter;
  }
  return std::isfinite(real) && text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

class Printer {
 public:
  std::string text;

  void print(const Expr& expr, Binding context, bool type_is_implied = false) {
    if (expr.is(Op::Constant)) return constant(expr.value(), context, type_is_implied);
    const Binding binding = binding_of(expr.op());
    if (binding == Binding::Atom) return atom(expr);
    if (binding < context) text += '(';
    operation(expr, binding);
    if (binding < context) text += ')';
  }

 private:
  void constant(Value value, Binding context, bool type_is_implied) {
    const Type type = value.type();
    const std::string digits = literal(value);
    if (!type_is_implied && type != Type::Bool && type != Type::I64 && type != Type::F64) {
      text += fmt::format("{}({})", name_of(type), digits);
    } else {
      text += digits.front() == '-' && context > Binding::Unary ? "(" + digits + ")" : digits;
    }
  }

  void list(const Expr& expr, char open, char close) {
    text += open;
    for (const Expr& operand : expr.operands()) {
      if (&operand != expr.operands().data()) text += ", ";
      print(operand, Binding::Select);
    }
    text += close;
  }

  void atom(const Expr& expr) {
    if (expr.is(Op::Variable) || expr.is(Op::Load)) {
      text += quote_name(expr.name());
      if (!expr.operands().empty()) list(expr, '[', ']');
    } else {
      text += expr.is(Op::Cast) ? name_of(expr.type()) : info(expr.op()).spelling;
      list(expr, '(', ')');
    }
  }

  void operation(const Expr& expr, Binding binding) {
    const std::string_view spelling = info(expr.op()).spelling;
    const Expr& a = expr.operand(0);
    if (expr.operands().size() == 1) {
      text += expr.is(Op::Not) ? "not " : spelling;
      return print(a, binding);
    }
    const Expr& b = expr.operand(1);
    if (expr.is(Op::Select)) {
      print(b, Binding::Or);
      text += " if ";
      print(a, Binding::Or);
      text += " else ";
      return print(expr.operand(2), Binding::Select);
    }
    const bool is_power = expr.is(Op::PowInt);
    print(a, is_power || binding == Binding::Compare ? tighter(binding) : binding, !is_power && !b.is(Op::Constant));
    text += fmt::format(" {} ", spelling);
    print(b, is_power ? Binding::Unary : tighter(binding), !a.is(Op::Constant));
  }
};

bool is_word_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

}  // namespace

std::string to_string(const Expr& expr) {
  Printer printer;
  printer.print(expr, Binding::Select);
  return std::move(printer.text);
}

bool is_keyword(std::string_view word) {
  // Other words of the text form, such as `map` or `out`, are recognised by what follows them.
  static constexpr auto kKeywords = std::to_array<std::string_view>(
      {"and", "or", "not", "if", "else", "for", "while", "break", "in", "True", "False", "inf", "nan"});
  return std::ranges::find(kKeywords, word) != kKeywords.end();
}

std::string quote_name(std::string_view name) {
  const bool is_identifier =
      !name.empty() && std::ranges::all_of(name, is_word_letter) && (name.front() < '0' || name.front() > '9');
  return is_identifier && !is_keyword(name) ? std::string(name) : in_backticks(name);
}

std::string in_backticks(std::string_view bytes) {
  std::string text = "`";
  for (const char c : bytes) {
    const auto code = static_cast<unsigned char>(c);
    if (code < 0x20 || code == 0x7f) {
      text += fmt::format("\\x{:02x}", code);
    } else {
      if (c == '`' || c == '\\') text += '\\';
      text += c;
    }
  }
  return text + "`";
}

}  // namespace sdfuse::core
