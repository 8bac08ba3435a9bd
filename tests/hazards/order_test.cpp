// Hazards in the order of accesses (A), in intermediates that are not dead (B), and in aliasing and layout (C).
#include "codegen/generate.h"
#include "passes/schedule/schedule.h"
#include "tests/hazards/hazard.h"

namespace sdfuse::core {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

TEST(Order, A1_TheConsumerReadsANeighbour) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; out b: f64[N]; tmp t: f64[N]
    map i in 0:N { t[i] = a[i] * a[i] }
    map i in 1:N - 1 { b[i] = t[i - 1] + t[i + 1] })");
  EXPECT_THAT(arrays_over("N", hazard.after()), IsEmpty()) << to_text(hazard.after());
  hazard.expect_same_when_compiled({{{"N", 0}}, {{"N", 3}}, {{"N", 70001}}});
}

TEST(Order, A2_AntiDependence) {
  const Hazard hazard(R"(symbol N; inout a: f64[N]; out b: f64[N]; in c: f64[N]
    map i in 1:N { b[i] = a[i - 1] }
    map i in 1:N { a[i] = c[i] })");
  hazard.expect_same_when_compiled({{{"N", 2}}, {{"N", 70001}}});
}

TEST(Order, A3_OutputDependence) {
  const Hazard hazard(R"(symbol N; out b: f64[N + 1]
    map i in 0:N { b[i + 1] = 1 }
    map i in 0:N { b[i] = 2 })");
  EXPECT_THAT(hazard.result("b", {{"N", 3}}), ElementsAre(2, 2, 2, 1));
}

TEST(Order, A4_AnUpdateInPlaceKeepsItsBuffer) {
  const Hazard hazard(R"(symbol N; inout a: f64[N]; tmp t: f64[N]
    map i in 0:N { t[i] = a[i] + a[N - 1 - i] }
    map i in 0:N { a[i] = t[i] })");
  EXPECT_THAT(arrays_over("N", hazard.after()), ElementsAre("t"));
  EXPECT_THAT(hazard.remarks(), Refuses("a", {Reason::Dependence, Reason::InputOverwritten}));
}

TEST(Order, A4_TheBufferGoesIfEachIterationReadsOnlyWhatItOverwrites) {
  const Hazard hazard(R"(symbol N; inout a: f64[N]; tmp t: f64[N]
    map i in 0:N { t[i] = a[i] + a[i] }
    map i in 0:N { a[i] = t[i] })");
  EXPECT_THAT(arrays_over("N", hazard.after()), IsEmpty());
}

TEST(Order, A5_AnIndirectIndexMayTouchAnyElement) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; in nb: i32[N, 2]; out b: f64[N]; tmp t: f64[N]
    map c in 0:N { t[c] = a[c] * a[c] }
    map e in 0:N { b[e] = t[nb[e, 0]] - t[nb[e, 1]] })");
  EXPECT_EQ(count_nests(hazard.without({Rule::Recompute}).program), 2);
}

TEST(Order, A6_FusionWouldCloseACycle) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; out b: f64[N]; tmp t, u: f64[N]
    map i in 0:N { t[i] = a[i] * a[i] }
    call sort(in t, inout u)
    map i in 0:N { b[i] = t[i] + u[i] })");
  EXPECT_EQ(count_nests(hazard.after()), 2);
}

TEST(Order, A6_TwoLegalFusionsWouldCloseACycleTogether) {
  // The first nest pairs with the last and the second with the third, but each pair needs a finished sum of the other.
  const Hazard hazard(R"(symbol N, M; in a: i64[N]; in c: i64[M]; out b: i64[N]; out d: i64[M]; inout s, r: i64
    map i in 0:N { s += a[i] }
    map j in 0:M { r += c[j] }
    map j in 0:M { d[j] = c[j] + s }
    map i in 0:N { b[i] = a[i] + r })");
  EXPECT_GE(count_nests(hazard.after()), 3);
}

TEST(Order, A7_AReadStaysBeforeAnUnrelatedWrite) {
  const Hazard hazard(R"(symbol N, M; inout q: f64[N + M]; out b: f64[N]
    map i in 0:N { b[i] = q[i] }
    map j in 0:M { q[j] = 0 })");
  EXPECT_THAT(hazard.result("b", {{"N", 5}, {"M", 5}}), Each(Not(0)));
}

TEST(Order, A8_OpaqueCallsAndNonAffineIndicesMayConflict) {
  const Hazard hazard(R"(symbol N, P, Q; assume P >= 0, Q >= 0, P * Q < N; in a: f64[N]; out b: f64[N]; tmp t: f64[N]
    map i in 0:N { t[i] = 0 }
    for i in 0:min(N, 12) { t[i] = a[i] * a[i]; call observe(in t) }
    for i in 0:N { b[i] = t[i] + t[P * Q] })");
  EXPECT_THAT(arrays_over("N", hazard.after()), ElementsAre("t"));
}

TEST(Liveness, B1_AnIntermediateIsReadLater) {
  const Hazard hazard(R"(symbol N, M; assume N >= 1; in a: f64[N]; out b: f64[N]; out c: f64[M]; tmp t: f64[N]
    map i in 0:N { t[i] = a[i] * a[i] }
    map i in 0:N { b[i] = t[i] + 1 }
    if t[0] > 0 { map i in 0:M { c[i] = t[N - 1] } })");
  EXPECT_EQ(loops_over("N", hazard.after()), 1);
}

TEST(Liveness, B1_BoundsAndTheCallerAreReadersToo) {
  const Hazard hazard(R"(symbol N; assume N >= 1; in a: i64[N]; out b, u: i64[N]; inout c: i64; tmp t: i64[N]
    map i in 0:N { t[i] = a[i] + 2; u[i] = a[i] * 3 }
    map i in 0:N { b[i] = t[i] * u[i] }
    for j in 0:t[N - 1] { c = c * 3 + j })");
  EXPECT_EQ(hazard.counts({{"N", 9}}).stores.at("u"), 9);
}

TEST(Liveness, B2_AnIntermediateIsReadInTheNextTimeStep) {
  const Hazard hazard(R"(symbol N, T; in a: f64[N]; inout b, c: f64[N]; tmp t: f64[N]
    map i in 0:N { t[i] = 0 }
    for s in 0:T {
      map i in 0:N { b[i] = b[i] + t[i] }
      map i in 0:N { t[i] = a[i] * s }
      map i in 0:N { c[i] = t[i] + 1 }
    })");
  EXPECT_LE(loops_over("N", hazard.after()), 2);
}

TEST(Liveness, B3_APartialWriteKillsNothingBetween) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; out b: f64[2 * N]; tmp t: f64[2 * N]
    map j in 0:2 * N { t[j] = 7 }
    map i in 0:N { t[2 * i] = a[i] * a[i] }
    map j in 0:2 * N { b[j] = t[j] })");
  EXPECT_THAT(hazard.result("b", {{"N", 2}}), ElementsAre(Not(7), 7, Not(7), 7));
}

TEST(Liveness, B4_AConditionalWriteKillsNothing) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; out b: f64[N]; tmp t: f64[N]
    map i in 0:N { t[i] = a[i] }
    map i in 0:N { if a[i] < 0.1 { t[i] = 1 } }
    map i in 0:N { b[i] = 1 / t[i] })");
  EXPECT_EQ(count_nests(hazard.after()), 1);
  EXPECT_THAT(arrays_over("N", hazard.after()), IsEmpty());
}

TEST(Liveness, B5_EachBodyKeepsItsOwnRange) {
  const Hazard hazard(R"(symbol N; in a: f64[N]; out b, c: f64[N]
    map i in 1:N - 1 { b[i] = a[i - 1] + a[i + 1] }
    map i in 0:N { c[i] = a[i] })");
  EXPECT_EQ(count_nests(hazard.after()), 1);
  hazard.expect_same_when_compiled({{{"N", 1}}, {{"N", 2}}, {{"N", 70001}}});
}

constexpr std::string_view kDoubling = R"(tmp t: f64[N]
  map i in 0:N { t[i] = x[i] }
  map i in 0:N { y[i] = 2 * t[i] })";

void overlap_by_one(Arguments& arguments) {
  const std::int64_t n = arguments.sizes.at("N");
  Array memory = random_inputs(parse("symbol N; in m: f64[N + 1]"), arguments.sizes).arrays.at("m");
  arguments.arrays["x"] = memory.view(0, {n});
  arguments.arrays["y"] = memory.view(1, {n});
}

TEST(Aliasing, C1_ArraysThatMayAliasAreNeitherFusedNorRestricted) {
  const Hazard hazard("symbol N; in x: f64[N] may_alias; out y: f64[N] may_alias; " + std::string(kDoubling),
                      overlap_by_one);
  EXPECT_EQ(count_nests(hazard.after()), 2);
  EXPECT_THAT(hazard.remarks(), testing::AnyOf(Refuses("x", {Reason::MayAlias}), Refuses("y", {Reason::MayAlias})));
  for (const Device device : {Device::Cpu, Device::Cuda}) {
    const std::string source =
        generate(schedule(hazard.after(), {.device = device}).program, {.device = device}).source;
    EXPECT_THAT(source, Not(testing::ContainsRegex("restrict_* [xy][,); ]")));
  }
  hazard.expect_same_when_compiled({{{"N", 70001}}});
}

TEST(Aliasing, C1_OtherwiseOverlapIsRefusedAtTheCall) {
  const Hazard hazard("symbol N; in x: f64[N]; out y: f64[N]; " + std::string(kDoubling));
  EXPECT_EQ(count_nests(hazard.after()), 1);
  Arguments arguments{.sizes = {{"N", 5}}};
  overlap_by_one(arguments);
  EXPECT_THAT([&] { interpret(hazard.after(), arguments); }, FailsWith("'x' and 'y' overlap"));
}

// The graph has no views: an importer resolves a slice, a reshape or a reference to these accesses of the storage.
TEST(Aliasing, C2_DependencesAreOnTheUnderlyingStorage) {
  const Hazard slice(R"(symbol N; inout a: f64[N]; in c: f64[N]; out b: f64[N]
    map i in 0:N - 1 { a[i + 1] = c[i] * c[i] }
    map i in 0:N - 1 { b[i] = a[i] })");
  const Hazard reshape(R"(symbol N, M; inout a: f64[N * M]; in c: f64[N, M]; out b: f64[M, N]
    map i in 0:N, j in 0:M { a[i * M + j] = c[i, j] }
    map j in 0:M, i in 0:N { b[j, i] = a[j * N + i] })");
  const Hazard reference(R"(symbol N, P; inout a, d: f64[N]; in c: f64[N]; out b: f64[N]
    map i in 0:N - 1 { if P > 1 { a[i + 1] = c[i] } else { d[i] = c[i] } }
    map i in 0:N - 1 { b[i] = a[i] + d[i] })");
}

TEST(Aliasing, C3_AShrunkBufferGetsNewStrides) {
  const Hazard hazard(R"(symbol N, M; in a: f64[N, M]; out b: f64[N, M]; tmp t: f64[N, M, 4] strides(1, N, N * M)
    map i in 1:N, j in 0:M { for c in 0:4 { t[i, j, c] = a[i, j] * c + 1 } }
    map i in 1:N, j in 0:M { b[i, j] = t[i, j, 0] + t[i, j, 3] })");
  EXPECT_THAT(arrays_over("N", hazard.after()), IsEmpty());
  EXPECT_THAT(to_text(hazard.after()), Not(HasSubstr("strides")));
}

}  // namespace
}  // namespace sdfuse::core
