// What a greedy, window-based loop fuser misses, and what any fuser must refuse.
#include <fmt/core.h>

#include "tests/hazards/hazard.h"

namespace sdfuse::core {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// One nest is left, and no array of size N.
MATCHER(IsOneNest, "") { return count_nests(arg) == 1 && arrays_over("N", arg).empty(); }

TEST(MustFuse, AcrossUnrelatedLoops) {
  std::string text = "symbol N, M; in a: f64[N]; out b: f64[N]; tmp t: f64[N]; map i in 0:N { t[i] = exp(a[i]) }\n";
  for (int i = 0; i < 5; ++i) text += fmt::format("inout u{0}: f64[M]; for j in 1:M {{ u{0}[j] += u{0}[j - 1] }}\n", i);
  const Hazard hazard(text + "map i in 0:N { b[i] = t[i] + 1 }");
  EXPECT_EQ(loops_over("N", hazard.after()), 1);
  EXPECT_THAT(arrays_over("N", hazard.after()), IsEmpty());
}

TEST(MustFuse, AcrossStatements) {
  const Hazard hazard(R"(symbol N; in x: f64[N]; in a: f64; out b: f64[N]; tmp t: f64[N]; tmp s, u: f64
    map i in 0:N { t[i] = exp(x[i]) }
    s = 2 * a; u = s + 1
    map i in 0:N { b[i] = t[i] * u })");
  EXPECT_THAT(hazard.after(), IsOneNest());
}

TEST(MustFuse, UntilNothingApplies) {
  const Hazard hazard(R"(symbol N; in a, c: f64[N + 1]; out b: f64[N]; tmp t, u: f64[N + 1]
    map i in 0:N { t[i] = a[i] * 2 }
    map i in 1:N + 1 { u[i] = c[i] * 3 }
    map i in 0:N { b[i] = t[i] + u[i + 1] })");
  EXPECT_THAT(hazard.after(), IsOneNest());
  EXPECT_EQ(to_text(optimize(hazard.after(), {}).program), to_text(hazard.after()));
}

TEST(MustFuse, AProducerWithBranchesAndPrivateScalars) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; out b: f64[N]; tmp t: f64[N]
    map i in 0:N { tmp x: f64; x = a[i]; if x < 0 { x = 0 }; t[i] = x }
    map i in 1:N - 1 { b[i] = t[i - 1] + t[i] + t[i + 1] })");
  EXPECT_THAT(hazard.after(), IsOneNest());
}

TEST(MustFuse, TheBetterPairThoughACheapOneComesFirst) {
  // The middle nest can join the first, sharing one input, or the last, which removes two arrays. The sum keeps the
  // first and the last apart.
  const Hazard hazard(R"(symbol N; in a: i64[N]; out b: f64[N]; inout s: i64; tmp t, u: f64[N]
    map i in 0:N { s += a[i] }
    map i in 0:N { t[i] = exp(a[i]); u[i] = sin(a[i]) }
    map i in 0:N { b[i] = t[i] * s + u[i] })");
  EXPECT_THAT(arrays_over("N", hazard.without({Rule::Recompute, Rule::Tile}).program), IsEmpty());
}

TEST(MustFuse, AWriteAfterAReadOrAWrite) {
  const Hazard hazard(R"(symbol N; inout a: f64[N]; out b: f64[N]
    map i in 0:N { b[i] = a[i] }
    map i in 0:N { a[i] = 0 }
    map i in 0:N { if b[i] > 0 { a[i] = 1 } })");
  EXPECT_THAT(hazard.after(), IsOneNest());
}

TEST(MustFuse, OrderedLoopsThatShareAnArray) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; inout s, r: f64[N + 1]
    for i in 0:N { s[i + 1] = s[i] + a[i] }
    for i in 0:N { r[i + 1] = r[i] + a[i] * a[i] })");
  EXPECT_THAT(hazard.after(), IsOneNest());
}

TEST(MustFuse, UnequalBoundsWithoutRecomputing) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; out t, b: f64[N]
    map i in 0:N { t[i] = exp(a[i]) }
    map i in 1:N - 1 { b[i] = t[i] + 1 })");
  EXPECT_THAT(hazard.after(), IsOneNest());
  EXPECT_EQ(hazard.counts({{"N", 9}}).operations.at(Op::Exp), 9);
}

TEST(MustFuse, AConsumerIntoAnImperfectProducer) {
  const Hazard hazard(R"(symbol N, M; in a: f64[N, M]; out s: f64[N]
    map i in 0:N { s[i] = 0; for j in 0:M { s[i] = s[i] + a[i, j] } }
    map i in 0:N { s[i] = s[i] * 0.5 })");
  EXPECT_THAT(hazard.after(), IsOneNest());
}

TEST(MustFuse, NoMoreThanRecomputationPaysFor) {
  constexpr int kStages = 10;
  std::string text = "symbol N; in t0: f64[N]; out b: f64[N]\n";
  for (int s = 1; s <= kStages; ++s) {
    text += fmt::format(
        "tmp t{0}: f64[N]; map i in {0}:N - {0} {{ t{0}[i] = tanh(t{1}[i - 1] + t{1}[i] + t{1}[i + 1]) }}\n", s, s - 1);
  }
  const Hazard hazard(text + fmt::format("map i in {0}:N - {0} {{ b[i] = t{0}[i] }}", kStages));
  EXPECT_LT(hazard.counts({{"N", 2000}}).operations.at(Op::Tanh), 3 * kStages * 2000);
}

TEST(MustRefuse, ReadingAheadWhereNoShiftHelps) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; inout t: f64[N + 1]; out b: f64[N]
    map i in 0:N { t[i] = exp(a[i]) }
    map i in 0:N { b[i] = t[i] + t[i + 1] })");
  const Optimized by_domain = hazard.without({Rule::Recompute, Rule::Tile});
  EXPECT_EQ(count_nests(by_domain.program), 2);
  EXPECT_THAT(by_domain.remarks, Refuses("t", {Reason::Dependence, Reason::LosesParallelism}));
}

TEST(MustRefuse, RecomputingWhatTheProducerNeverWrote) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; in edge: f64; out b: f64[N]; tmp t: f64[N + 1]
    call sort(edge, inout t)
    map i in 0:N { t[i] = a[i] * 2 }
    map i in 0:N { b[i] = t[i] + t[i + 1] })");
  const Hazard with_edge(R"(symbol N; in a: f64[N]; inout t: f64[N + 1]; out b: f64[N]
    map i in 0:N { t[i] = a[i] * 2 }
    map i in 0:N { b[i] = t[i] + t[i + 1] })");
}

TEST(MustRefuse, ASubscriptWithNoIntegerSolution) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; inout t: f64[2 * N]; out b: f64[N]
    map i in 0:N { t[2 * i] = a[i] * 2 }
    map j in 0:N { b[j] = t[j] })");
  EXPECT_EQ(count_nests(hazard.after()), 2);
  EXPECT_THAT(hazard.remarks(), Refuses("t", {Reason::Dependence, Reason::NotInvertible}));
}

TEST(MustRefuse, AValueThatIsNotCompleteYet) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; out b: f64[N]; tmp s: f64
    s = 0
    map i in 0:N { s += abs(a[i]) }
    map i in 0:N { b[i] = a[i] / s })");
  EXPECT_EQ(count_nests(hazard.after()), 2);
  EXPECT_THAT(hazard.remarks(), Refuses("s", {Reason::Dependence}));
}

TEST(MustRefuse, RecomputingFromAnInputThatTheConsumerOverwrites) {
  const Hazard hazard(R"(symbol N; inout a: f64[N]; tmp t: f64[N]
    map i in 0:N { t[i] = a[i] * 2 }
    map i in 1:N - 1 { a[i] = t[i - 1] + t[i + 1] })");
  EXPECT_THAT(arrays_over("N", hazard.after()), ElementsAre("t"));
  EXPECT_THAT(hazard.remarks(), Refuses("a", {Reason::InputOverwritten}));
}

TEST(MustRefuse, RecomputingFromAnInputThatAStatementBetweenOverwrites) {
  const Hazard hazard(R"(symbol N; in c: f64[N]; inout a: f64[N]; out b: f64[N]; tmp t: f64[N]
    map i in 0:N { t[i] = a[i] * 2 }
    call sort(in c, inout a)
    map i in 1:N - 1 { b[i] = t[i - 1] + t[i + 1] + a[i] })");
  EXPECT_THAT(arrays_over("N", hazard.after()), ElementsAre("t"));
  EXPECT_THAT(hazard.remarks(), Refuses("a", {Reason::InputOverwritten}));
}

TEST(MustRefuse, AnInitialValueInsideItsReduction) {
  const Hazard hazard(R"(symbol N, K; in a: f64[K, N]; out s: f64[N]
    map i in 0:N { s[i] = 1 }
    for k in 0:K { map i in 0:N { s[i] = s[i] + a[k, i] } })");
  EXPECT_THAT(hazard.result("s", {{"N", 2}, {"K", 0}}), ElementsAre(1, 1));
}

TEST(MustRefuse, DataDependentSubscriptsOfAWrittenArray) {
  const Hazard hazard(R"(symbol N; in a: i64[N]; in at: i32[N]; inout t: i64[N]; out b: i64[N]
    map i in 0:N { t[at[i]] += a[i] }
    map i in 0:N { b[i] = t[i] })");
  EXPECT_EQ(count_nests(hazard.after()), 2);
  EXPECT_THAT(hazard.remarks(), Refuses("t", {Reason::DataDependent}));
}

TEST(MustRefuse, ReorderingSideEffects) {
  const Hazard hazard(R"(symbol N; in a: f64[N]
    for i in 0:N { call observe(a[i]) }
    for i in 0:N { call observe(-a[i]) })");
  EXPECT_EQ(count_nests(hazard.after()), 2);
  EXPECT_THAT(hazard.remarks(),
              testing::Contains(testing::Field(
                  &Remark::refusal, testing::Optional(testing::Field(&Refusal::reason, Reason::SideEffects)))));
}

TEST(MustRefuse, WhatTheSolverCannotDecide) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; inout t: f64[N]; out b: f64[N]
    map i in 0:N { t[i] = a[i] * 2 }
    map i in 0:N { b[i] = t[(i * i + 1) % N] })");
  const Optimized by_domain = hazard.without({Rule::Recompute});
  EXPECT_EQ(count_nests(by_domain.program), 2);
  EXPECT_THAT(by_domain.remarks, Refuses("t", {Reason::Unknown, Reason::DataDependent, Reason::Dependence}));
}

}  // namespace
}  // namespace sdfuse::core
