#include "graph/validate.h"

#include "graph/algebra.h"
#include "graph/builder.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

TEST(Validate, RefusesEachBrokenRuleThatTextCanExpress) {
  const std::string head = "symbol N; in a: f64[N, N]; out b, c: f64[N, N]; out s: f64; out n: i64[N, N]\n";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"a[0, 0] = 1", "test.sfg:2:1: node 1 (write to 'a'): 'a' is declared 'in' and cannot be written"},
           {"call f(inout a)", "'a' is declared 'in'"},
           {"map t in 0:N {}; tmp t: f64", "node 1 (map 't'): 't' is already declared"},
           {"tmp `` : f64", "a name cannot be empty"},
           {"tmp `a\\x00`: f64", "or hold a NUL"},
           {"tmp t: f64[n[0, 0]]", "test.sfg:2:5: 't': an extent may use symbols only"},
           {"map i in 0:N { tmp t: f64[i] }", "an extent may use symbols only"},
           {"in t: f64[-1]", "an extent is negative"},
           {"tmp t: f64[N] strides(1, 1)", "one stride for each dimension"},
           {"tmp t: f64 may_alias", "only an argument may alias"},
           {"in t: f64 slot(1)", "only a transient has a slot"},
           {"for i in 0:N grid {}", "only a map is mapped"},
           {"break", "node 1 (break): it must leave a 'for' or a 'while'"},
           {"for k in 0:N { map i in 0:N { if True { break } } }", "it must leave"},
           {"for k in 0:N { pack { break } }", "it must leave"},
           {"pack { tmp t: f64 }", "a pack declares nothing"},
           {"map i in 0:N { s |= 1 }", "'|=' cannot resolve conflicts on f64"},
           {"map i in 0:N { n[0, 0] fmin= 1 }", "'fmin=' cannot resolve conflicts on i64"},
           {"map i in 0:N { s += 1 tree(2) }", "its tree spans 2 maps, but 1 directly enclose it"},
           {"map i in 0:N { if i > 0 { s += 1 tree(1) } }", "but 0 directly enclose it"},
           {"map i in 0:N, j in 0:i { s += 1 tree(2) }", "must be rectangular"},
           {"map i in 0:N { b[i, 0] += 1 tree(1) }", "must not depend on its maps"},
           {"map i in 0:N { tmp t: f64; t += 1 tree(1) }", "must not depend on its maps"},
           {"map i in 0:N { for k in 0:N { call f() } }", "node 3 (call of 'f'): a call cannot be inside a map"},
           {"call `f(); g`()", "must be a C identifier"},
           {"call f(in a[1, 0])", "a pointer must be to the first element"},
           {"matmul b = a @ b extents(N, N, N)", "must not share its array"},
           {"matmul b = a @ n extents(N, N, N)", "each matrix must be f64, not i64"},
           {"matmul n = a @ a extents(N, N, N)", "floats only"},
           {"matmul b = a dims(1, 1) @ c extents(N, N, N)", "two dimensions of 'a'"},
           {"matmul b = a @ c dims(0, 2) extents(N, N, N)", "two dimensions of 'c'"},
           {"transfer s = n[0, 0]", "the source must be f64, not i64"}}) {
    EXPECT_THAT([whole = head + text] { parse(whole); }, FailsWith(message)) << text;
  }
}

// Validates a program with the argument `x: i64` and one node.
auto validating(const std::function<NodeKind(const Expr& x)>& make) {
  return [make] {
    Builder b("p");
    b.add(make(Expr::load(b.argument(Role::Out, "x", Type::I64))));
    std::move(b).finish();
  };
}

TEST(Validate, RefusesWhatOnlyAFaultyRewriteCouldBuild) {
  const Expr stale = Expr::load(make_transient("x", Type::I64));
  const Expr real = Expr::real(1);
  EXPECT_THAT(validating([](const Expr& x) { return Tasklet{x, Expr::variable("i")}; }),
              FailsWith("'i' is not declared here"));
  EXPECT_THAT(validating([](const Expr& x) { return Tasklet{x, Expr::variable("x")}; }), FailsWith("does not agree"));
  EXPECT_THAT(validating([&](const Expr& x) { return Tasklet{x, stale}; }), FailsWith("does not agree"));
  EXPECT_THAT(validating([](const Expr& x) { return Tasklet{x, {}}; }), FailsWith("an expression is missing"));
  EXPECT_THAT(validating([](const Expr& x) { return Tasklet{x + 1, x}; }), FailsWith("it needs an array or a scalar"));
  EXPECT_THAT(validating([](const Expr& x) { return Tasklet{x, x, {}, 1}; }), FailsWith("a tree needs an operator"));
  EXPECT_THAT(validating([](const Expr& x) { return Branch{x}; }), FailsWith("a condition must be bool"));
  EXPECT_THAT(validating([](const Expr& x) { return While{x}; }), FailsWith("a condition must be bool"));
  EXPECT_THAT(validating([&](const Expr& x) { return Loop{LoopKind::For, "i", x, real}; }),
              FailsWith("a bound must be i64"));
  EXPECT_THAT(validating([](const Expr& x) { return Loop{LoopKind::For, "i", x, x, 0}; }), FailsWith("its step is 0"));
  EXPECT_THAT(validating([](const Expr& x) { return Branch{Expr::boolean(true), {.locals = {x.container()}}}; }),
              FailsWith("a body may declare only transients"));
}

TEST(Validate, RefusesSharedPartsThatWouldTakeForeverToPrint) {
  const auto doubled_often = [](const Expr& x) {
    Expr value = x;
    for (int i = 0; i < 100; ++i) value = Expr::make(Op::Add, {value, value});
    return Tasklet{x, value};
  };
  EXPECT_THAT(validating(doubled_often), FailsWith("an expression has more than 1000000 operations"));
}

}  // namespace
}  // namespace sdfuse::core
