#include "io/text/expr_parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <limits>

namespace sdfuse::core {
namespace {

// Python's, loosest first.
enum Binding : std::uint8_t {
  kSelect,
  kOr,
  kAnd,
  kNot,
  kCompare,
  kBitOr,
  kBitXor,
  kBitAnd,
  kShift,
  kSum,
  kProduct,
  kUnary,
  kPower
};

struct Infix {
  Op op;
  Binding binding;
};

constexpr auto kInfixes = std::to_array<Infix>({
    {Op::Add, kSum},       {Op::Sub, kSum},       {Op::Mul, kProduct},   {Op::Div, kProduct}, {Op::FloorDiv, kProduct},
    {Op::Mod, kProduct},   {Op::PowInt, kPower},  {Op::Eq, kCompare},    {Op::Ne, kCompare},  {Op::Lt, kCompare},
    {Op::Le, kCompare},    {Op::Gt, kCompare},    {Op::Ge, kCompare},    {Op::And, kAnd},     {Op::Or, kOr},
    {Op::BitOr, kBitOr},   {Op::BitXor, kBitXor}, {Op::BitAnd, kBitAnd}, {Op::Shl, kShift},   {Op::Shr, kShift},
    {Op::Select, kSelect},
});

const Infix* infix_of(const Token& token) {
  const auto* found = std::ranges::find_if(kInfixes, [&](Infix infix) { return token.is(info(infix.op).spelling); });
  return found == kInfixes.end() ? nullptr : found;
}

bool is_number(const Token& token) { return token.kind == Token::Kind::Number || token.is("inf") || token.is("nan"); }

template <typename Number, typename... Format>
Number read_number(std::string_view digits, const std::string& whole, Format... format) {
  Number number{};
  const auto [end, status] = std::from_chars(digits.data(), digits.data() + digits.size(), number, format...);
  if (status == std::errc::result_out_of_range) throw Error(fmt::format("the number {} is out of range", whole));
  if (status != std::errc() || end != digits.data() + digits.size()) {
    throw Error(fmt::format("'{}' is not a number", whole));
  }
  return number;
}

Value number_value(const std::string& text, bool negative) {
  std::string digits = text;
  std::erase(digits, '_');
  const bool is_hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
  if (!is_hexadecimal && digits.find_first_not_of("0123456789") != std::string::npos) {
    const auto real = read_number<double>(digits, text);
    return Value::real(negative ? -real : real);
  }
  const auto magnitude =
      read_number<std::uint64_t>(digits.substr(is_hexadecimal ? 2 : 0), text, is_hexadecimal ? 16 : 10);
  constexpr std::uint64_t kLargest = std::numeric_limits<std::int64_t>::max();
  if (negative && magnitude > kLargest + 1) throw Error(fmt::format("the number -{} is out of range", text));
  return Value::integer(static_cast<std::int64_t>(negative ? 0 - magnitude : magnitude),
                        !negative && magnitude > kLargest ? Type::U64 : Type::I64);
}

// Each function leaves the depth of what it returns in `depth_`.
class Parser {
 public:
  Parser(Lexer& lexer, const NameResolver& names) : lexer_(lexer), names_(names) {}

  Operand parse(int loosest) {
    // An operation in parentheses counts twice, and so does a list, which takes as much stack.
    if (++nesting_ > 2 * (kMaxExprDepth + 1)) fail_too_deep(lexer_.peek());
    Operand left = prefixed(loosest);
    for (const Infix* infix = infix_of(lexer_.peek()); infix != nullptr && infix->binding >= loosest;
         infix = infix_of(lexer_.peek())) {
      left = infix->binding == kCompare ? comparison(left) : binary(*infix, left);
    }
    --nesting_;
    return left;
  }

 private:
  [[noreturn]] void fail_too_deep(const Token& token) const {
    lexer_.fail(token, fmt::format("this expression is more than {} operations deep", kMaxExprDepth));
  }

  // Gives the token's place to an error of `make`.
  template <typename Make>
  Operand build(const Token& token, int depth, const Make& make) {
    Operand result;
    try {
      result = make();
    } catch (const Error& error) {
      lexer_.fail(token, error.what());
    }
    depth_ = result.expr.is(Op::Constant) ? 1 : depth;
    if (depth_ > kMaxExprDepth) fail_too_deep(token);
    // The count covers operands that still wait for their operation. A constant such as `f32(1)` takes two steps.
    if (result.expr.size() > kMaxExprSize || ++steps_ > 2 * kMaxExprSize) {
      lexer_.fail(token, fmt::format("this expression has more than {} operations", kMaxExprSize));
    }
    return result;
  }

  Operand binary(Infix infix, const Operand& left) {
    const Token token = lexer_.next();
    int depth = depth_;
    std::vector<Operand> operands = {left, parse(infix.binding == kPower ? kUnary : infix.binding + 1)};
    if (infix.op == Op::Select) {
      depth = std::max(depth, depth_);
      lexer_.expect("else");
      std::swap(operands[0], operands[1]);
      operands.push_back(parse(kSelect));
    }
    return build(token, std::max(depth, depth_) + 1, [&] { return names_.apply(infix.op, std::move(operands)); });
  }

  // `a < b < c` is `a < b and b < c`.
  Operand comparison(Operand left) {
    Operand all;
    for (const Infix* infix = infix_of(lexer_.peek()); infix != nullptr && infix->binding == kCompare;
         infix = infix_of(lexer_.peek())) {
      const Token token = lexer_.next();
      const int depth = depth_;
      Operand right = parse(kCompare + 1);
      all = build(token, std::max(depth, depth_) + 1, [&] {
        const Operand link = names_.apply(infix->op, {left, right});
        return all.expr ? names_.apply(Op::And, {all, link}) : link;
      });
      left = std::move(right);
    }
    return all;
  }

  Operand prefixed(int loosest) {
    const Token& first = lexer_.peek();
    const bool is_not = first.is("not") && loosest <= kNot;
    if (!is_not && !first.is("-") && !first.is("+") && !first.is("~")) return atom();
    const Token token = lexer_.next();
    if (token.is("-") && is_number(lexer_.peek()) && !lexer_.peek(1).is("**")) return number(true);
    Operand operand = parse(is_not ? kNot : kUnary);
    if (token.is("+")) return operand;
    const Op arithmetic = token.is("-") ? Op::Neg : Op::BitNot;
    return build(token, depth_ + 1, [&] { return names_.apply(is_not ? Op::Not : arithmetic, {operand}); });
  }

  Operand number(bool negative) {
    const Token token = lexer_.next();
    return build(token, 1, [&] { return Operand{Expr::constant(number_value(token.text, negative)), true}; });
  }

  Operand atom() {
    if (lexer_.accept("(")) {
      Operand inner = parse(kSelect);
      lexer_.expect(")");
      return inner;
    }
    const Token& token = lexer_.peek();
    if (is_number(token)) return number(false);
    if (token.is_name()) return named();
    if (!token.is("True") && !token.is("False")) lexer_.fail_expecting("a value");
    const Token word = lexer_.next();
    return build(word, 1, [&] { return Operand{Expr::boolean(word.is("True"))}; });
  }

  Operand named() {
    Token name = lexer_.next();
    while (lexer_.peek().is(".") && lexer_.peek(1).kind == Token::Kind::Word) {
      lexer_.next();
      name.text += "." + lexer_.next().text;
    }
    const bool is_call = lexer_.accept("(");
    std::vector<Operand> operands;
    depth_ = 0;
    if (is_call || lexer_.accept("[")) operands = list(is_call ? ")" : "]");
    // `min(a, b, c)` is a chain.
    const int chain = is_call ? std::max(static_cast<int>(operands.size()) - 1, 1) : 1;
    return build(name, depth_ + chain,
                 [&] { return is_call ? call(name.text, operands) : value(name.text, operands); });
  }

  std::vector<Operand> list(std::string_view close) {
    std::vector<Operand> items;
    int depth = 0;
    ++nesting_;
    while (!lexer_.accept(close)) {
      if (std::ssize(items) == kMaxExprDepth) fail_too_deep(lexer_.peek());
      items.push_back(parse(kSelect));
      depth = std::max(depth, depth_);
      if (!lexer_.accept(",") && !lexer_.peek().is(close)) lexer_.fail_expecting(fmt::format("',' or '{}'", close));
    }
    --nesting_;
    depth_ = depth;
    return items;
  }

  Operand call(const std::string& function, const std::vector<Operand>& arguments) const {
    std::optional<Operand> result = names_.call ? names_.call(function, arguments) : std::nullopt;
    if (!result) result = call_builtin(function, arguments);
    if (!result) throw Error(fmt::format("unknown function '{}'", function));
    return *result;
  }

  Operand value(const std::string& name, const std::vector<Operand>& operands) const {
    std::vector<Expr> subscripts(operands.size());
    std::ranges::transform(operands, subscripts.begin(), names_.subscript);
    const std::optional<Operand> result = names_.value(name, subscripts);
    if (!result) throw Error(fmt::format("unknown name '{}'", name));
    return *result;
  }

  Lexer& lexer_;
  const NameResolver& names_;
  int nesting_ = 0;
  int depth_ = 0;
  int steps_ = 0;
};

Operand cast(Type type, const std::vector<Operand>& arguments) {
  if (arguments.size() != 1) throw Error(fmt::format("'{}' takes 1 operand, not {}", name_of(type), arguments.size()));
  // `f32(0.1)` is how a constant is written. These three types have literals of their own, so theirs stay casts.
  const Operand& operand = arguments.front();
  const bool has_literals = type == Type::Bool || type == Type::I64 || type == Type::F64;
  if (!has_literals && operand.weak && operand.expr.is(Op::Constant)) return {coerced(type, operand)};
  return {Expr::cast(type, operand.expr)};
}

}  // namespace

std::optional<Operand> call_builtin(std::string_view function, const std::vector<Operand>& arguments) {
  if (const std::optional<Type> type = type_named(function)) return cast(*type, arguments);
  const std::optional<Op> op = function_named(function);
  if (!op) return std::nullopt;
  if ((op != Op::Min && op != Op::Max) || arguments.size() <= 2) return promoted(*op, arguments);
  Operand result = arguments.front();
  for (std::size_t i = 1; i < arguments.size(); ++i) result = promoted(*op, {result, arguments[i]});
  return result;
}

Operand parse_operand(Lexer& lexer, const NameResolver& names) { return Parser(lexer, names).parse(kSelect); }

Operand parse_operand(std::string_view text, const NameResolver& names) {
  try {
    Lexer lexer(text);
    const auto skip_newlines = [&] {
      while (lexer.peek().kind == Token::Kind::Newline) lexer.next();
    };
    skip_newlines();
    Operand result = parse_operand(lexer, names);
    skip_newlines();
    if (lexer.peek().kind != Token::Kind::End) lexer.fail_expecting("an operator");
    return result;
  } catch (const Error& error) {
    constexpr std::size_t kShown = 120;
    throw Error(fmt::format("{} in \"{}{}\"", error.what(), text.substr(0, kShown), text.size() > kShown ? "..." : ""));
  }
}

Expr parse_expr(std::string_view text, const NameResolver& names) { return parse_operand(text, names).expr; }

}  // namespace sdfuse::core
