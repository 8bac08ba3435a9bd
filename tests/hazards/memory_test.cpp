// Sizes that are far from those that the schedule expected.
#include <fmt/core.h>

#include "graph/traverse.h"
#include "passes/schedule/schedule.h"
#include "passes/storage/workspace.h"
#include "runtime/executable.h"
#include "tests/hazards/hazard.h"

namespace sdfuse::core {
namespace {

// For the 64 threads that workspace_bytes() counts with, or for a device.
constexpr std::int64_t kFixedBytes = 160 << 20;

Program lowered(const Program& program, const Options& options) {
  return schedule_within(program, optimize(program, options).program, options).program;
}

void expect_lean(std::string_view text) {
  const Program program = parse(text);
  const std::vector<Sizes> shapes = {{{"K", 16'000'000}, {"N", 1}},
                                     {{"K", 16'000'000}, {"N", 2}},
                                     {{"K", 16'000'000}, {"N", 5000}},
                                     {{"K", 100'000}, {"N", 70}},
                                     {{"K", 1}, {"N", 100'000'000}}};
  for (const Device device : {Device::Cpu, Device::Cuda}) {
    for (const Sizes& hints : {Sizes{}, Sizes{{"K", 4}, {"N", 1 << 24}}, Sizes{{"K", 1 << 24}, {"N", 4}}}) {
      const Program plain = lowered(program, {.device = device, .optimize = false, .hints = hints});
      const Program fused = lowered(program, {.device = device, .hints = hints});
      for (const Sizes& sizes : shapes) {
        EXPECT_LE(evaluate(workspace_bytes(fused), sizes).value(),
                  4 * evaluate(workspace_bytes(plain), sizes).value() + kFixedBytes)
            << "at " << testing::PrintToString(sizes) << " in\n"
            << to_text(fused);
      }
    }
  }
}

/// At sizes that make the schedule cut back, and at ordinary ones.
void expect_right_when_lean(std::string_view text) {
  const Program program = parse(text);
  for (const Backend backend : {Backend::Cpu, Backend::CudaEmu}) {
    const Options options{.device = backend == Backend::Cpu ? Device::Cpu : Device::Cuda};
    const std::unique_ptr<Executable> executable = make_executable(lowered(program, options), options, backend);
    std::vector<Sizes> all = {{{"K", 1}, {"N", 0}}, {{"K", 9}, {"N", 3}}, {{"K", 5}, {"N", 301}}};
    if (backend == Backend::Cpu) all.insert(all.end(), {{{"K", 70'000}, {"N", 9}}, {{"K", 5000}, {"N", 150}}});
    for (const Sizes& sizes : all) {
      Arguments arguments = random_inputs(program, sizes);
      const Arguments expected = interpreted(program, arguments);
      executable->run(arguments);
      EXPECT_EQ(first_difference(program, expected, arguments), std::nullopt) << testing::PrintToString(sizes);
    }
  }
}

std::string sweeps_over(std::string_view columns) {
  return fmt::format(R"(symbol K, N; assume K >= 1; in first, last: i32; in a: f64[K, N]; inout q: f64[K, N]
    tmp t: f64[K, N]
    for i in {0} {{ t[0, i] = a[0, i] }}
    for k in 1:K, i in {0} {{ t[k, i] = 0.5 * t[k - 1, i] + a[k, i] }}
    for k in K - 2:-1:-1, i in {0} {{ q[k, i] = t[k, i] - 0.5 * q[k + 1, i] }})",
                     columns);
}

constexpr std::string_view kScratchColumn = R"(
  for k in 0:K { t[k] = a[k, i] + (t[k - 1] if k > 0 else 0.0) }
  for k in 0:K { q[k, i] = t[K - 1 - k] - t[k] } })";

TEST(Memory, TallColumnsTakeFewerLanes) {
  expect_lean(sweeps_over("0:N"));
  expect_right_when_lean(sweeps_over("0:N"));
}

TEST(Memory, ColumnsBetweenBoundsFromDataTakeFewerWorkers) { expect_lean(sweeps_over("i64(first):i64(last)")); }

TEST(Memory, APrivateColumnIsNotCopiedForEachLane) {
  expect_lean("symbol K, N; in a: f64[K, N]; out q: f64[K, N]; map i in 0:N { tmp t: f64[K]" +
              std::string(kScratchColumn));
}

TEST(Memory, ASharedScratchColumnIsNotCopiedForEachWorker) {
  const std::string text =
      "symbol K, N; in a: f64[K, N]; out q: f64[K, N]; tmp t: f64[K]; for i in 0:N {" + std::string(kScratchColumn);
  expect_lean(text);
  expect_right_when_lean(text);
}

TEST(Memory, AnOrderedHistogramGetsFewCopiesOfManyBins) {
  expect_lean(R"(symbol K, N; in h: i32[K, N]; inout bins: i64[K]
    for k in 0:K, i in 0:N { bins[i64(h[k, i]) % K] = bins[i64(h[k, i]) % K] + 1 })");
}

TEST(Memory, ARingIsNoDeeperThanItsArray) {
  const char* text = R"(symbol K, N; in a: f64[K, N]; out q: f64[K, N]; tmp t: f64[K, N]
    for k in 0:K { call observe(k); map i in 0:N { t[k, i] = a[k, i] + (t[k - 100, i] if k >= 100 else 0.0); q[k, i] = t[k, i] } })";
  expect_lean(text);
  const Hazard hazard(text);
  EXPECT_EQ(evaluate(find_transient(hazard.after(), "t")->shape[0], {{"K", 1000}}), 101);
}

TEST(Memory, TheArraysOnAThreadsStackTakeAtMost48Kilobytes) {
  std::string text = "symbol N; in a: f64[300, N]; out q, r: f64[300, N]; tmp table, other: f64[3000]\n";
  text += "for k in 0:3000 { table[k] = f64(k); other[k] = f64(k) if k == 0 else other[k - 1] * 0.5 }\n";
  for (const char* result : {"q", "r"}) {
    text += fmt::format(R"(map i in 0:N {{ tmp t, u: f64[300]
      for k in 0:300 {{ t[k] = a[k, i] + (t[k - 1] if k > 0 else 0.0); u[k] = t[k] * (u[k - 1] if k > 0 else 1.0) }}
      for k in 0:300 {{ {}[k, i] = t[299 - k] - u[k] * table[i64(t[k] > 3.0)] * other[i64(u[k] > 1.0)] }} }}
    )",
                        result);
  }
  const Program program = parse(text);
  for (const Options& options : {Options{}, Options{.optimize = false}}) {
    const Program scheduled = lowered(program, options);
    std::int64_t bytes = 0;
    for_each_local(scheduled.body, [&](const ContainerPtr& local) {
      if (local->space != Space::Global) bytes += element_span(*local).as_int().value() * size_of(local->type);
    });
    EXPECT_LE(bytes, 48 << 10) << to_text(scheduled);
    Arguments arguments = random_inputs(program, {{"N", 70}});
    const Arguments expected = interpreted(program, arguments);
    make_executable(scheduled, options, Backend::Cpu)->run(arguments);
    EXPECT_EQ(first_difference(program, expected, arguments), std::nullopt);
  }
}

}  // namespace
}  // namespace sdfuse::core
