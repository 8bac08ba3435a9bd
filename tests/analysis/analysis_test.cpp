#include "analysis/estimate/cost.h"
#include "analysis/liveness.h"
#include "graph/names.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

const Expr kI = Expr::variable("i");
const Expr kN = Expr::variable("N");
const Expr kZero = Expr::integer(0);

TEST(Solver, KnowsTheAssumptionsAndThatExtentsAreNotNegative) {
  Solver solver(parse("symbol N, M, K; assume M >= 3; in a: f64[N - 2]"));
  EXPECT_TRUE(solver.proves({}, at_least(kN + Expr::variable("M"), Expr::integer(5))));
  EXPECT_FALSE(solver.proves({}, at_least(Expr::variable("K"), kZero)));
}

TEST(Solver, ReasonsOnIntegers) {
  Solver solver(parse("symbol N"));
  EXPECT_TRUE(solver.is_impossible({equal(kI * 2, kN * 2 + 1)}));
  const Range range = solver.range({at_least(kI, Expr::integer(-3)), less(kI, Expr::integer(8))}, floor_div(kI, 2));
  EXPECT_EQ(range.low, -2);
  EXPECT_EQ(range.high, 3);
  EXPECT_EQ(solver.example({equal(kI + kN, Expr::integer(7)), equal(kI - kN, Expr::integer(1))}),
            (Sizes{{"N", 3}, {"i", 4}}));
}

TEST(Solver, ProvesNothingWhenItsBudgetRunsOut) {
  const Facts facts = {less(kI * 3, kN * 2), less(kN * 2, kI * 3 + 1), at_least(kI, kZero)};
  const Program program = parse("symbol N");
  EXPECT_TRUE(Solver(program).is_impossible(facts));
  EXPECT_FALSE(Solver(program, 1).is_impossible(facts));
}

/// The effects of a whole program, with the means to ask about them.
struct Analysed {
  explicit Analysed(const std::string& body)
      : program(
            with_unique_names(parse("symbol N, M; in a: f64[N]; in p: i32[N]; inout b: f64[N]; inout f: f64[N * M]; "
                                    "tmp t: f64[N]\n" +
                                    body))) {}

  std::optional<Overlap> crossing(const std::string& storage) {
    return find_crossing(setting, *effects.find(storage), {program.body.nodes.at(0)->as<Loop>()});
  }
  bool reads_old_values(const std::string& storage) { return exposed_read(setting, *effects.find(storage)) != nullptr; }

  Program program;
  Solver solver{program};
  Effects effects{program.body};
  Facts facts;
  Setting setting{solver, facts, [this](const Container& container) { return effects.changes(container); }};
};

TEST(Effects, ListWhatIsDeclaredOutsideInOrderOfUse) {
  const Analysed loop("map i in 0:N { tmp s: f64; s = a[p[i]]; b[i] = s }");
  std::vector<std::string> names;
  for (const StorageEffects& storage : loop.effects.storages()) names.push_back(storage.storage);
  EXPECT_THAT(names, testing::UnorderedElementsAre("a", "p", "b"));
  EXPECT_FALSE(loop.effects.find("b")->is_read());
  EXPECT_TRUE(loop.effects.find("a")->writes.empty());
}

TEST(Dependence, ComesWithAnOffendingPair) {
  Analysed loop("for i in 2:N { b[i] = b[i - 2] }");
  const Refusal refusal = loop.crossing("b").value().refusal();
  EXPECT_EQ(refusal.reason, Reason::Dependence);
  EXPECT_THAT(refusal.accesses,
              ElementsAre(Field(&AccessNote::text, "write b[i]"), Field(&AccessNote::text, "read b[i - 2]")));
  EXPECT_THAT(refusal.witness, HasSubstr("(i = 2) and (i = 4)"));
}

TEST(Dependence, IsAbsentWhereSubscriptsNeverMeet) {
  EXPECT_FALSE(Analysed("for i in 0:N // 2 { b[2 * i] = b[2 * i + 1] }").crossing("b"));
  EXPECT_FALSE(Analysed("for i in 0:N // 2 { b[i] = b[N - 1 - i] }").crossing("b"));
  EXPECT_FALSE(Analysed("for i in 0:N, j in 1:M { f[i * M + j] = f[i * M + j - 1] }").crossing("f"));
  EXPECT_TRUE(Analysed("for i in 1:N, j in 0:M { f[i * M + j] = f[i * M + j - 1] }").crossing("f"));
}

TEST(Dependence, IsAssumedForASubscriptThatIsData) {
  Analysed loop("for i in 0:N { b[p[i]] = a[i] }");
  EXPECT_EQ(loop.crossing("b").value().refusal().reason, Reason::DataDependent);
}

TEST(Liveness, OnlySureWritesHideOldValues) {
  const std::string reader = "\nmap i in 0:N { b[i] = t[i] }";
  EXPECT_FALSE(Analysed("map i in 0:N { t[i] = 1.0 }" + reader).reads_old_values("t"));
  EXPECT_FALSE(Analysed("map i in 0:N:2 { t[i] = 1.0 }; map i in 1:N:2 { t[i] = 2.0 }" + reader).reads_old_values("t"));
  EXPECT_TRUE(Analysed("map i in 1:N { t[i] = 1.0 }" + reader).reads_old_values("t"));
  EXPECT_TRUE(Analysed("map i in 0:N { if a[i] > 0.0 { t[i] = 1.0 } }" + reader).reads_old_values("t"));
  EXPECT_TRUE(Analysed("for i in 0:N { t[i] = 1.0; if a[i] > 0.0 { break } }" + reader).reads_old_values("t"));
}

TEST(CostModel, CountsEachElementOncePerLoop) {
  const Analysed stencil("map i in 1:N - 1 { t[i] = a[i - 1] + a[i + 1] }; map i in 0:N { b[i] = t[i] }");
  EXPECT_EQ(traffic_bytes(stencil.program, CostModel(machine_of(Device::Cpu), Estimate(stencil.program, {{"N", 102}}))),
            8 * (2 * 100 + 2 * 102));
}

TEST(Cost, AnOrderedLoopRepeatsWhatDoesNotStayInCache) {
  for (const std::string inner : {"for", "map"}) {
    const Program steps = parse("symbol N; inout b: f64[N]; for t in 0:10 { " + inner + " i in 0:N { b[i] = 1.0 } }");
    EXPECT_EQ(traffic_bytes(steps, CostModel(machine_of(Device::Cpu), Estimate(steps, {{"N", 100}}))), 8 * 100)
        << inner;
    EXPECT_EQ(traffic_bytes(steps, CostModel(machine_of(Device::Cpu), Estimate(steps, {{"N", 1'000'000}}))), 10 * 8e6)
        << inner;
  }
}

}  // namespace
}  // namespace sdfuse::core
