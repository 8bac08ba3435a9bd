#include "io/text/expr_parser.h"

#include "graph/print.h"
#include "runtime/random.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

// `i` and `j` are indices, `a` is an array, and `v_TYPE` is a scalar of that type.
std::optional<Operand> look_up(const std::string& name, const std::vector<Expr>& subscripts) {
  if (name == "i" || name == "j") return Operand{Expr::variable(name)};
  if (name == "a") return Operand{Expr::load(make_transient(name, Type::F64, {Expr::integer(9)}), subscripts)};
  const std::optional<Type> type = name.starts_with("v_") ? type_named(name.substr(2)) : std::nullopt;
  return type ? std::optional(Operand{Expr::load(make_transient(name, *type))}) : std::nullopt;
}

Expr read(std::string_view text) { return parse_expr(text, {look_up}); }
std::string reprinted(std::string_view text) { return to_string(read(text)); }

TEST(ExprParser, PrintsBackWhatItReads) {
  for (const char* text : {"i + j * 2",
                           "(i + j) * 2",
                           "i - (j - 1)",
                           "i + 0",
                           "-i ** 2",
                           "(-2) ** i",
                           "-2 ** i",
                           "2 ** i ** j",
                           "a[i] ** -2",
                           "i // 2 % 3",
                           "i << 1 | j & 3 ^ ~i",
                           "not i < j and (i == 1 or j != 2)",
                           "(i < j) == True",
                           "v_f32 * 0.1",
                           "f32(0.1) + f32(2.0)",
                           "1.0 if i < j else 2.0 if i > j else -inf",
                           "min(v_u8, u8(3))",
                           "f64(i) / 3.0",
                           "nan",
                           "u64(18446744073709551615)",
                           "-9223372036854775808",
                           "1e-300",
                           "-0.0",
                           "a[i64(v_i32)]",
                           "f64(1)"}) {
    EXPECT_EQ(reprinted(text), text);
  }
}

TEST(ExprParser, PromotesAsNumPyDoes) {
  EXPECT_EQ(reprinted("v_f32 + v_f64"), "f64(v_f32) + v_f64");
  EXPECT_EQ(reprinted("v_f32 * v_i16"), "v_f32 * f32(v_i16)");
  EXPECT_EQ(reprinted("v_f32 * i"), "f64(v_f32) * f64(i)");
  EXPECT_EQ(reprinted("v_u8 + v_i8"), "i16(v_u8) + i16(v_i8)");
  EXPECT_EQ(reprinted("v_bool + v_bool"), "i64(v_bool) + i64(v_bool)");
  EXPECT_EQ(reprinted("i / j"), "f64(i) / f64(j)");
  EXPECT_EQ(reprinted("sqrt(i)"), "sqrt(f64(i))");
  EXPECT_EQ(reprinted("floor(i)"), "i");
}

TEST(ExprParser, LiteralsAreWeak) {
  EXPECT_EQ(reprinted("2 * v_f32"), "2.0 * v_f32");
  EXPECT_EQ(reprinted("v_f32 * (1 / 3)"), "v_f32 * f32(1.0 / 3.0)");
  EXPECT_EQ(reprinted("max(v_f32, 0)"), "max(v_f32, f32(0.0))");
  EXPECT_EQ(reprinted("v_i32 * 0.5"), "f64(v_i32) * 0.5");
  EXPECT_EQ(read("v_u8 + 255").type(), Type::U8);
  EXPECT_EQ(reprinted("v_u8 < 256"), "i64(v_u8) < 256");
  EXPECT_EQ(reprinted("v_u8 > -1"), "i64(v_u8) > -1");
}

TEST(ExprParser, FollowsPython) {
  EXPECT_EQ(reprinted("0 <= i < j"), "0 <= i and i < j");
  EXPECT_EQ(reprinted("1 if v_f64 else 2"), "1 if bool(v_f64) else 2");
  EXPECT_EQ(reprinted("not i or v_bool"), "not bool(i) or v_bool");
  EXPECT_EQ(reprinted("v_f32 ** v_i32"), "v_f32 ** i64(v_i32)");
  EXPECT_EQ(reprinted("v_f32 ** 0.5"), "pow(v_f32, f32(0.5))");
  EXPECT_EQ(reprinted("max(i, j, +1_000, 0xff,)"), "max(max(max(i, j), 1000), 255)");
  EXPECT_EQ(reprinted("(.5 +\n 1.)"), "0.5 + 1.0");
}

TEST(ExprParser, LetsTheCallerDefineFunctions) {
  const NameResolver names{look_up, [](const std::string& function, const std::vector<Operand>& arguments) {
                             return function == "math.exp" ? call_builtin("exp", arguments) : std::nullopt;
                           }};
  EXPECT_EQ(to_string(parse_expr("math.exp(abs(v_f64))", names)), "exp(abs(v_f64))");
}

TEST(ExprParser, NamesTheCauseOfAnError) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"i +", "expected a value, found the end of the text in \"i +\""},
           {"i j", "expected an operator, found 'j'"},
           {"(i", "expected ')'"},
           {"k", "unknown name 'k'"},
           {"frob(i)", "unknown function 'frob'"},
           {"exp(i, j)", "'exp' takes 1 operands, not 2"},
           {"min()", "'min' takes 2 operands, not 0"},
           {"a[0.5]", "'0.5' is f64, where an integer is needed"},
           {"a[i, j]", "'a' has 1 dimensions but is given 2 subscripts"},
           {"v_f64 & 1", "'&' is not defined for f64"},
           {"1x", "'1x' is not a number"},
           {"99999999999999999999", "out of range"},
           {"i $ j", "unexpected character '$'"},
           {"`i", "no closing backtick"}}) {
    EXPECT_THAT([&text = text] { read(text); }, FailsWith(cause));
  }
}

TEST(ExprParser, RefusesWhatWouldOverflowTheStack) {
  const auto repeated = [](const std::string& part, int count) {
    std::string text;
    for (int i = 0; i < count; ++i) text += part;
    return text;
  };
  EXPECT_EQ(read(repeated("i + ", 900) + "i").size(), 1801);
  for (const char* part : {"(", "-", "not ", "i + ", "i ** ", "i < ", "abs(", "i if j else "}) {
    EXPECT_THAT([&] { read(repeated(part, 100000) + "i"); }, FailsWith("more than 1000 operations deep")) << part;
  }
  EXPECT_THAT([&] { read("min(" + repeated("i, ", 100000) + ")"); }, FailsWith("more than 1000 operations deep"));
}

Expr random_expr(Random& random, Type type, int depth) {
  const auto any_type = [&] { return static_cast<Type>(random.below(static_cast<int>(Type::F64) + 1)); };
  if (depth == 0) {
    if (random.below(2) == 0) return read("v_" + std::string(name_of(type)));
    const auto bits = static_cast<std::int64_t>(random.next());
    return Expr::constant(is_float(type) ? Value::real(random.fraction() - 0.5, type) : Value::integer(bits, type));
  }
  while (true) {
    const auto op = static_cast<Op>(static_cast<int>(Op::Cast) + random.below(static_cast<int>(Op::Cbrt)));
    const Type operand_type = is_comparison(op) || op == Op::Cast ? any_type() : type;
    std::vector<Expr> operands;
    for (int i = 0; i < info(op).arity; ++i) {
      const Type special = op == Op::Select ? Type::Bool : Type::I64;
      const bool is_special = (op == Op::Select && i == 0) || (op == Op::PowInt && i == 1);
      operands.push_back(
          random_expr(random, is_special ? special : operand_type, static_cast<int>(random.below(depth))));
    }
    // The text form cannot tell these from a constant.
    if ((op == Op::Cast || op == Op::Neg) && operands[0].is(Op::Constant)) continue;
    try {
      Expr expr = op == Op::Cast ? Expr::cast(type, operands[0]) : Expr::make(op, operands);
      if (expr.type() == type) return expr;
    } catch (const Error&) {
      continue;  // The operation is not defined for this type.
    }
  }
}

TEST(ExprParser, InvertsThePrinterOnRandomExpressions) {
  Random random(1);
  for (int i = 0; i < 1100; ++i) {
    const Expr expr = random_expr(random, static_cast<Type>(i % 11), 3);
    ASSERT_EQ(read(to_string(expr)), expr);
  }
}

}  // namespace
}  // namespace sdfuse::core
