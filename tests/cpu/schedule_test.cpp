#include "analysis/updates.h"
#include "graph/names.h"
#include "tests/cpu/cpu_support.h"

namespace sdfuse::core {
namespace {

using testing::HasSubstr;
using testing::Not;
using Level = Mapping::Level;

constexpr std::string_view kDeclarations = R"(
  symbol M, N
  in a, b: f64[M, N]; in at: f64[N, M]; in x: f64[N]; in w: f64[M]; in bin: i32[N]; in mode: i32
  inout c: f64[M, N]; inout y: f64[N]; inout z: f64[M]; inout s: f64[2]; inout counts: i64[16]
)";

Program nest(std::string_view body) { return parse(std::string(kDeclarations) + std::string(body)); }

// Large hints choose the schedules for large sizes, which must hold for all.
Options for_large_sizes(FpMode fp = FpMode::Precise) { return {.fp = fp, .hints = {{"M", 4000}, {"N", 5000}}}; }

// Generated code has no atomics, so it relies on this.
void expect_no_contention(const Program& marked) {
  const Program program = with_unique_names(marked);
  Analyses analyses(program);
  const std::function<void(const Body&)> check = [&](const Body& body) {
    for (const NodePtr& node : body.nodes) {
      for (const Body* inner : bodies_of(*node)) check(*inner);
      if (node->as<Loop>() == nullptr || node->as<Loop>()->mapping.level == Level::None) continue;
      // That chunks are disjoint is beyond the solver, since their bounds are data.
      if (node->as<Loop>()->index.starts_with("chunk")) continue;
      for (const StorageEffects& storage : analyses.effects(node).storages()) {
        const bool is_updated = std::ranges::count(storage.writes, Use::Update, &Site::use) > 0;
        EXPECT_FALSE(is_updated && iterations_collide(analyses, {}, node, *storage.container)) << to_text(program);
      }
    }
  };
  check(program.body);
}

struct Shape {
  std::string name;
  std::string body;
};

class Schedule : public testing::TestWithParam<Shape> {};

TEST_P(Schedule, ComputesTheSameForAnyHintsAndSizes) {
  const Program before = nest(GetParam().body);
  for (const Options& options :
       {for_large_sizes(), Options{.optimize = false}, Options{.hints = {{"M", 3}, {"N", 90000}}},
        Options{.hints = {{"M", 90000}, {"N", 12}}}}) {
    const Program after = scheduled(before, options);
    expect_no_contention(after);
    for (const auto& [m, n] : {std::pair{0, 3}, {3, 0}, {1, 1}, {2, 2}, {5, 70}, {130, 300}}) {
      ASSERT_THAT(after, ComputesSameAs(before, {{"M", m}, {"N", n}})) << m << " by " << n;
    }
  }
}

TEST_P(Schedule, CompilesWithoutWarningsAndComputesTheSame) {
  const Program before = nest(GetParam().body);
  const Options options = for_large_sizes();
  const Program after = scheduled(before, options);
  const LoadedEntry entry(after, Device::Cpu, library_job(generate(after, options), {"-Wall", "-Wextra", "-Werror"}));
  const Arguments inputs = random_inputs(before, {{"M", 301}, {"N", 530}});
  Arguments actual = inputs.clone();
  run_entry(entry, before, actual);
  EXPECT_EQ(first_difference(before, interpreted(before, inputs), actual, kRoundingTolerance), std::nullopt);
}

std::string long_branch() {
  std::string statements;
  for (int i = 0; i < 60; ++i) statements += "u = u * 0.5 + v * a[k, j]; v = v * 0.25 - u * x[j]\n";
  return R"(map j in 0:N {
    tmp u, v: f64; tmp small: f64[3]; tmp row: i64; tmp wet: bool
    u = x[j]; v = 0.0; small[0] = 0.0; small[1] = 0.0; small[2] = 0.0
    for k in 0:M {
      row = M - 1 - k; wet = a[k, j] > 0.0
      if wet { )" +
         statements + R"(
        if u > v { for q in 0:3 { small[q] = small[q] + w[row] } } else { small[bin[j] % 3] = v }
      } else if mode > 1 { u = b[row, j] }
      c[k, j] = u + small[1] + f64(wet)
    }
  })";
}

INSTANTIATE_TEST_SUITE_P(
    Shapes, Schedule,
    testing::Values(
        Shape{"Pointwise", "map j in 0:N, i in 0:M { c[i, j] = exp(a[i, j]) if b[i, j] > 0.0 else x[j] }"},
        Shape{"Transposed", "map i in 0:M, j in 0:N { c[i, j] = at[j, i] + a[i, j] }"},
        Shape{"Strided", "map i in M-1:-1:-2, j in 1:N:3 { c[i, j] = a[i, j - 1] }"},
        Shape{"Triangular", "map i in 0:M, j in 0:min(i, N) { c[i, j] = a[i, j]; z[i] += b[i, j] }"},
        Shape{"Guards", R"(map i in 0:M, j in 0:N {
          if i >= 1 and j >= 1 and j < N - 1 { c[i, j] = a[i - 1, j - 1] + a[i, j + 1] } else if j == 0 { c[i, j] = 1.0 }
          if j != N - 2 and i == M // 2 and j == N // 2 { c[i, j] = 2.0 } })"},
        Shape{"Wrapping",
              "map i in 0:M, j in 0:N { c[i, j] = a[i, (j + 1) % N] + a[i, (j - 2) % N] + x[max(j - 1, 0)] }"},
        Shape{"ToScalars", "map i in 0:M, j in 0:N { s[0] += a[i, j]; if b[i, j] > 0.0 { s[1] max= b[i, j] } }"},
        Shape{"ToRowsAndColumns", "map i in 0:M, j in 0:N { z[i] += a[i, j] * x[j]; y[j] += a[i, j] * w[i] }"},
        Shape{"ToColumns", "map j in 0:N { tmp t: f64; t = 0.0; map i in 0:M { t += a[i, j] }; y[j] = t * 2.0 }"},
        Shape{"RowThenScatter", R"(map i in 0:M { tmp t: f64; tmp row: f64[N]; t = 0.0
          map j in 0:N { row[j] = a[i, j] * x[j]; t += row[j] }; map j in 0:N { y[j] += row[j] * t } })"},
        Shape{"Histogram", "map i in 0:M, j in 0:N { counts[(bin[j] + i) % 16] += 1 }"},
        Shape{"UpdateThatNeverRuns", "map i in 0:M, j in 0:N { if a[i, j] > 5.0 { y[N + 7] += 1.0 } }"},
        Shape{"UpdateBesideAWrite", "if N > 0 { map j in 1:N { y[0] += x[j]; y[j] = x[j] } }"},
        Shape{"UpdatesOfTwoKinds",
              "map j in 0:N { if j < 2 { counts[bin[j] % 4] += 1 } else { counts[4 + j % 2] max= j } }"},
        Shape{"Columns", R"(map j in 0:N { tmp t: f64[M]; tmp carry: f64; carry = x[j]
          for k in 0:M { if k >= 1 { carry = carry * 0.5 + a[k - 1, j] }; t[k] = carry }
          for k in M-1:-1:-1 { carry = t[k] - carry * 0.5; c[k, j] = carry }; s[0] += carry })"},
        Shape{"RowsInOrder", "map i in 0:M { for j in 0:N { z[i] = z[i] * 0.5 + a[i, j] } }"},
        Shape{"ColumnsThatBreak", R"(map j in 0:N { tmp t: f64; t = 0.0
          for k in 0:M { if a[k, j] > 0.9 { break }; t = t + a[k, j] }; for k in 0:M { c[k, j] = t } })"},
        Shape{"BreaksInNestedArms", R"(map j in 0:N { tmp t: f64; tmp last: i64; t = 0.0; last = -1
          if x[j] > -0.5 { for k in 0:M {
            if a[k, j] > 0.5 { t = t + 1.0; if b[k, j] > 0.5 { break }; c[k, j] = t } else if k == 9 { last = -2; break }
            last = k
          } }
          for k in 0:M { c[k, j] = c[k, j] + f64(last) } })"},
        Shape{"UniformCodeThatNoLaneReaches",
              "map j in 0:N { if x[j] > 5.0 { for k in 0:i64(counts[99]) { y[j] = 0.0 } }; for k in 0:M { c[k, j] = "
              "1.0 } }"},
        Shape{"LongBranches", long_branch()}, Shape{"Tiles", R"(map ti in 0:M:16, tj in 0:N:64 { tmp t: f64[16, 64]
          map i in ti:min(ti + 16, M), j in tj:min(tj + 64, N) { t[i - ti, j - tj] = a[i, j] * 2.0 }
          map i in ti:min(ti + 16, M), j in tj:min(tj + 64, N) { c[i, j] = t[i - ti, j - tj] } })"},
        Shape{"Pack", R"(pack { map j in 0:N { y[j] = x[j] }; map i in 0:M, j in 0:N { c[i, j] = a[i, j] }
          for i in 1:M { z[i] = z[i - 1] }; map j in 0:N { s[0] += x[j] }; counts[0] = 1 })"},
        Shape{"BoundThatTheMapOverwrites", "counts[0] = min(N, 16); map j in 0:counts[0] { counts[j] = 3 }"},
        Shape{"WrittenForAGpu", R"(map i in 0:M grid(x) { tmp t: f64[4] space(shared)
          map j in 0:4 block(x, 4) { t[j] = w[i] }; barrier; map j in 0:N block(x, 32) { c[i, j] = t[j % 4] } })"}),
    [](const auto& shape) { return shape.param.name; });

std::string text_of(std::string_view body, const Options& options = for_large_sizes()) {
  return to_text(scheduled(nest(body), options).body);
}

TEST(CpuSchedule, PutsUnitStrideInnermost) {
  EXPECT_THAT(scheduled(nest("map j in 0:N, i in 0:M { c[i, j] = a[i, j] + c[i, j] }"), for_large_sizes()),
              HasBody("map i in 0:M grid(x), j in 0:N block(x) { c[i, j] = a[i, j] + c[i, j] }"));
}

TEST(CpuSchedule, UnoptimizedMapsRunOnThreadsAsWritten) {
  EXPECT_THAT(scheduled(nest("for k in 0:2 { map j in 0:N, i in 0:M { c[i, j] = a[i, j] } }"), {.optimize = false}),
              HasBody("for k in 0:2 { map j in 0:N grid(x), i in 0:M { c[i, j] = a[i, j] } }"));
}

TEST(CpuSchedule, TinyMapsGetNoThreads) {
  EXPECT_EQ(count_level(scheduled(nest("map j in 0:16 { counts[j] = j }")), Level::Grid), 0);
}

TEST(CpuSchedule, LanesSinkBelowOrderedLoops) {
  const Program after = scheduled(
      nest("map j in 0:N { tmp t: f64; t = 0.0; for k in 0:M { t = t + a[k, j]; c[k, j] = t } }"), for_large_sizes());
  ASSERT_EQ(find_transient(after, "t")->rank(), 1);
  EXPECT_THAT(to_text(after.body), testing::ContainsRegex("for k in 0:M .\n *map j in [^\n]* block"));
}

TEST(CpuSchedule, LanesThatBreakAreMaskedOff) {
  EXPECT_THAT(text_of("map j in 0:N { for k in 0:M { if a[k, j] > 0.9 { break }; y[j] = y[j] + a[k, j] } }"),
              testing::AllOf(HasSubstr("running"), testing::ContainsRegex("block.x. .[^}]*a.k, j.")));
}

TEST(CpuSchedule, LevelsAwayFromBothEndsHaveNoGuards) {
  EXPECT_THAT(text_of("map j in 0:N { for k in 0:M { if k > 0 { y[j] = y[j] + a[k - 1, j] }; c[k, j] = y[j] } }"),
              testing::ContainsRegex("if k > 0 .\n *map j[^\n]*\n *y.j. = [^\n]*\n *c.k, j. ="));
}

TEST(CpuSchedule, RowsThatUpdateOneRowShareAPassOverIt) {
  const std::string_view transposed = "map i in 0:M, j in 0:N { y[j] += a[i, j] * w[i] }";
  EXPECT_THAT(text_of(transposed), HasSubstr("a[i + 3, j]"));
  EXPECT_THAT(text_of(transposed, for_large_sizes(FpMode::Exact)), Not(HasSubstr("i + 3")));
}

TEST(CpuSchedule, AScalarStatementGetsALoopOfItsOwn) {
  const Program calls = nest("map j in 0:N { tmp t: f64; t = exp(x[j]); y[j] = sqrt(fmax(t, 0.5)) / (t + 1.0) }");
  const Program scatters =
      nest("map j in 0:N { tmp k: i64; k = i64(fmin(sqrt(abs(x[j])) * 16.0, 15.0)); counts[k] += 1 }");
  for (const Program& before : {calls, scatters}) {
    const Program after = scheduled(before, for_large_sizes(FpMode::Exact));
    EXPECT_THAT(to_text(after.body), testing::ContainsRegex("block.x. .[ \n]*[^\n]*sqrt"));
    EXPECT_THAT(after, ComputesSameAs(before, {{"M", 1}, {"N", 1500}}));
  }
  EXPECT_EQ(find_transient(scheduled(calls, for_large_sizes()), "t")->rank(), 0) << "here exp has a vector form";
}

TEST(CpuSchedule, ATreeOverSeveralMapsDividesOutsideItsVectorLoop) {
  const Program after = scheduled(nest("map k in 0:3, i in 0:M, j in 0:N { s[0] += a[i, j] tree(3) }"));
  EXPECT_THAT(to_text(after.body), HasSubstr("= a[i, j]"));
}

TEST(CpuSchedule, TheInteriorHasNoGuards) {
  EXPECT_THAT(text_of("map i in 0:M, j in 0:N { if j < N - 1 { c[i, j] = c[i, j] + x[j + 1] } }"),
              testing::ContainsRegex("map j in 0:N - 1 block.x. .[ \n]*c.i, j. ="));
}

TEST(CpuSchedule, OwnersNeedNoPartialResults) {
  EXPECT_THAT(text_of("map j in 0:N, i in 0:M { z[i] += a[i, j] }"), Not(HasSubstr("partials")));
  EXPECT_THAT(text_of("map i in 0:M, j in 0:N { s[0] += a[i, j] }"), HasSubstr("s_partials"));
}

TEST(CpuSchedule, UpdatesThatOthersMayReadStayOnOneThread) {
  const Program before = nest("map j in 0:N { counts[bin[j] % 8] += counts[8 + bin[j] % 8 * i64(mode > 9)] }");
  const Program unknown = nest("map j in 0:N { counts[bin[j]] += 1; y[j] = f64(counts[bin[j] + bin[0] + 8]) }");
  const Optimized after = schedule(unknown, for_large_sizes());
  EXPECT_EQ(count_level(after.program, Level::Grid) + count_level(after.program, Level::Block), 0);
  ASSERT_EQ(after.remarks.size(), 1);
  EXPECT_THAT(to_string(after.remarks[0]), HasSubstr("one thread"));
  EXPECT_THAT(scheduled(before, for_large_sizes()), ComputesSameAs(before, {{"N", 40}}));
}

TEST(CpuSchedule, ExactNeverRegroupsAFloatSum) {
  const Program after = scheduled(nest("map j in 0:N { s[0] += x[j] }"), for_large_sizes(FpMode::Exact));
  EXPECT_THAT(after, HasBody("map j in 0:N { s[0] += x[j] }"));
}

TEST(CpuSchedule, PrivateArraysOfSymbolicSizeAreSlicesOfTheWorkspace) {
  const Program after = scheduled(
      nest("map i in 0:M { tmp t: f64[N]; map j in 0:N { t[j] = a[i, j] }; map j in 0:N { c[i, j] = t[N - 1 - j] } }"));
  EXPECT_EQ(find_transient(after, "t")->space, Space::Global);
  EXPECT_GT(after.body.nodes[0]->as<Loop>()->mapping.width, 0);
}

class Tree : public testing::TestWithParam<Shape> {};

TEST_P(Tree, KeepsEveryBit) {
  const Program before = nest(GetParam().body);
  const Options exact = for_large_sizes(FpMode::Exact);
  const Program after = scheduled(before, exact);
  expect_no_contention(after);
  const auto executable = make_executable(after, exact, Backend::Cpu);
  for (const auto& [m, n] : {std::pair{0, 3}, {2, 0}, {1, 1}, {1, 256}, {3, 257}, {256, 256}, {131, 523}}) {
    const Arguments inputs = random_inputs(before, {{"M", m}, {"N", n}});
    const Arguments expected = interpreted(before, inputs);
    EXPECT_EQ(first_difference(before, expected, interpreted(after, inputs, {.shuffle_seed = 1})), std::nullopt);
    Arguments actual = inputs.clone();
    executable->run(actual);
    EXPECT_EQ(first_difference(before, expected, actual), std::nullopt) << m << " by " << n;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Shapes, Tree,
    testing::Values(
        Shape{"Whole", "map i in 0:M, j in 0:N { s[0] += a[i, j] tree(2); c[i, j] = b[i, j]; s[1] += x[j] tree(2) }"},
        Shape{"Strided", "map i in M-1:-1:-1, j in 1:N:2 { s[0] += a[i, j] tree(2) }"},
        Shape{"PerRow", "map i in 0:M { map j in 0:N { z[i] += a[i, j] tree(1) } }"},
        Shape{"PerColumn", "map j in 0:N { map i in 0:M { y[j] += a[i, j] tree(1) } }"},
        Shape{"OfGrowingLength", "for i in 0:M { map j in 0:min(i, N) { z[i] += a[i, j] tree(1) } }"},
        Shape{"OfTwoDepths", "map i in 0:M, j in 0:N { s[0] += a[i, j] tree(2); z[i] += b[i, j] tree(1) }"}),
    [](const auto& shape) { return shape.param.name; });

}  // namespace
}  // namespace sdfuse::core
