// The rewrites that save launches, waits and copies in the host's loops.
#include <fmt/core.h>

#include "tests/cuda/rewrites.h"

namespace sdfuse::core {
namespace {

class SwappedBuffers : public CudaRewrite {
 protected:
  SwappedBuffers()
      : CudaRewrite("alternate between two buffers",
                    "symbol N, T; inout a, b: f64[N]; inout x: f64[N] may_alias; in y: f64[N] may_alias; inout n: i64",
                    {{"N", 10000000}, {"T", 10}},
                    {{{"N", 9}, {"T", 0}}, {{"N", 1}, {"T", 2}}, {{"N", 300}, {"T", 3}}, {{"N", 40}, {"T", 4}}}) {}

  static std::string steps(std::string_view first, std::string_view second, std::string_view range = "1:N - 1") {
    return fmt::format("for t in 0:T {{ tmp u, v: f64[N]; map i in {0} {{ {1} }}; map i in {0} {{ {2} }} }}", range,
                       first, second);
  }
};

TEST_F(SwappedBuffers, MoveEachFieldTwiceInAStep) {
  const OnCuda program = expect_emulated(steps("u[i] = a[i - 1] + a[i + 1] + t", "a[i] = u[i]"));
  double bytes = 0;
  for (const cuda::LaunchSite& site : launches_at_hints(program)) bytes += site.times * site.bytes;
  EXPECT_NEAR(bytes / 10 / 10000000, 16, 1);
  expect_applied(steps("u[i] = b[i - 1] - a[i + 1]; v[i] = a[i - 1]", "a[i] = a[i] + u[i]; b[i] = v[i] * a[i]"));
}

TEST_F(SwappedBuffers, NeedEachPointToPassItsOwnValue) {
  expect_refused(steps("u[i] = a[i - 1]", "a[i] = u[N - 1 - i]"));
  expect_refused(steps("u[i] = a[i - 1]", "a[N - 1 - i] = u[i]"));
  expect_refused(steps("u[i] = a[i - 1]", "if u[i] > 0.0 { a[i] = u[i] }"));
  expect_refused(steps("b[i] = a[i - 1]", "a[i] = b[i]"));
  expect_refused(steps("u[i] = y[i - 1]", "x[i] = u[i]"));
}

TEST_F(SwappedBuffers, MustSaveTrafficAndTakeNoMoreMemory) {
  expect_refused(steps("u[i] = a[i - 1]", "a[i] = u[i]", "1:N // 2"));
  expect_refused(steps("u[i] = a[i - 1] + b[i + 1]", "a[i] = u[i]; b[i] = -u[i]"));
  hints["T"] = 1;
  expect_refused(steps("u[i] = a[i - 1]", "a[i] = u[i]"));
}

TEST_F(SwappedBuffers, NeedTheSameSetupInEachStep) {
  const auto with_setup = [](std::string_view value) {
    return fmt::format(R"(for t in 0:T {{ tmp u: f64[N]; tmp c: f64; c = {}
      map i in 1:N {{ u[i] = a[i - 1] * c }}; map i in 1:N {{ a[i] = u[i] }} }})",
                       value);
  };
  expect_applied(with_setup("b[0]"));
  expect_refused(with_setup("a[N - 1]"));
  expect_refused(with_setup("f64(t)"));
}

class OneBlock : public CudaRewrite {
 protected:
  OneBlock()
      : CudaRewrite(
            "one block runs them all", "symbol M, N, T; assume M >= 2, N >= 2; inout a, b: f64[M, N]",
            {{"M", 500}, {"N", 500}, {"T", 100}},
            {{{"M", 2}, {"N", 2}, {"T", 0}}, {{"M", 5}, {"N", 300}, {"T", 2}}, {{"M", 2}, {"N", 8200}, {"T", 1}}}) {}

  static constexpr std::string_view kRows = "for k in 1:M { map j in 1:N { a[k, j] = a[k - 1, j - 1] + b[k, j] } }";
};

TEST_F(OneBlock, RunsALoopOfShortMapsUnlessTheyTurnOutLong) {
  OnCuda program = expect_emulated(kRows);
  program.run(random_inputs(program.before, {{"M", 4}, {"N", 300}, {"T", 0}}));
  EXPECT_EQ(program.recording.launches.size(), 1);
  program.run(random_inputs(program.before, {{"M", 4}, {"N", 8200}, {"T", 0}}));
  EXPECT_EQ(program.recording.launches.size(), 3);
}

TEST_F(OneBlock, JoinsTheBoundaryUpdatesOfAStep) {
  const OnCuda program = expect_emulated(R"(for t in 0:T {
    map i in 0:M, j in 0:N { b[i, j] = b[i, j] + a[i, j] }
    map j in 0:N { a[0, j] = b[1, j] }
    map i in 0:M { a[i, 0] = a[i, 1] }
    map j in 0:N { a[M - 1, j] = a[M - 2, j] } })");
  EXPECT_EQ(launches_at_hints(program).size(), 2);
}

TEST_F(OneBlock, TakesMapsWhoseLengthTheLoopsAroundItBound) {
  expect_applied(R"(for t in 0:T {
    map i in 0:M, j in 0:N { b[i, j] = b[i, j] + a[i, j] }
    for k in 1:M { map j in t + 1:N { a[k, j] = a[k - 1, j - 1] + b[k, j] } } })");
}

TEST_F(OneBlock, IsNotGivenLongWork) {
  expect_refused("for k in 1:M { map j in 1:N { for t in 0:T { a[k, j] = a[k, j] * a[k - 1, j - 1] } } }");
  expect_refused("for k in 1:M { map j in 0:N { a[k, j // 2] max= a[k - 1, j] } }");
  expect_refused("map j in 0:N { a[0, j] = b[1, j] }; map i in 0:M { a[i, 0] = a[i, 1] }");
  hints["N"] = 100000;
  expect_refused(kRows);
}

class Substitutions : public CudaRewrite {
 protected:
  Substitutions()
      : CudaRewrite("this substitution goes in blocks of rows", "symbol N; in l: f64[N, N]; inout x, y: f64[N]",
                    {{"N", 9000}}, {{{"N", 0}}, {{"N", 1}}, {{"N", 140}}}) {}

  static constexpr std::string_view kForward = R"(for i in 0:N { tmp s: f64; s = y[i]
    for j in 0:i { s = s - l[i, j] * x[j] }
    x[i] = s / (99.0 + l[i, i]) })";
};

TEST_F(Substitutions, TakeTwoLaunchesForEachBlockOfRows) {
  OnCuda program = expect_emulated(kForward);
  program.expect_right_at({{{"N", 256}}, {{"N", 257}}});
  double launches = 0;
  for (const cuda::LaunchSite& site : launches_at_hints(program)) launches += site.times;
  EXPECT_LT(launches, 9000 / 60);
}

TEST_F(Substitutions, GoUpOrDownAndByRowsOrColumns) {
  expect_applied("for i in N - 1:-1:-1 { for j in N - 1:i:-1 { x[i] = x[i] - l[i, j] * x[j] }; x[i] = x[i] / 99.0 }");
  expect_applied("for j in 0:N { x[j] = x[j] / 99.0; map i in j + 1:N { x[i] = x[i] - l[i, j] * x[j] } }");
  expect_applied("for j in N - 1:-1:-1 { x[j] = x[j] / 99.0; map i in 0:j { x[i] = x[i] - l[i, j] * x[j] } }");
}

TEST_F(Substitutions, KeepEachSumsOrderAndEachDependence) {
  expect_refused("for i in N - 1:-1:-1 { for j in i + 1:N { x[i] = x[i] - l[i, j] * x[j] }; x[i] = x[i] / 99.0 }");
  expect_refused("for i in 0:N { for j in 0:i { x[i] = x[i] - l[i, j] * x[i - 1 - j] }; x[i] = x[i] / 99.0 }");
  expect_refused("for i in 1:N { x[i] = x[i - 1]; for j in 0:i { x[i] = x[i] - l[i, j] * x[j] }; x[i] = x[i] / 99.0 }");
  expect_refused("for j in 0:N { x[j] = x[N - 1] / 99.0; map i in j + 1:N { x[i] = x[i] - l[i, j] * x[j] } }");
}

TEST_F(Substitutions, NeedAWholeLargeTriangle) {
  expect_refused(
      "for i in 0:N { for j in 0:i { x[i] = x[i] - l[i, j] * x[j] }; x[i] = x[i] / 99.0; if y[i] > 0.9 { break } }");
  expect_refused("for i in 0:N { for j in 0:i // 2 { x[i] = x[i] - l[i, j] * x[j] }; x[i] = x[i] / 99.0 }");
  hints["N"] = 100;
  expect_refused(kForward);
}

class Factorizations : public CudaRewrite {
 protected:
  Factorizations()
      : CudaRewrite("this factorization goes by columns", "symbol N; inout a: f64[N, N]", {{"N", 2000}},
                    {{{"N", 0}}, {{"N", 1}}, {{"N", 19}}}) {}

  static std::string cholesky(std::string_view factor) {
    return fmt::format(R"(for i in 0:N {{
      for j in 0:i {{
        for k in 0:j {{ a[i, j] = a[i, j] - a[i, k] * {} }}
        a[i, j] = a[i, j] / a[j, j] }}
      for k in 0:i {{ a[i, i] = a[i, i] - a[i, k] * a[i, k] }}
      a[i, i] = sqrt(9.0 + abs(a[i, i])) }})",
                       factor);
  }
};

TEST_F(Factorizations, LaunchForEachColumnAndNotForEachElement) {
  double launches = 0;
  const OnCuda program = expect_emulated(cholesky("a[j, k]"));
  for (const cuda::LaunchSite& site : launches_at_hints(program)) launches += site.times;
  EXPECT_LE(launches, 2 * 2000);
}

TEST_F(Factorizations, AreLeftAloneIfARowNeedsTheOneBefore) { expect_refused(cholesky("a[i - 1, j]")); }

class UnwatchedLoops : public CudaRewrite {
 protected:
  UnwatchedLoops()
      : CudaRewrite("the host waits only now and then", "symbol N; assume N >= 1; inout a: f64[N]; out steps: i64[1]",
                    {{"N", 500000}}, {{{"N", 1}}, {{"N", 300}}}) {}

  static std::string halving(std::string_view more = "", std::string_view condition = "top > 0.001") {
    return fmt::format(R"(tmp top: f64; tmp count: i64; top = 1.0; count = 0
      while {} {{
        top = 0.0; map i in 0:N {{ a[i] = a[i] * 0.5; top max= abs(a[i]) }}
        count = count + 1; {} }}
      steps[0] = count)",
                       condition, more);
  }
};

TEST_F(UnwatchedLoops, EndAfterTheSameIteration) {
  expect_emulated(halving());
  expect_applied(halving("", "top > 0.001 and count < 8"));
  expect_applied(halving("", "top > 2.0"));
}

TEST_F(UnwatchedLoops, NeedLaunchesThatNoIterationChanges) {
  expect_refused(halving("map i in min(count, N):N { a[i] = -a[i] }"));
  expect_refused(halving("map i in 0:N, j in 0:min(count, 2) { a[i] max= -1.0 }"));
  expect_refused(halving("if count == 3 { break }"));
}

TEST_F(UnwatchedLoops, AreLeftAloneWhereWaitsCostLittle) {
  expect_refused(halving("", "count < 3"));
  hints["N"] = 100000000;
  expect_refused(halving());
}

TEST(Fetches, AValueComesOnceUntilItChanges) {
  const auto waits = [](std::string_view between) {
    OnCuda program(fmt::format(R"(symbol N; assume N >= 1; inout n: i64[1]; inout a, b: f64[N]
      map i in 0:min(n[0], N) {{ a[i] = 1.0 }}; {}
      map i in 0:min(n[0] + 1, N) {{ b[i] = a[N - 1 - i] }})",
                               between),
                   {.optimize = false});
    EXPECT_THAT(program.scheduled, ComputesSameAs(program.before, {{"N", 9}}));
    return cuda::list_launches(program.scheduled, program.code, {{"N", 9}}).waits.size();
  };
  EXPECT_EQ(waits(""), 1);
  EXPECT_EQ(waits("n[0] = n[0] + 1"), 2);
}

}  // namespace
}  // namespace sdfuse::core
