#include "graph/algebra.h"

#include "graph/linear.h"
#include "graph/names.h"
#include "graph/print.h"
#include "graph/traverse.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

Expr expression(const std::string& text) {
  const Program program = parse("symbol i, j, N; in x: f64; in h: i64; out r: f64; r = " + text);
  const Expr& value = program.body.nodes.at(0)->as<Tasklet>()->value;
  return value.is(Op::Cast) ? value.operand(0) : value;
}

std::string simplified(const std::string& text) { return to_string(simplify(expression(text))); }

TEST(Algebra, EqualPolynomialsGetOneForm) {
  EXPECT_EQ(simplified("(i + 1) * N + j - N"), simplified("j + N * i"));
  EXPECT_EQ(simplified("i - i"), "0");
  EXPECT_EQ(simplified("(4 * i + j + 4) // 4"), "i + j // 4 + 1");
  EXPECT_EQ(simplified("min(i + 1, N, i + 3)"), "min(i + 1, N)");
  EXPECT_EQ(simplified("i + 1 > i"), "True");
}

TEST(Algebra, DivisionRoundsDown) {
  EXPECT_EQ(evaluate(expression("i // 2"), {{"i", -3}}), -2);
  EXPECT_EQ(evaluate(expression("i % N"), {{"i", -1}, {"N", 5}}), 4);
  EXPECT_EQ(evaluate(expression("i % N"), {{"i", 7}, {"N", -5}}), -3);
  EXPECT_EQ(evaluate(expression("i // N"), {{"i", 7}}), std::nullopt);
}

TEST(Algebra, FloatsKeepEveryOperation) {
  for (const char* text : {"x + 0.0", "x * 0.0", "x - x", "x + 1.0 + 2.0", "exp(1.0)"})
    EXPECT_EQ(simplified(text), text);
}

TEST(Algebra, ArithmeticThatMayWrapKeepsItsValue) {
  for (const char* text : {"i * 6364136223846793005 // 3", "i * 6364136223846793005 % 3", "(i << 61) * 6 // 3",
                           "i + 9223372036854775806 > i", "min(i, i + 9223372036854775806)"}) {
    const Expr raw = expression(text);
    EXPECT_EQ(evaluate(simplify(raw), {{"i", 5}}), evaluate(raw, {{"i", 5}})) << text;
  }
  EXPECT_EQ(evaluate(simplify(expression("i * 6364136223846793005 // 3")), {{"i", 2}}), -1906157208671988536);
  EXPECT_EQ(simplified("6 * h // 3"), "6 * h // 3");
}

TEST(Linear, SeparatesAVariableFromTheRest) {
  const auto line = slope_in(expression("(i + 1) * N + j"), "i");
  ASSERT_TRUE(line);
  EXPECT_EQ(to_string(line->slope), "N");
  EXPECT_EQ(line->rest, simplify(expression("N + j")));
  EXPECT_FALSE(slope_in(expression("i * i"), "i"));
  EXPECT_EQ(constant_difference(expression("N * i + 3"), expression("i * N")), 3);
  EXPECT_EQ(constant_difference(expression("i"), expression("j")), std::nullopt);
}

TEST(Traverse, ARewriteThatChangesNothingReturnsTheSameNodes) {
  const Program program = parse("symbol N; out a, b: f64[N]; map i in 0:N { a[i] = 1.0 }; map i in 0:3 { b[i] = 2.0 }");
  EXPECT_EQ(substitute(program.body, {{"M", Expr::integer(1)}}), program.body);
  const Body changed = substitute(program.body, {{"N", Expr::integer(1)}});
  EXPECT_NE(changed.nodes[0], program.body.nodes[0]);
  EXPECT_EQ(changed.nodes[1], program.body.nodes[1]);
}

TEST(Names, BecomeUniqueAndThenPlainAgain) {
  const Program program = parse("symbol N; out a, b: f64[N]; map i in 0:N { a[i] = 1.0 }; map i in 0:N { b[i] = 2.0 }");
  const Program unique = with_unique_names(program);
  EXPECT_NE(unique.body.nodes[0]->as<Loop>()->index, unique.body.nodes[1]->as<Loop>()->index);
  EXPECT_EQ(to_text(with_plain_names(unique)), to_text(program));
}

}  // namespace
}  // namespace sdfuse::core
