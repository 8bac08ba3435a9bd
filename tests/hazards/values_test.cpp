// Hazards in reductions (D), bounds and symbols (E), arithmetic (G) and growth (H).
#include <fmt/core.h>

#include <cmath>

#include "tests/hazards/hazard.h"

namespace sdfuse::core {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;

TEST(Reductions, D1_AResultIsNotReadBeforeItIsComplete) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; out b: f64[N]; tmp s, last: f64
    s = 0
    for i in 0:N { s += a[i]; last = a[i] }
    for i in 0:N { b[i] = a[i] / s + last })");
  EXPECT_EQ(count_nests(hazard.after()), 2);
}

TEST(Reductions, D2_ConflictResolutionSurvivesFusion) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; inout hist: i32[6]; tmp t: i64[N]
    map i in 0:N { t[i] = i64(abs(a[i]) * 4) }
    map i in 0:N { hist[t[i] + 1] += 1 })");
  EXPECT_EQ(count_nests(hazard.after()), 1);
  EXPECT_THAT(to_text(hazard.after()), testing::HasSubstr("+="));
  hazard.expect_same_when_compiled({{{"N", 0}}, {{"N", 70001}}});
}

TEST(Reductions, D2_AnUpdateIsNeverRecomputed) {
  const Hazard hazard(R"(symbol N; in a: i64[N]; out b: i64[N]; tmp t: i64[N]
    map i in 0:N { t[i] = 1 }
    map i in 0:N { t[i // 2] += a[i] }
    map i in 1:N { b[i] = t[i] - t[i - 1] })");
}

TEST(Reductions, D3_TheInitialValueStaysAtItsLevel) {
  const Hazard hazard(R"(symbol N, K; in a: f64[N, K]; out b, c: f64[N]
    map i in 0:N { tmp acc: f64; acc = 0; for k in 0:K { acc = acc + a[i, k] }; b[i] = acc }
    map i in 0:N { tmp top: f64; top = -inf; map k in 0:K { top max= -abs(a[i, k]) }; c[i] = top })");
  EXPECT_THAT(hazard.result("b", {{"N", 2}, {"K", 0}}), ElementsAre(0, 0));
  EXPECT_THAT(hazard.result("c", {{"N", 2}, {"K", 3}}), Each(testing::Lt(0)));
  hazard.expect_same_when_compiled({{{"N", 3}, {"K", 0}}, {{"N", 700}, {"K", 37}}});
}

TEST(Bounds, E1_ALoopMayNotRunAtAll) {
  const Hazard hazard(
      R"(symbol lo, hi; assume lo >= 0, hi >= 0; in a: f64[hi]; out b: f64[1]; tmp x: f64; tmp t: f64[hi - lo]
    x = 5
    for k in lo:hi { t[k - lo] = a[k] + a[lo] }
    for k in lo:hi { x = t[hi - 1 - k] }
    b[0] = x)");
  EXPECT_THAT(hazard.result("b", {{"lo", 4}, {"hi", 1}}), ElementsAre(5));
  hazard.expect_same_when_compiled({{{"lo", 4000}, {"hi", 1}}, {{"lo", 1}, {"hi", 4}}});
}

TEST(Bounds, E2_NegativeAndNonUnitSteps) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; inout t: f64[N + 1]; out b, c: f64[N]
    for k in N - 1:-1:-1 { t[k] = t[k + 1] + a[k] }
    map i in 0:N:2 { b[i] = 1 }
    map i in 1:N:2 { c[i] = 2 })");
  const Counts counts = hazard.counts({{"N", 7}});
  EXPECT_EQ(counts.stores.at("b"), 4);
  EXPECT_EQ(counts.stores.at("c"), 3);
  EXPECT_THAT([] { parse("symbol N, S; for i in 0:N:S {}"); }, FailsWith("a step must be a constant"));
}

TEST(Bounds, E3_DivisionAndRemainderRoundDown) {
  const Hazard hazard(R"(symbol N; out b, c: f64[N]; out folded: i64[2]; tmp a: f64[N]
    map i in 0:N { a[i] = i }
    map i in 0:N { b[i] = a[(i - 1) % N] }
    map i in 0:N { c[i] = a[(i - 3) // 2 + 2] }
    folded[0] = -1 % 5; folded[1] = -3 // 2)");
  EXPECT_THAT(hazard.result("b", {{"N", 4}}), ElementsAre(3, 0, 1, 2));
  EXPECT_THAT(hazard.result("c", {{"N", 4}}), ElementsAre(0, 1, 1, 2));
  EXPECT_THAT(hazard.result("folded", {{"N", 4}}), ElementsAre(4, -2));
  hazard.expect_same_when_compiled({{{"N", 1}}, {{"N", 1001}}});
}

TEST(Bounds, E4_ABoundChangesBetweenTheLoops) {
  const Hazard hazard(R"(symbol N, flag; in a: f64[N]; out b: f64[N]; tmp t: f64[N]; tmp n: i64
    n = N
    map i in 0:n { t[i] = a[i] * n }
    if flag > 1 { n = n - 2 }
    map i in 0:n { b[i] = t[i] + n })");
  EXPECT_EQ(hazard.counts({{"N", 7}, {"flag", 2}}).stores.at("b"), 5);
}

TEST(Bounds, E5_RenamingNeverCaptures) {
  const Hazard hazard(R"(symbol N, j_2; in a: f64[N]; inout b: f64[N]; tmp t: f64[N]
    map i in 0:N { tmp x: f64; tmp j: i64; j = j_2 + i; x = a[i]; t[i] = x * j }
    map j in 0:N { tmp x: f64; x = 2; for i in 0:3 { b[j] = b[j] + t[j] * x * i } })");
  EXPECT_EQ(count_nests(hazard.after()), 1);
}

TEST(Bounds, E5_NamesOfTheTargetLanguageStillCompile) {
  const Hazard hazard(
      R"(program new; symbol N; in int: f64[N]; out threadIdx: f64[N]; out `*/ "`: f64[N]; tmp min: f64[N]
    map double in 0:N { min[double] = min(int[double], 0.5) }
    map blockIdx in 1:N { threadIdx[blockIdx] = min[blockIdx - 1]; `*/ "`[blockIdx] = 1 })");
  hazard.expect_same_when_compiled({{{"N", 301}}});
}

TEST(Arithmetic, G1_ForwardingKeepsANarrowerType) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; out b: f64[N]; out c: i32[N]; tmp t: f32[N]; tmp u: i8[N]
    map i in 0:N { t[i] = a[i] / 3; u[i] = i32(i) + 200 }
    map i in 0:N { b[i] = t[i] - a[i] / 3; c[i] = u[i] })");
  EXPECT_THAT(arrays_over("N", hazard.after()), IsEmpty());
  EXPECT_THAT(hazard.result("b", {{"N", 9}}), Each(Not(0)));
  EXPECT_THAT(hazard.result("c", {{"N", 2}}), ElementsAre(-56, -55));
  hazard.expect_same_when_compiled({{{"N", 301}}});
}

TEST(Arithmetic, G2_FusionNeitherContractsNorSimplifiesFloats) {
  const auto squares = [](Arguments& arguments) {
    Array& a = arguments.arrays.at("a");
    if (a.size() > 9) {
      a.set(8, Value::real(-0.0));
      a.set(9, Value::real(NAN));
    }
    for (std::int64_t i = 0; i < a.size(); ++i) arguments.arrays.at("c").set(i, apply(Op::Mul, a.get(i), a.get(i)));
  };
  const Hazard hazard(R"(symbol N; in a, c: f64[N]; out b, d, e: f64[N]; tmp t, zero: f64[N]
    map i in 0:N { t[i] = a[i] * a[i]; zero[i] = 0 }
    map i in 0:N { b[i] = t[i] - c[i]; d[i] = a[i] + zero[i]; e[i] = a[i] * zero[i] })",
                      squares);
  EXPECT_EQ(count_nests(hazard.after()), 1);
  EXPECT_THAT(hazard.result("b", {{"N", 8}}), Each(0));
  hazard.expect_same_when_compiled({{{"N", 301}}});
}

TEST(Growth, H1_FortyStencilsStayBounded) {
  constexpr int kStages = 40;
  std::string text = "symbol N; in t0: f64[N]; out b: f64[N]\n";
  for (int s = 1; s <= kStages; ++s) {
    text += fmt::format("tmp t{0}: f64[N]; map i in {0}:N - {0} {{ t{0}[i] = t{1}[i - 1] + t{1}[i + 1] }}\n", s, s - 1);
  }
  const Hazard hazard(text + fmt::format("map i in {0}:N - {0} {{ b[i] = t{0}[i] }}", kStages));
  const std::string after = to_text(hazard.after());
  EXPECT_LT(after.size(), 30 * to_text(hazard.before()).size());
  EXPECT_LT(hazard.counts({{"N", 2000}}).operations.at(Op::Add), 30 * kStages * 2000);
  EXPECT_EQ(to_text(hazard.without({}).program), after);
}

}  // namespace
}  // namespace sdfuse::core
