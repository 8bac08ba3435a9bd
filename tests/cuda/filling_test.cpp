// The rewrites that fill a card with threads, and keep their loads coalesced and in flight.
#include <fmt/core.h>

#include "graph/print.h"
#include "passes/schedule/cuda/streams.h"
#include "tests/cuda/rewrites.h"

namespace sdfuse::core {
namespace {

using testing::Each;
using testing::Field;
using testing::Ge;

double sectors_over_least(const OnCuda& program) {
  const emu::LaunchRecord& launch = program.recording.launches.at(0);
  return static_cast<double>(launch.traffic.sectors) / static_cast<double>(launch.traffic.least_sectors);
}

class Spread : public CudaRewrite {
 protected:
  Spread()
      : CudaRewrite("its inner maps go on the grid too",
                    "symbol B, N; in a: f64[B, N]; in last: i64[B]; inout b: f64[B, N]; inout s: f64[B]",
                    {{"B", 2}, {"N", 1000000}},
                    {{{"B", 0}, {"N", 3}}, {{"B", 2}, {"N", 0}}, {{"B", 1}, {"N", 1}}, {{"B", 5}, {"N", 300}}}) {}

  static constexpr std::string_view kTwoMaps = R"(map n in 0:B { tmp t: f64[N]
    map i in 0:N { t[i] = 2.0 * a[n, i] }
    map j in 0:N { b[n, j] = t[j] - t[N - 1 - j] } })";
};

TEST_F(Spread, EachInnerMapGetsAGrid) {
  const OnCuda program = expect_emulated(kTwoMaps);
  EXPECT_THAT(launches_at_hints(program),
              testing::AllOf(testing::SizeIs(2), Each(Field(&cuda::LaunchSite::blocks, Ge(528)))));
}

TEST_F(Spread, BoundsMayVaryByBlock) {
  for (const std::string_view body : {
           "map n in 0:B { map i in min(n, N):N { b[n, i] = a[n, i] } }",
           "map n in 0:B { map i in 0:(N // 2 if n == B - 1 else N) { b[n, i] = a[n, i] } }",
           "map n in 0:B { map i in 0:min(N, N + last[n]) { b[n, i] = a[n, i] } }",
           "map n in 0:B { if s[n] > 0.0 { map i in 0:N:2 { b[n, i] = a[n, i] } } }",
       }) {
    SCOPED_TRACE(body);
    EXPECT_THAT(launches_at_hints(expect_applied(body)), Each(Field(&cuda::LaunchSite::blocks, Ge(528))));
  }
  expect_emulated(R"(map n in 0:B { tmp first: i64; first = abs(last[n]) % 7
    map i in first:N - first { b[n, i] = a[n, i] + first } })");
}

TEST_F(Spread, StatementsBetweenTheMapsRunOnce) {
  expect_applied(R"(map n in 0:B { tmp old: f64
    old = s[n]; s[n] = old + 1.0
    map i in 0:N { b[n, i] = b[n, i] + old }
    if N > 0 { old = b[n, 0] }
    map i in 0:N { b[n, i] = b[n, i] * old } })");
}

TEST_F(Spread, IsRefusedWhereItGainsNothing) {
  expect_refused("map n in 0:B { map i in 0:N { s[n] += a[n, i] } }");
  expect_refused("map n in 0:B { map i in 0:N { b[n, i] = 1.0 }; for i in 1:N { b[n, i] = b[n, i - 1] * a[n, i] } }");
  hints = {{"B", 10000}, {"N", 1000}};
  expect_refused(kTwoMaps);
  hints = {{"B", 2}, {"N", 100}};
  expect_refused(kTwoMaps);
}

class MeshBlocks : public CudaRewrite {
 protected:
  explicit MeshBlocks(std::string mark)
      : CudaRewrite(
            std::move(mark),
            "symbol B, K, N; in a: f64[B, K, N]; in last: i64[B]; inout b: f64[B, K, N]; inout s: f64[B]",
            {{"B", 2}, {"K", 90}, {"N", 400000}},
            {{{"B", 2}, {"K", 0}, {"N", 3}}, {{"B", 1}, {"K", 2}, {"N", 0}}, {{"B", 3}, {"K", 5}, {"N", 300}}}) {}
};

class SteppedByHost : public MeshBlocks {
 protected:
  SteppedByHost() : MeshBlocks("the host steps through its ordered loop") {}

  static std::string levels(std::string_view range, std::string_view more = "") {
    return fmt::format("map n in 0:B {{ for k in {} {{ map i in 1:N {{ b[n, k, i] = b[n, k - 1, i - 1] }}; {} }} }}",
                       range, more);
  }
};

TEST_F(SteppedByHost, IsALoopAroundLongMapsInFewBlocks) {
  EXPECT_THAT(launches_at_hints(expect_applied(levels("1:K"))), Each(Field(&cuda::LaunchSite::blocks, Ge(528))));
  expect_refused(levels("1:K - abs(last[n])"));
  expect_refused(levels("1:K", "if s[n] > 0.0 { break }"));
  hints["N"] = 200;
  expect_refused(levels("1:K"));
}

class ExactAtomics : public MeshBlocks {
 protected:
  ExactAtomics() : MeshBlocks("the order of these updates does not show") {}

  static std::string rows(std::string_view blocks, std::string_view update) {
    return fmt::format(R"(map n in 0:{}, k in 0:K {{ tmp top: f64; top = 0.0
      map i in 0:N {{ top max= a[n, k, i] }}
      map i in 0:N {{ b[n, k, i] = a[n, k, i] - top }}
      s[n] {} top }})",
                       blocks, update);
  }
};

TEST_F(ExactAtomics, KeepOnTheGridWhatFewOwnersWouldRun) {
  hints = {{"B", 2}, {"K", 900}, {"N", 4000}};
  const std::string_view by_data = "min(B, abs(last[0]) + 1)";
  EXPECT_GE(launches_at_hints(expect_emulated(rows(by_data, "max="))).at(0).blocks, 900);
  expect_refused(rows(by_data, "+="));
  expect_refused(rows("B", "max="));
  OnCuda split(scheduled(rows("B", "+=")).before, {.hints = hints});
  EXPECT_GE(launches_at_hints(split).at(0).blocks, 264);
  split.expect_right_at({{{"B", 3}, {"K", 5}, {"N", 300}}});
}

/// Of the kernel that moves the most.
double main_blocks(const OnCuda& program) {
  return std::ranges::max(cuda::list_launches(program.scheduled, program.code, program.options.hints).launches, {},
                          &cuda::LaunchSite::bytes)
      .blocks;
}

TEST(FullCard, ColumnsBetweenBoundsInArraysGoOnTheGrid) {
  OnCuda program(R"(symbol B, K, N; in a: f64[B, K, N]; in last: i64[B]; inout b: f64[B, K, N]
    map n in 0:B { for k in 1:K { map i in 0:min(abs(last[n]) * 40, N) { b[n, k, i] = a[n, k, i] * b[n, k - 1, i] } } })",
                 {.hints = {{"B", 2}, {"K", 90}, {"N", 40000}}});
  EXPECT_EQ(program.code.kernels, 1);
  EXPECT_GE(main_blocks(program), 132);
  program.expect_right_at({{{"B", 2}, {"K", 0}, {"N", 3}}, {{"B", 3}, {"K", 19}, {"N", 70}}});
}

TEST(FullCard, RowsOfAnyNumberAndLengthAreSummedCoalesced) {
  for (const auto& [rows, length] :
       {std::pair{8, 20000000}, {100, 12000}, {260, 500000}, {5000000, 20}, {20000000, 5}}) {
    SCOPED_TRACE(length);
    OnCuda program("symbol M, N; in a: f64[M, N]; inout s: f64[M]; map i in 0:M, j in 0:N { s[i] += a[i, j] }",
                   {.hints = {{"M", rows}, {"N", length}}});
    EXPECT_GE(main_blocks(program), 264);
    if (rows == 100 || rows == 260) continue;
    program.expect_right_at({{{"M", 3}, {"N", 0}}, {{"M", 131}, {"N", 77}}});
    program.run(random_inputs(program.before, {{"M", std::min(rows, 256)}, {"N", std::min(length, 4096)}}),
                GpuLimits::kThreadsPerBlock);
    EXPECT_LE(sectors_over_least(program), 1.15);
  }
}

TEST(FullCard, FewColumnsTakeInNoWorkThatCouldFillIt) {
  const auto kernels = [](std::int64_t columns) {
    return OnCuda(R"(symbol K, N; in a: f64[K, N]; inout b: f64[K, N]; out c: f64[K, N]
      map i in 0:N { for k in 1:K { b[k, i] = b[k - 1, i] + a[k, i] } }
      map k in 0:K, i in 0:N { c[k, i] = exp(b[k, i]) })",
                  {.hints = {{"K", 2000}, {"N", columns}}})
        .code.kernels;
  };
  EXPECT_EQ(kernels(1500), 2);
  EXPECT_EQ(kernels(30000), 1);
}

class SweepTiles : public CudaRewrite {
 protected:
  SweepTiles()
      : CudaRewrite(
            "go through tiles in shared memory",
            "symbol K, N; in a: f64[N, K]; in w: f64[K]; inout b: f64[N, K]; inout c: f64[K, N]; inout s: f64[N]",
            {{"K", 128}, {"N", 100000}},
            {{{"K", 0}, {"N", 3}}, {{"K", 2}, {"N", 0}}, {{"K", 1}, {"N", 1}}, {{"K", 67}, {"N", 35}}}) {}

  static constexpr std::string_view kRunningSum =
      "map i in 0:N { tmp sum: f64; sum = 0.0; for k in 0:K { sum = sum + a[i, k] * w[k]; b[i, k] = sum } }";
  static constexpr std::string_view kSideBySide =
      "map i in 0:N { for k in 0:K { s[i] = s[i] * 0.5 + c[k, i]; c[k, i] = s[i] } }";
};

TEST_F(SweepTiles, CoalesceContiguousLevels) {
  OnCuda program = expect_emulated(kRunningSum);
  program.run(random_inputs(program.before, {{"K", 64}, {"N", 64}}), GpuLimits::kThreadsPerBlock);
  EXPECT_LE(sectors_over_least(program), 1.1);
  EXPECT_EQ(program.recording.launches.at(0).traffic.bank_conflicts, 0);
}

TEST_F(SweepTiles, StartAtASectorWhereverTheSweepDoes) {
  OnCuda program = expect_emulated("map i in 0:N { for k in 1:K { s[i] = s[i] * 0.5 + a[i, k]; b[i, k] = s[i] } }");
  program.run(random_inputs(program.before, {{"K", 128}, {"N", 32}}), GpuLimits::kThreadsPerBlock);
  EXPECT_LE(sectors_over_least(program), 1.02);
}

TEST_F(SweepTiles, KeepWhatPassesBetweenSweeps) {
  expect_emulated(R"(map i in 0:N { tmp up: f64[K]; tmp x: f64
    x = s[i]
    for k in 0:K { x = x * 0.5 + a[i, k]; up[k] = x }
    for k in K - 1:-1:-1 { x = x * 0.25 + up[k]; if k > 2 { b[i, k] = b[i, k] - x } }
    s[i] = x })");
}

TEST_F(SweepTiles, LeaveInMemoryWhatALaterLevelReads) {
  expect_applied("map i in 0:N { for k in 1:K { b[i, k] = b[i, k - 1] * a[i, k] } }");
  expect_applied("map i in 0:N { for k in 0:K { if a[i, k] > 0.0 { b[i, k] = s[i]; s[i] = a[i, k] } } }");
}

TEST_F(SweepTiles, ServeColumnsThatLieSideBySideOnlyIfTheyAreFew) {
  expect_refused(kSideBySide);
  hints = {{"K", 4096}, {"N", 1000}};
  expect_emulated(kSideBySide);
}

TEST_F(SweepTiles, NeedLongUniformSweeps) {
  expect_refused("map i in 0:N { for k in 0:K { s[i] = s[i] + a[i, k]; if s[i] > 1.0 { break } } }");
  expect_refused("map i in 0:N { for k in 0:min(i, K) { s[i] = s[i] + a[i, k] } }");
  expect_refused("map i in 0:N { for k in 0:K:2 { s[i] = s[i] + a[i, k] } }");
  hints = {{"K", 3}, {"N", 100000}};
  expect_refused(kRunningSum);
  hints = {{"K", 128}, {"N", 4}};
  expect_refused(kRunningSum);
}

TEST_F(SweepTiles, MustFitSharedMemory) {
  std::string sum = "s[i]";
  for (int shift = 0; shift < 24; ++shift) sum += fmt::format(" + a[(i + {}) % N, k]", shift);
  expect_refused("map i in 0:N { for k in 0:K { s[i] = " + sum + " } }");
}

/// Each stream of the loop, with whether it is loaded early and stored late.
std::string streams_in(const std::string& body) {
  const Program program = parse(
      "symbol K; in a: f64[K]; in at: i64[K]; inout b: f64[K + 1]; inout x, y: f64[K] may_alias; inout s: f64\n"
      "for k in 0:K { " +
      body + " }");
  Solver solver(program);
  std::string text;
  for (const cuda::Stream& stream :
       cuda::streams_of(program.body.nodes.at(0), solver, [](const Expr&) { return true; }))
    text += to_string(stream.memlet) + (stream.load_when ? " load" : "") + (stream.store_when ? " store" : "") + "; ";
  return text;
}

TEST(Streams, AreLoadedEarlyAndStoredLateOnlyWhereNothingCanTell) {
  EXPECT_EQ(streams_in("b[k] = b[k] + 1.0"), "b[k] load store; ");
  EXPECT_EQ(streams_in("b[k] = s; s = b[k]"), "b[k] store; ");
  EXPECT_EQ(streams_in("if k > 2 { s = a[k] }"), "a[k] load; ");
  EXPECT_EQ(streams_in("b[k + 1] = b[k]"), "b[k + 1]; ");
  EXPECT_EQ(streams_in("b[at[k]] = b[at[k]] + 1.0"), "at[k] load; ");
  EXPECT_EQ(streams_in("b[k // 2] = b[k // 2] + 1.0"), "");
  EXPECT_EQ(streams_in("b[K - 1 - k] = b[K - k]"), "b[K - 1 - k]; ");
  EXPECT_EQ(streams_in("b[K - k] = b[K - 1 - k]"), "b[K - 1 - k] load; b[K - k] store; ");
  EXPECT_EQ(streams_in("x[k] = y[k]"), "");
  EXPECT_EQ(streams_in("b[k] += 1.0 resolved"), "");
}

TEST(Streams, NeverLoadWhatTheLoopMightNotTouch) {
  EXPECT_EQ(streams_in("if s > 0.0 { s = a[k] }"), "");
  EXPECT_EQ(streams_in("s = a[k] if s > 0.0 else 1.0"), "");
  EXPECT_EQ(streams_in("s = a[k]; if s > 0.0 { break }"), "");
  EXPECT_EQ(streams_in("for l in 0:k { s = s + a[l] }"), "");
}

class Batches : public CudaRewrite {
 protected:
  Batches()
      : CudaRewrite("_ahead", "symbol K, N; in a: f64[K, N]; inout b: f64[K, N]; inout s: f64[N]",
                    {{"K", 80}, {"N", 20000}},
                    {{{"K", 0}, {"N", 3}}, {{"K", 1}, {"N", 1}}, {{"K", 17}, {"N", 2}}, {{"K", 39}, {"N", 70}}}) {}

  static constexpr std::string_view kSweep = "map i in 0:N { for k in 1:K { b[k, i] = b[k - 1, i] * a[k, i] } }";
};

TEST_F(Batches, LoadSeveralLevelsBeforeTheFirstIsUsed) {
  expect_emulated(kSweep);
  expect_applied("map i in 0:N { for k in K - 2:-1:-2 { b[k, i] = b[k, i] / (3.0 + b[k + 1, i]) + a[k, i] } }");
  expect_applied("map i in 0:N { for k in 0:K { if k + 1 < K { s[i] = s[i] * a[k + 1, i] } } }");
}

TEST_F(Batches, ServeThePassesOfATeamOverItsRow) {
  hints = {{"K", 2000}, {"N", 20000}};
  expect_emulated(R"(map k in 0:K { tmp top: f64; top = 1.0
    map i in 0:N { top max= a[k, i] }
    map i in 0:N { b[k, i] = b[k, i] / top } })")
      .expect_right_at({{{"K", 2}, {"N", 2500}}});
}

TEST_F(Batches, AreLeftOutWhereTheyGainNothing) {
  expect_refused("map i in 0:N { for k in 1:K { b[k, i] = b[k - 1, i] * 0.5 } }");
  hints = {{"K", 4}, {"N", 20000}};
  expect_refused(kSweep);
  hints = {{"K", 80}, {"N", 10000000}};
  expect_refused("map i in 0:N { tmp t: f64; t = 0.0; for k in 0:K { t = t + a[k, i] }; s[i] = t }");
}

class RowsPerThread : public CudaRewrite {
 protected:
  RowsPerThread()
      : CudaRewrite("_group", "symbol M, N; in a: f32[M, N]; inout b: f32[M, N]", {{"M", 4096}, {"N", 4096}},
                    {{{"M", 0}, {"N", 3}}, {{"M", 3}, {"N", 3}}, {{"M", 10}, {"N", 1}}, {{"M", 21}, {"N", 139}}}) {}

  static constexpr std::string_view kStencil =
      "map i in 1:M - 1, j in 1:N - 1 { b[i, j] = a[i - 1, j] + a[i, j] + a[i + 1, j] }";
};

TEST_F(RowsPerThread, ShareNeighboursAndStartAtASector) {
  OnCuda program = expect_emulated(kStencil);
  program.run(random_inputs(program.before, {{"M", 18}, {"N", 256}}), GpuLimits::kThreadsPerBlock);
  EXPECT_LE(sectors_over_least(program), 1.05);
}

TEST_F(RowsPerThread, NeedPlainRowsAndThreadsToSpare) {
  expect_refused("map i in 0:M:2, j in 1:N { b[i, j] = a[i, j - 1] + a[i, j] }");
  expect_refused("map i in 0:M, j in 1:N { for t in 0:3 { b[i, j] = b[i, j] * a[i, j - 1] } }");
  hints = {{"M", 300}, {"N", 300}};
  expect_refused(kStencil);
  hints = {{"M", 10000000}, {"N", 5}};
  expect_refused(kStencil);
}

TEST(Partials, RowsOfAChunkShareOnePassOverItsCopy) {
  OnCuda program(R"(symbol M, N; in a: f64[M, N]; in x: f64[N]; inout y: f64[N]
    map i in 0:M { tmp t: f64; t = 0.0
      map j in 0:N { t += a[i, j] * x[j] }
      map j in 0:N { y[j] += a[i, j] * t } })",
                 {.hints = {{"M", 4000}, {"N", 20000}}});
  EXPECT_THAT(cuda::list_launches(program.scheduled, program.code, program.options.hints).launches.at(0).blocks,
              Ge(264));
  program.expect_right_at({{{"M", 0}, {"N", 2}}, {{"M", 3}, {"N", 1}}, {{"M", 22}, {"N", 530}}});
}

}  // namespace
}  // namespace sdfuse::core
