// Bounds that say "no limit", and arithmetic that wraps.
#include <fmt/core.h>

#include <limits>

#include "graph/extremes.h"
#include "graph/traverse.h"
#include "passes/schedule/schedule.h"
#include "runtime/executable.h"
#include "tests/hazards/hazard.h"

namespace sdfuse::core {
namespace {

constexpr std::int64_t kHighest = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t kLowest = std::numeric_limits<std::int64_t>::min();

using Pairs = std::vector<std::pair<std::int64_t, std::int64_t>>;

Pairs any_limits() {
  return {{kLowest, kHighest}, {kLowest + 1, kHighest - 1},
          {kHighest, kLowest}, {kHighest, kHighest},
          {kLowest, kLowest},  {2, kHighest},
          {kLowest, 5},        {2, 5}};
}

Program with_limits_as(bool are_symbols, std::string_view body) {
  return parse(fmt::format("symbol N; {}; in x: f64[N]; inout a, b: f64[N]; inout n: i64[N]; inout s: i64\n{}",
                           are_symbols ? "symbol lo, hi" : "in lo, hi: i64", body));
}

Arguments inputs_with(const Program& program, std::int64_t lo, std::int64_t hi) {
  if (program.symbols.size() > 1) return random_inputs(program, {{"N", 37}, {"lo", lo}, {"hi", hi}});
  Arguments inputs = random_inputs(program, {{"N", 37}});
  inputs.arrays.at("lo").set(0, Value::integer(lo));
  inputs.arrays.at("hi").set(0, Value::integer(hi));
  return inputs;
}

void expect_right_when_defined(const Program& program, const Arguments& inputs, Options options, std::int64_t lo,
                               std::int64_t hi) {
  options.defines = {{"lo", Value::integer(lo)}, {"hi", Value::integer(hi)}};
  const Program bound = schedule(optimize(program, options).program, options).program;
  EXPECT_EQ(
      first_difference(bound, interpreted(program, inputs), interpreted(bound, inputs, {.iteration_limit = 100'000})),
      std::nullopt)
      << "with -D in\n"
      << to_text(bound);
}

/// `lo` and `hi` are scalar inputs, symbols and defines in turn, on both targets.
void expect_right(std::string_view body, const Pairs& limits, std::initializer_list<bool> are_symbols = {false, true}) {
  for (const bool as_symbols : are_symbols) {
    const Program program = with_limits_as(as_symbols, body);
    for (const Backend backend : {Backend::Cpu, Backend::CudaEmu}) {
      const Options options{.device = backend == Backend::Cpu ? Device::Cpu : Device::Cuda, .verify_each = true};
      const Program optimized = optimize(program, options).program;
      const Program scheduled = schedule(optimized, options).program;
      const std::unique_ptr<Executable> executable = make_executable(scheduled, options, backend);
      for (const auto& [lo, hi] : limits) {
        SCOPED_TRACE(fmt::format("lo = {}, hi = {} in\n{}", lo, hi, to_text(scheduled)));
        const Arguments inputs = inputs_with(program, lo, hi);
        const Arguments expected = interpreted(program, inputs);
        for (const Program* form : {&optimized, &scheduled}) {
          ASSERT_EQ(first_difference(program, expected, interpreted(*form, inputs, {.iteration_limit = 100'000})),
                    std::nullopt);
        }
        Arguments compiled = inputs.clone();
        executable->run(compiled);
        EXPECT_EQ(first_difference(program, expected, compiled), std::nullopt);
        expect_right_when_defined(program, inputs, options, lo, hi);
      }
    }
  }
}

TEST(Overflow, GuardsBecomeBounds) {
  const std::string window = "map i in 0:N { if i <= hi and i > lo { a[i] = 1.0 } }";
  const std::string body = window + R"(
    for i in N - 2:-1:-1 { if i >= lo and i < hi { b[i] = b[i + 1] + 1.0 } }
    map i in 0:N { if i + 3 <= hi { n[i] = 1 } })";
  expect_right(body, any_limits());
  for_each_node(optimize(with_limits_as(true, window), {}).program.body,
                [](const Node& node) { EXPECT_EQ(node.as<Branch>(), nullptr); });
}

TEST(Overflow, BoundariesAreSplitOffVectorLoops) {
  expect_right("map i in 0:N { a[i] = x[i] if i <= hi else 0.5; b[i] = x[max(min(i, hi), 0)] if i > lo else 2.0 }",
               any_limits());
}

TEST(Overflow, BoundsAreShiftedReversedAndCounted) {
  expect_right(R"(tmp t: f64[N]
    map i in 0:N { t[i] = x[i] * 2.0 }
    for i in max(1, lo):min(N - 1, hi) { a[i] = a[i - 1] + t[i + 1] }
    map i in min(N - 1, hi):max(-1, lo):-1 { b[i] = b[i] + x[N - 1 - i] }
    map i in max(0, lo):min(N, hi):3 { s += n[i] })",
               any_limits());
}

TEST(Overflow, AnEmptyLoopStaysEmpty) {
  expect_right("map i in lo:hi { a[i] = 1.0; s += n[i] }; map i in lo:hi:2, j in 0:N { n[j] += i64(x[i] > 0.5) }",
               {{kHighest, kLowest}, {kHighest, 5}, {3, kLowest}, {kHighest, kHighest}, {3, 20}});
}

TEST(Overflow, NoHullStartsALoopThatAnEmptyOneEncloses) {
  expect_right(R"(tmp t: f64[2, N]; map k in 0:2, i in 0:N { t[k, i] = x[i] }
    map k in 0:min(lo, 2), i in 0:hi { t[k, i] = t[k, i] * 2.0 }
    map i in 0:N { a[i] = t[0, N - 1 - i] + t[1, i] })",
               {{0, kHighest}, {kLowest, kHighest}, {2, 5}});
}

TEST(Overflow, NorDoesLiftingIt) {
  expect_right("for k in 0:min(lo, 3) { map i in 0:hi { a[i] = a[i] * x[i] + k } }", {{0, kHighest}, {2, 5}});
}

TEST(Overflow, NorDoesReorderingIt) {
  expect_right("for k in max(0, hi):N { map i in 1:hi { a[i] fmax= x[k] } }", {{0, kLowest}, {0, 5}});
}

TEST(Overflow, ALoopWithoutAnEndRunsToItsBreak) {
  expect_right(R"(for i in 0:hi:2 { if i >= N { break }; a[i] = 1.0 }
    for i in N - 1:lo:-3 { if i < 0 { break }; b[i] = 2.0 })",
               {{kLowest, kHighest}, {kLowest + 1, kHighest - 1}, {2, 5}});
}

TEST(Overflow, AnIndexMayItselfBeExtreme) {
  expect_right(R"(map i in lo:hi { a[i - lo] = 1.0; n[i - lo] = i; if i > 7 { b[i - lo] = 2.0 } }
    for i in hi:lo:-2 { s = 3 * s + i % 5 })",
               {{kHighest - 30, kHighest}, {kLowest, kLowest + 30}, {kHighest, kLowest}, {2, 20}});
}

TEST(Overflow, AStepMayBeExtreme) {
  expect_right(R"(map i in 1:N:9223372036854775807 { a[i] = 1.0 }
    for i in lo:hi:4611686018427387904 { s = 3 * s + i // 8 })",
               any_limits());
}

TEST(Overflow, ArithmeticOnDataWrapsInGuards) {
  expect_right(R"(map i in 0:N { if hi + i >= hi { a[i] = 1.0 } else { a[i] = 2.0 } }
    map i in 0:N { if i < hi + 1 { b[i] = 3.0 } }
    map i in 0:N { if i >= lo - 1 and lo - i <= hi { n[i] = 4 } })",
               any_limits(), {false});
}

TEST(Overflow, StoredValuesWrap) {
  expect_right(R"(map i in 0:N {
      tmp t, u: i64
      n[i] = (3 * i * hi) % 3 + (4 * i + 4 * lo) // 4 % 7 + min(hi + i, hi + i + 1) % 5
      a[i] = 1.0 if hi + i > hi else 2.0
      t = hi
      t = t + i
      u = 6 * t
      if t >= hi { b[i] = f64(u % 3) }
    })",
               any_limits());
}

TEST(Overflow, APolynomialOfAnIndexWraps) {
  const Program program = parse(R"(symbol N; out a, b, c: i64[N]
    map i in 0:N { a[i] = (3 * i * i * i * i) % 3; b[i] = 3 * i * i * N * N % 3 }
    map i in 0:N { if 6 * i * i * i * N // 2 > 0 { c[i] = 1 } else { c[i] = 2 } })");
  const Sizes sizes{{"N", 50000}};
  EXPECT_THAT(optimize(program, {}).program, ComputesSameAs(program, sizes));
  EXPECT_THAT(optimize(program, {.optimize = false, .defines = {{"N", Value::integer(50000)}}}).program,
              ComputesSameAs(program, sizes));
}

TEST(Overflow, BoundsThatNoRewriteChangesStayAsWritten) {
  const char* body = "map i in lo - 1:hi { a[i] = x[i] }";
  EXPECT_THAT(optimize(with_limits_as(true, body), {}).program, HasBody(body));
}

TEST(Overflow, AssumptionsMakeLimitsNeedless) {
  const Program program =
      parse("symbol N, last; assume last >= 0, last <= N; out a: f64[N]; map i in 0:N { if i <= last { a[i] = 1.0 } }");
  const Program optimized = optimize(program, {}).program;
  EXPECT_THAT(optimized, ComputesSameAs(program, {{"N", 9}, {"last", 4}}));
  EXPECT_FALSE(has_limit(optimized.body.nodes.at(0)->as<Loop>()->end));
}

TEST(Overflow, AnIndexFarOutMayWrapIntoASubscript) {
  const Program program = parse(R"(symbol N; in x: f64[N]; out a: f64[N]
    map i in 9223372036854775607:9223372036854775607 + N // 2 {
      a[i - 9223372036854775607] = x[2 * (i - 9223372036854775607)]
    })");
  EXPECT_THAT(schedule(optimize(program, {}).program, {}).program, ComputesSameAs(program, {{"N", 7}}));
}

}  // namespace
}  // namespace sdfuse::core
