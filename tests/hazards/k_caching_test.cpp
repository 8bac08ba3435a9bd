// Hazards in carrying levels (F), and inputs that break what a pragma-driven k-caching pass assumes.
#include "tests/hazards/hazard.h"

namespace sdfuse::core {
namespace {

using testing::ElementsAre;

// A scheme on N columns of K levels that reads `a` and `c`, and updates `x`, `y` and `top`.
Hazard column(const std::string& text, Hazard::Prepare prepare = {}) {
  return Hazard("symbol K, N; in a, c: f64[K, N]; inout x, y: f64[K + 1, N]; inout top: f64[N]\n" + text,
                std::move(prepare));
}

// One loop over columns holds one loop over levels, and no transient keeps its levels.
MATCHER(IsOneSweep, "") { return count_nests(arg) == 1 && loops_over("K", arg) == 1 && arrays_over("K", arg).empty(); }

TEST(Carries, F1_EachIntervalFillsItsWindow) {
  const Hazard hazard = column(R"(map i in 0:N {
    for k in 1:min(3, K) { x[k, i] = a[k - 1, i] + a[k, i] }
    for k in 5:K - 1 { x[k, i] = a[k - 1, i] + a[k + 1, i] } })");
}

TEST(Carries, F2_ASkippedLevelKeepsItsValueAndPassesItOn) {
  const Hazard hazard = column("map i in 0:N { for k in 1:K { if a[k, i] > 0 { x[k, i] = x[k - 1, i] * 0.9 } } }");
  hazard.expect_same_when_compiled({{{"K", 0}, {"N", 3}}, {{"K", 2}, {"N", 1}}, {{"K", 137}, {"N", 301}}});
}

TEST(Carries, F3_OppositeSweepsStayApartAndKeepAllLevels) {
  const Hazard hazard = column(R"(assume K >= 1; tmp t: f64[K, N]
    for i in 0:N { t[0, i] = top[i] }
    for k in 1:K, i in 0:N { t[k, i] = 0.5 * t[k - 1, i] + a[k, i] }
    for k in K - 2:-1:-1, i in 0:N { x[k, i] = t[k, i] - 0.5 * x[k + 1, i] })");
  EXPECT_EQ(loops_over("K", hazard.after()), 2);
  EXPECT_THAT(arrays_over("K", hazard.after()), ElementsAre("t"));
  hazard.expect_same_when_compiled({{{"K", 1}, {"N", 3}}, {{"K", 137}, {"N", 301}}});
}

TEST(Carries, F4_AVariableOffsetKeepsTheArray) {
  const Hazard hazard = column(R"(assume K >= 1; tmp t: f64[K, N]
    map i in 0:N {
      t[0, i] = top[i]
      for k in 1:K { t[k, i] = 0.5 * t[k - 1, i] + c[k, i]; x[k, i] = t[k - i64(abs(a[k, i]) * (k + 1)), i] }
    })");
  EXPECT_THAT(arrays_over("K", hazard.after()), ElementsAre("t"));
}

TEST(Carries, F4_AWideOffsetDoesNotBecomeThousandsOfScalars) {
  const Hazard hazard = column(R"(tmp t: f64[K + 5000, N]
    map i in 0:min(N, 1) {
      for k in 0:K + 5000 {
        t[k, i] = top[i] if k == 0 else 0.999 * t[k - 1, i] + 1
        if k >= 5000 { x[k - 5000, i] = t[k - 5000, i] + t[k, i] }
      }
    })");
  EXPECT_LT(to_text(hazard.after()).size(), 3000U);
}

TEST(Levels, AnInterchangeRespectsDependencesAndBounds) {
  const Hazard skewed(R"(symbol K, M; inout x: f64[K + 1, M]; out y: f64[K, M]
    for m in 1:M, k in 0:K { x[k, m] = x[k + 1, m - 1] + 1 }
    for k in 0:K, m in 0:M { y[k, m] = x[k, m] })");
  const Hazard triangular(R"(symbol K, M; inout x: f64[K + 1, M]; out y: f64[K, M]
    for m in 0:M, k in m:K { x[k + 1, m] = x[k, m] + 1 }
    for k in 0:K, m in 0:M { y[k, m] = x[k, m] })");
}

TEST(Levels, ALoopThatLooksAheadIsShifted) {
  const Hazard hazard = column(R"(tmp t: f64[K + 1, N]
    for i in 0:N { t[0, i] = top[i] }
    for k in 0:K, i in 0:N { t[k + 1, i] = 0.5 * t[k, i] + a[k, i] }
    for k in 0:K - 1, i in 0:N { x[k + 1, i] = 0.5 * x[k, i] + t[k + 2, i] - t[k, i] })");
  EXPECT_THAT(hazard.after(), IsOneSweep());
}

TEST(Levels, ALoopThatNeedsAFinishedColumnStartsANewGroup) {
  const Hazard last_level = column(R"(tmp t: f64[K + 1, N]
    for i in 0:N { t[0, i] = top[i] }
    for k in 0:K, i in 0:N { t[k + 1, i] = t[k, i] + a[k, i] }
    for k in 0:K, i in 0:N { x[k, i] = t[k, i] / t[K, i] })");
  EXPECT_EQ(loops_over("K", last_level.after()), 2);
  const Hazard sum = column(R"(
    for k in 0:K, i in 0:N { top[i] += a[k, i] }
    for k in 0:K, i in 0:N { x[k, i] = a[k, i] / top[i] })");
  EXPECT_EQ(loops_over("K", sum.after()), 2);
}

TEST(Levels, LoopsMergeInTheirOwnDirectionAndStep) {
  const Hazard downward = column(R"(tmp t: f64[K + 1, N]
    for i in 0:N { t[K, i] = top[i] }
    for k in K - 1:-1:-1, i in 0:N { t[k, i] = 0.5 * t[k + 1, i] + a[k, i] }
    for k in K - 1:-1:-1, i in 0:N { x[k, i] = 0.5 * x[k + 1, i] + t[k, i] })");
  EXPECT_THAT(downward.after(), IsOneSweep());
  const Hazard by_two = column(R"(
    for k in 0:K, i in 0:N { x[k + 1, i] = 0.5 * x[k, i] + a[k, i] }
    for k in 0:K - 1:2, i in 0:N { y[k + 2, i] = 0.5 * y[k, i] + x[k + 1, i] })");
}

TEST(Levels, UnrelatedBoundsMergeOverTheirHull) {
  const Hazard hazard = column(R"(symbol lo, hi; assume 0 <= lo, hi <= K
    for k in 0:hi, i in 0:N { x[k + 1, i] = 0.5 * x[k, i] + a[k, i] }
    for k in lo:K, i in 0:N { y[k + 1, i] = 0.5 * y[k, i] + x[k, i] })");
  EXPECT_EQ(count_loops(hazard.after()), 2) << to_text(hazard.after());
}

TEST(Levels, AStatementBetweenLoopsMovesOnlyAsDependencesAllow) {
  const Hazard hazard = column(R"(
    for k in 0:K, i in 0:N { x[k + 1, i] = 0.5 * x[k, i] + a[k, i] }
    for i in 0:N { top[i] = x[K, i] }
    for k in 0:K, i in 0:N { y[k + 1, i] = 0.5 * y[k, i] + x[k, i] * top[i] })");
  EXPECT_EQ(loops_over("K", hazard.after()), 2);
}

TEST(Levels, EveryBranchAndStatementOfAConditionIsKept) {
  const Hazard hazard = column(R"(symbol mode
    for k in 0:K, i in 0:N { x[k + 1, i] = 0.5 * x[k, i] + a[k, i] }
    if mode > 1 {
      for k in 0:K, i in 0:N { y[k + 1, i] = y[k, i] + x[k, i] }
      for i in 0:N { top[i] = y[K, i] }
    } else {
      for k in 1:K, i in 0:N { y[k, i] = x[k + 1, i] }
    }
    for i in 0:N { if x[K, i] > 0 { for k in 0:K { x[k + 1, i] = -abs(x[k + 1, i]) } } })");
}

TEST(Levels, LoopsThatShareAScalarAreToldApartByLiveRange) {
  const Hazard separate = column(R"(tmp s: f64
    for i in 0:N {
      s = 0; for k in 0:K { s += a[k, i]; x[k, i] = s }
      s = 1; for k in 0:K { s += x[k, i]; y[k, i] = s }
    })");
  EXPECT_THAT(separate.after(), IsOneSweep());
  const Hazard continued = column(R"(tmp s: f64
    for i in 0:N { s = 0; for k in 0:K { s += a[k, i]; x[k, i] = s }; for k in 0:K { s += x[k, i]; y[k, i] = s } })");
  EXPECT_EQ(loops_over("K", continued.after()), 2);
}

TEST(Levels, ACarryStartsFromItsReachingDefinition) {
  const Hazard hazard = column(R"(tmp f, t: f64[K + 1, N]
    for i in 0:N { f[0, i] = top[i] }
    for k in 0:K, i in 0:N { f[k + 1, i] = 0.5 * f[k, i] + a[k, i] }
    for k in 0:K, i in 0:N { if k == 0 { t[k, i] = 1 } else { t[k, i] = t[k - 1, i] * c[k, i] } }
    for k in 0:K, i in 0:N { x[k, i] = f[k + 1, i] - f[k, i] + t[k, i] })");
  EXPECT_THAT(hazard.after(), IsOneSweep());
  hazard.expect_same_when_compiled({{{"K", 0}, {"N", 3}}, {{"K", 1}, {"N", 3}}, {{"K", 137}, {"N", 301}}});
}

constexpr std::string_view kRunningSum = R"(tmp t: f64[K, N]
  for k in 0:K, i in 0:N { t[k, i] = (0.5 * t[k - 1, i] if k > 0 else 0) + a[k, i] }
)";

TEST(Levels, TheWindowIsAsDeepAsTheOffset) {
  const Hazard hazard =
      column(std::string(kRunningSum) + "for k in 3:K, i in 0:N { x[k, i] = t[k - 1, i] - t[k - 3, i] }");
  EXPECT_THAT(hazard.after(), IsOneSweep());
}

TEST(Levels, ACarryRotatesAfterAllItsReaders) {
  const Hazard hazard = column(std::string(kRunningSum) + R"(
    for k in 1:K, i in 0:N { x[k, i] = t[k, i] - t[k - 1, i] }
    for k in 1:K, i in 0:N { y[k, i] = t[k, i] * t[k - 1, i] })");
  EXPECT_THAT(hazard.after(), IsOneSweep());
}

TEST(Levels, AnUnwrittenLevelCarriesItsOldValue) {
  const Hazard hazard = column(R"(tmp f: f64[K + 1, N]
    for k in 0:K + 1, i in 0:N { f[k, i] = y[k, i] }
    for k in 0:K, i in 0:N { if c[k, i] > 0 { f[k + 1, i] = 0.5 * f[k, i] + a[k, i] } }
    for k in 0:K, i in 0:N { x[k, i] = f[k + 1, i] - f[k, i] })");
  EXPECT_THAT(hazard.after(), IsOneSweep());
}

TEST(Levels, AnInitialValueIsNotTakenFromAStaleDefinition) {
  const Hazard hazard = column(R"(assume K >= 1; tmp t: f64[K, N]
    for k in 0:K, i in 0:N { t[k, i] = a[k, i] + y[k, i] }
    for k in 0:K, i in 0:N { if c[k, i] > 0 { t[k, i] = 2 }; y[k, i] = 0 }
    for i in 0:N { top[i] = t[0, i] }
    for k in 1:K, i in 0:N { x[k, i] = t[k, i] - t[k - 1, i] + top[i] })");
}

TEST(Levels, ZeroingThatIsReadMovesIntoTheLoop) {
  const Hazard hazard = column(R"(tmp z: f64[K, N]
    map k in 0:K, i in 0:N { z[k, i] = 0 }
    for k in 0:K, i in 0:N { if c[k, i] > 0 { z[k, i] = 1 }; y[k + 1, i] = 0.5 * y[k, i] + z[k, i] })");
  EXPECT_THAT(hazard.after(), IsOneSweep());
}

TEST(Levels, ZeroingDoesNotClearTheCarry) {
  const Hazard hazard = column(R"(tmp f: f64[K + 1, N]
    for k in 0:K + 1, i in 0:N { f[k, i] = 0 }
    for k in 0:K, i in 0:N { f[k + 1, i] = 0.5 * f[k, i] + a[k, i]; y[k, i] = f[k + 1, i] - f[k, i] })");
  EXPECT_THAT(hazard.after(), IsOneSweep());
}

TEST(Levels, OnlyALoopWithNoEffectIsDead) {
  const Hazard hazard(R"(symbol K; in a: f64[K + 1]; tmp unread, seen: i64
    for k in 0:K { if a[k] > a[k + 1] { unread = k } }
    seen = -1
    for k in 0:K { if a[k] > a[k + 1] { seen = k }; call observe(seen) })");
  EXPECT_EQ(find_transient(hazard.after(), "unread"), nullptr);
  EXPECT_EQ(loops_over("K", hazard.after()), 1);
}

TEST(Levels, EveryLiveStoreOfACarriedArgumentIsKept) {
  const Hazard hazard = column(R"(
    for k in 0:K, i in 0:N { x[k + 1, i] = 0.5 * x[k, i] + a[k, i]; y[k, i] = x[k + 1, i] - x[k, i] }
    for k in 0:K, i in 0:N { if c[k, i] > 0 { x[k, i] = 2 * x[k, i] } })");
  EXPECT_THAT(hazard.after(), IsOneSweep());
}

}  // namespace
}  // namespace sdfuse::core
