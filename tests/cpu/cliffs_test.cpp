// Programs whose plain schedule would be many times too slow, each beside the nearest one that must keep it.
#include "passes/schedule/cpu/kernels.h"
#include "tests/cpu/cpu_support.h"

namespace sdfuse::core {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(SmallWork, ALoopAroundLikelySmallMapsHasAVersionWithoutRegions) {
  const std::string filter = R"(symbol T, P; in taps: f64[P]; inout y: f64[T + P]
    for t in 0:T { tmp s: f64; s = 0.0; map p in 0:P { s += taps[p] * y[t + p] }; y[t + P] = s / f64(P + 1) })";
  const std::vector<Sizes> sizes = {{{"T", 0}, {"P", 3}}, {{"T", 9}, {"P", 16}}, {{"T", 2}, {"P", 70000}}};
  EXPECT_THAT(outcome_of(filter, sizes, {.hints = {{"P", 16}}}), HasSubstr("P < 200000) {"));
  EXPECT_THAT(outcome_of(filter, sizes, {.hints = {{"P", 900000}}}), Not(HasSubstr("P < 200000) {")));
}

TEST(SmallWork, TakesThreadsBesideALargerKernelOfTheSameLoop) {
  const std::string kernels = R"(map i in 0:N { a[i] = 0.5 * b[(7 * i) % M] }
    map j in 0:M { b[j] = b[j] + a[(3 * j) % N] })";
  const std::string head = "symbol T, M, N; assume M >= 1 and N >= 1; inout a: f64[N]; inout b: f64[M]; ";
  const std::vector<Sizes> sizes = {{{"T", 2}, {"M", 70000}, {"N", 30000}}};
  EXPECT_THAT(outcome_of(head + "for t in 0:T { " + kernels + " }", sizes), HasSubstr(">= 25000"));
  EXPECT_THAT(outcome_of(head + kernels, {}), Not(HasSubstr(">= 25000")));
}

TEST(SmallWork, IsNotMistakenForABatchWhoseLengthIsClamped) {
  const Program program = parse(R"(symbol M; inout a: f64[4000000]
    map i in 0:4000000 // max(M - 100, 1) { a[i] = 2.0 * a[i] })");
  EXPECT_EQ(evaluate(is_worth_threads(*program.body.nodes[0]), {{"M", 12}}), 1);
}

TEST(SmallWork, IsWholeInsideTheHostsOwnRegion) {
  const Program program = scheduled(parse("program p; symbol N; inout a: f64[N]; map i in 0:N { a[i] = a[i] + 1.0 }"));
  GeneratedCode code = generate(program, {});
  code.source += R"(extern "C" double in_a_team() {
  double total = 0;
#pragma omp parallel num_threads(2) reduction(+ : total)
  {
    double a[9000] = {};
    p_run(a, 9000, nullptr);
    total += (a[0] + a[8999]) / omp_get_num_threads();
  }
  return total;
})";
  EXPECT_EQ(load_compiled(library_job(code)).function<double()>("in_a_team")(), 2);
}

TEST(IndexArithmetic, DigitsOfOneNumberAreOneOffset) {
  const std::string head = "symbol D, H, W; inout a: f64[D, H, W]; for j in 1:D * H * W - 1 { ";
  const std::vector<Sizes> sizes = {{{"D", 2}, {"H", 3}, {"W", 5}}, {{"D", 2}, {"H", 0}, {"W", 5}}};
  EXPECT_THAT(outcome_of(head + "a[j // (H * W), j // W % H, j % W] = f64(j) }", sizes), HasSubstr("a[j] ="));
  EXPECT_THAT(outcome_of(head + "a[j // (H * W), j % H, j % W] = f64(j) }", sizes), Not(HasSubstr("a[j] =")));
}

TEST(IndexArithmetic, AReshapedSubscriptLosesItsDivisionsOnlyWhereTheDigitsFit) {
  const auto optimized = [](const std::string& columns, const std::string& element) {
    const Program before = parse(
        "symbol H, W; in a: f64[2 * H + 9, 2 * W + 9]; inout b: f64[H, W + 1]\n"
        "map i in 0:H, j in " +
        columns + " { b[i, j] = a[" + element + "] }");
    const Program after = optimize(before, {}).program;
    for (const std::int64_t width : {1, 2, 7}) EXPECT_THAT(after, ComputesSameAs(before, {{"H", 5}, {"W", width}}));
    return to_text(after.body);
  };
  EXPECT_THAT(optimized("0:W", "(i * W + j) // W, (i * W + j) % W"), HasSubstr("a[i, j]"));
  EXPECT_THAT(optimized("0:W", "(i * W + j) // (2 * W), (i * W + j) % (2 * W)"), HasSubstr("a[i // 2, "));
  EXPECT_THAT(optimized("0:W + 1", "(i * W + j) // W, (i * W + j) % W"), HasSubstr("% W"));
}

TEST(IndexArithmetic, AVectorLoopRunsOverOneQuotientAtATime) {
  std::vector<Sizes> sizes;
  for (const int divisor : {-3, 0, 1, 7, 500}) sizes.push_back({{"N", 100}, {"D", divisor}});
  const std::string code = outcome_of(
      "symbol N, D; inout a: i64[N]; map i in -9:N - 9 { a[i + 9] = i // D * 1000 + i % D + N // D }", sizes);
  EXPECT_THAT(code, HasSubstr("++quotient"));
  EXPECT_THAT(code, HasSubstr("const int64_t invariant"));
}

TEST(HeldElements, AreThoseThatEachStepReadsAndSomeStore) {
  const auto outcome = [](const std::string& step) {
    return outcome_of("symbol N, T; in a: f64[N]; inout z: f64[N, 2]; map i in 0:N { for t in 0:T { " + step + " } }",
                      {{{"N", 70}, {"T", 0}}, {{"N", 70}, {"T", 5}}});
  };
  const auto holds = HasSubstr("z has elements in scalars");
  EXPECT_THAT(outcome("if z[i, 0] + z[i, 1] > 0.3 { z[i, 1] = 0.5 * z[i, 0]; z[i, 0] = z[i, 0] - z[i, 1] }"), holds);
  EXPECT_THAT(outcome("if a[i] * t > 0.3 { z[i, 0] = z[i, 0] * a[i] }"), Not(holds));
  EXPECT_THAT(outcome("if z[i, 0] > z[i, t % 2] { z[i, 0] = z[i, 0] * a[i] }"), Not(holds));
  EXPECT_THAT(outcome("if a[i] > 0.5 { break }; if z[i, 0] > 0.0 { z[i, 0] = z[i, 0] - a[i] }"), Not(holds));
}

TEST(HeldElements, AreThePartsOfARecordThatEachStepStores) {
  EXPECT_THAT(outcome_of(R"(symbol N, T; inout z: f64[N, 2]
    map i in 0:N { for t in 0:T { z[i, 0] = 0.5 * (z[i, 0] - z[i, 1]); z[i, 1] = z[i, 1] * z[i, 0] } })",
                         {{{"N", 70}, {"T", 0}}, {{"N", 70}, {"T", 5}}}),
              HasSubstr("z has elements in scalars"));
}

TEST(TinyProducts, AreLoopsInAVersionOfTheLoopAroundThem) {
  const std::string turns = R"(symbol T, S, D; in turn: f64[T, D, D]; inout x: f64[S, D, D]
    for t in 0:T, s in 0:S { tmp next: f64[D, D]
      matmul next[0, 0] = x[s, 0, 0] dims(1, 2) @ turn[t, 0, 0] dims(1, 2) extents(D, D, D)
      map i in 0:D, j in 0:D { x[s, i, j] = 0.5 * next[i, j] } })";
  const std::vector<Sizes> sizes = {{{"T", 2}, {"S", 3}, {"D", 3}}, {{"T", 2}, {"S", 2}, {"D", 9}}};
  EXPECT_THAT(outcome_of(turns, sizes, {.hints = {{"D", 4}}}), HasSubstr("a version for tiny products"));
  EXPECT_THAT(outcome_of(turns, {}, {.hints = {{"D", 40}}}), Not(HasSubstr("a version for tiny products")));
}

TEST(Wavefronts, NeedDependencesThatReachABoundedWayAhead) {
  const std::vector<Sizes> sizes = {{{"M", 0}, {"N", 9}}, {{"M", 9}, {"N", 2}}, {{"M", 21}, {"N", 13}}};
  const auto outcome = [&](const std::string& loops, const std::string& neighbours, Device device) {
    return outcome_of(
        "symbol M, N; inout c: f64[M, N]; for " + loops + " { c[i, j] = (c[i, j] + " + neighbours + ") / 3.5 }", sizes,
        {.device = device});
  };
  const auto is_one = HasSubstr("runs as a wavefront");
  for (const Device device : {Device::Cpu, Device::Cuda}) {
    EXPECT_THAT(outcome("i in 1:M, j in 1:N - 1", "c[i - 1, j + 1] * c[i, j - 1]", device), is_one);
    EXPECT_THAT(outcome("i in M - 2:-1:-1, j in N - 2:0:-1", "c[i + 1, j] * c[i, j + 1]", device), is_one);
  }
  EXPECT_THAT(outcome("i in 1:M, j in 1:N - 1", "c[i - 1, N - 1] * c[i, j - 1]", Device::Cpu), Not(is_one));
}

TEST(TimeTiles, NeedMapsThatReachABoundedNumberOfRows) {
  const std::vector<Sizes> sizes = {{{"T", 2}, {"N", 40}}, {{"T", 5}, {"N", 2}}, {{"T", 35}, {"N", 150}}};
  const auto outcome = [&](const std::string& second) {
    return outcome_of(R"(symbol T, N; inout u, v: f64[N]
      for t in 0:T { map i in 0:N { v[i] = 0.5 * (u[max(i - 2, 0)] + u[min(i + 1, N - 1)]) }; )" +
                          second + " }",
                      sizes, {.cache_bytes = 0});
  };
  const auto is_tiled = HasSubstr("several steps run on each tile");
  EXPECT_THAT(outcome("map i in 1:N { u[i] = 0.5 * (v[i] + v[i - 1]) }"), is_tiled);
  EXPECT_THAT(outcome("map i in 1:N { u[i] = 0.5 * (v[i] + v[N - i]) }"), Not(is_tiled));
  EXPECT_THAT(outcome("map i in 1:N { u[i] = v[i] }; u[0] = u[N - 1]"), Not(is_tiled));
}

TEST(Contractions, ShareBlocksOfAnOperand) {
  const std::vector<Sizes> sizes = {{{"P", 0}, {"Q", 3}, {"R", 3}},
                                    {{"P", 3}, {"Q", 3}, {"R", 0}},
                                    {{"P", 67}, {"Q", 70}, {"R", 5}},
                                    {{"P", 2}, {"Q", 260}, {"R", 260}}};
  const auto outcome = [&](const std::string& nest) {
    return outcome_of("symbol P, Q, R; in a: f64[P, R]; in b: f64[R, Q]; in bt: f64[Q, R]; inout c: f64[P, Q]\n" + nest,
                      sizes);
  };
  const auto is_blocked = HasSubstr("the rows share blocks of b");
  EXPECT_THAT(outcome("map r in 0:R, p in 0:P, q in 0:Q { c[p, q] += a[p, r] * b[r, q] }"), is_blocked);
  EXPECT_THAT(outcome(R"(map p in 0:P, q in p:Q {
    c[p, q] = 1.0; for r in 0:R { c[p, q] = 0.5 * c[p, q] + a[p, r] * bt[q, r] }; c[p, q] = -c[p, q] })"),
              is_blocked);
  EXPECT_THAT(outcome("map p in 0:P, q in 0:Q { for r in 0:min(p, R) { c[p, q] = c[p, q] + a[p, r] * b[r, q] } }"),
              Not(is_blocked));
  EXPECT_THAT(outcome("map p in 0:P, q in 0:Q, r in 0:R { c[0, q] += a[p, r] * b[r, q] }"), Not(is_blocked));
}

TEST(Contractions, KeepTheSumsOfOneShortRowInRegisters) {
  const auto outcome = [](std::int64_t likely_columns) {
    return outcome_of(R"(symbol Q, R; in a: f64[R]; in b: f64[R, Q]; inout c: f64[Q]
      map q in 0:Q { for r in 0:R { c[q] = 0.5 * c[q] + a[r] * b[r, q] } })",
                      {{{"Q", 3}, {"R", 0}}, {{"Q", 21}, {"R", 5}}}, {.hints = {{"Q", likely_columns}, {"R", 6}}});
  };
  EXPECT_THAT(outcome(6), HasSubstr("the sums of the row stay in registers"));
  EXPECT_THAT(outcome(6000), Not(HasSubstr("in registers")));
}

TEST(Contractions, KeepTheSumsOfSeveralRowsInRegisters) {
  const std::vector<Sizes> sizes = {
      {{"P", 3}, {"Q", 3}, {"R", 0}}, {{"P", 2}, {"Q", 1}, {"R", 3}}, {{"P", 14}, {"Q", 21}, {"R", 5}}};
  const auto outcome = [&](const std::string& nest) {
    return outcome_of("symbol P, Q, R; in a: f64[P, R]; in b: f64[R, Q]; in bt: f64[Q, R]; inout c: f64[P, Q]\n" + nest,
                      sizes, {.hints = {{"P", 400}, {"Q", 32}, {"R", 16}}});
  };
  const auto is_blocked = HasSubstr("rows share b in registers");
  EXPECT_THAT(outcome("map r in 0:R, p in 0:P, q in 0:Q { c[p, q] += a[p, r] * b[r, q] }"), is_blocked);
  EXPECT_THAT(outcome("map p in 0:P, q in 0:Q { for r in 0:R { c[p, q] = 0.5 * c[p, q] + a[p, r] * b[r, q] } }"),
              is_blocked);
  EXPECT_THAT(outcome("map p in 0:P, q in 0:Q { for r in 0:min(p, R) { c[p, q] = c[p, q] + a[p, r] * b[r, q] } }"),
              Not(is_blocked));
  EXPECT_THAT(outcome("map p in 0:P, q in 0:Q, r in 0:R { c[p, q] += a[p, r] * bt[q, r] }"),
              Not(HasSubstr("in registers")));
}

}  // namespace
}  // namespace sdfuse::core
