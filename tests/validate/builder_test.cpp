#include "graph/builder.h"

#include "graph/traverse.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

TEST(Builder, WritesWhatTheTextFormSays) {
  Builder b("built");
  const Expr zero = Expr::integer(0);
  const Expr n = b.symbol("N");
  b.assume(at_least(n, zero));
  const ContainerPtr a = b.argument(Role::In, "a", Type::I64, {n});
  const Expr sum = Expr::load(b.argument(Role::Out, "sum", Type::I64));
  b.pack([&] {
    b.map("i", zero, n, [&](const Expr& i) {
      const Expr t = Expr::load(b.transient("t", Type::I64));
      b.assign(t, Expr::load(a, {i}));
      b.update(sum, Op::Add, t);
    });
  });
  b.loop(
      "k", n, zero,
      [&](const Expr& k) {
        b.loop_while(greater(sum, k),
                     [&] { b.branch(equal(sum, n), [&] { b.add(Break{}); }, [&] { b.assign(sum, k); }); });
      },
      -2);
  const Program program = std::move(b).finish();

  EXPECT_EQ(to_text(program), to_text(parse(R"(
    program built; symbol N; assume N >= 0; in a: i64[N]; out sum: i64
    pack { map i in 0:N { tmp t: i64; t = a[i]; sum += t } }
    for k in N:0:-2 { while sum > k { if sum == N { break } else { sum = k } } })")));
  int id = 0;
  for_each_node(program.body, [&](const Node& node) { EXPECT_EQ(node.origin.id, ++id); });
  EXPECT_EQ(id, 9);
}

TEST(Builder, AnErrorNamesTheHostsLocation) {
  Builder b("built");
  const Expr x = Expr::load(b.argument(Role::Out, "x", Type::F64));
  b.set_location({std::make_shared<const std::string>("model.f90"), 12});
  b.assign(x, Expr::integer(1));
  EXPECT_THAT([&] { std::move(b).finish(); },
              FailsWith("model.f90:12: node 1 (write to 'x'): the value must be f64, not i64"));
}

}  // namespace
}  // namespace sdfuse::core
