// What `explain` says of a program's launches, held against what the emulator sees.
#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <set>

#include "codegen/cuda/report/launches.h"
#include "io/load.h"
#include "sdfuse/sdfuse.h"
#include "tests/cuda/cuda_support.h"

namespace sdfuse::core {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Totals {
  double times = 0;
  double blocks = 0;
  double threads = 0;
};

/// Runs the program, and expects every figure of the list that is no guess.
cuda::LaunchList expect_the_emulators_launches(OnCuda& program, const Arguments& inputs, unsigned traced = 0) {
  program.run(inputs, traced);
  std::map<std::string, Totals> missing;
  for (const emu::LaunchRecord& launch : program.recording.launches) {
    if (launch.kernel.find("gemm_kernel") != std::string::npos) continue;
    Totals& totals = missing[launch.kernel];
    ++totals.times;
    totals.blocks += static_cast<double>(launch.blocks());
    totals.threads += static_cast<double>(launch.threads());
  }
  cuda::LaunchList list = cuda::list_launches(program.scheduled, program.code, inputs.sizes);
  for (const cuda::LaunchSite& site : list.launches) {
    Totals& totals = missing[site.kernel];
    totals.times -= site.times;
    totals.blocks -= site.times * site.blocks;
    totals.threads -= site.times * site.blocks * site.threads;
  }
  for (const cuda::LaunchSite& site : list.launches) {
    if (site.is_guess) missing.erase(site.kernel);
  }
  for (const auto& [kernel, totals] : missing) {
    EXPECT_EQ(totals.times, 0) << kernel;
    EXPECT_NEAR(totals.blocks, 0, 1e-6) << kernel;
    EXPECT_NEAR(totals.threads, 0, 1e-3) << kernel;
  }
  return list;
}

class ListedLaunches : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, ListedLaunches,
                         testing::Values("atax", "cg_step", "covariance", "four_edges", "heat3d", "hydrostatic",
                                         "jacobi2d", "triangular_solve", "two_layer_mlp", "until_converged"),
                         [](const auto& info) { return info.param; });

TEST_P(ListedLaunches, AreThoseThatTheEmulatorRuns) {
  OnCuda program(load_program("bench/graphs/" + GetParam() + ".sdfgz"), {});
  for (const std::int64_t extent : {4, 37}) {
    Sizes sizes;
    for (const std::string& symbol : program.before.symbols) sizes[symbol] = symbol == "T" ? 3 : extent;
    const Arguments inputs = random_arguments(program.before, {.sizes = sizes}, {.low = 0.5, .high = 1});
    const cuda::LaunchList list = expect_the_emulators_launches(program, inputs);
    EXPECT_EQ(std::ranges::any_of(list.launches, &cuda::LaunchSite::is_guess), GetParam() == "until_converged");
  }
}

TEST(LaunchList, FollowsTheHostsLoopsBranchesAndCounters) {
  OnCuda program(R"(program p; symbol N, T; inout a: f64[N]; inout b: f64[N]; tmp left: i64
    left = T
    while left > 0 {
      for t in 0:left {
        if t % 3 == 0 { map i in 100 * t:N { a[i] = a[i] + 1.0 } } else { map i in 0:N - 200 * t { b[i] = a[N - 1 - i] } }
        if t == 7 { break }
      }
      left = left - 2
    })",
                 {.optimize = false});
  for (const Sizes& sizes : {Sizes{{"N", 1100}, {"T", 11}}, Sizes{{"N", 0}, {"T", 2}}}) {
    const cuda::LaunchList list = expect_the_emulators_launches(program, random_inputs(program.before, sizes));
    EXPECT_EQ(list.launches.size(), sizes.at("N") > 0 ? 2 : 0);
    EXPECT_TRUE(std::ranges::none_of(list.launches, &cuda::LaunchSite::is_guess));
  }
}

TEST(LaunchList, SamplesALoopThatIsTooLongToFollow) {
  const OnCuda program(R"(program p; symbol N, T; inout a: f64[N]; inout b: f64[N]
    for t in 0:T { if t % 2 == 0 { map i in 0:N { a[i] = b[N - 1 - i] } } else { map i in 0:N { b[i] = a[i] } } })",
                       {.optimize = false});
  const cuda::LaunchList list =
      cuda::list_launches(program.scheduled, program.code, {{"N", 9}, {"T", 1'000'000'000'000}});
  ASSERT_EQ(list.launches.size(), 2);
  for (const cuda::LaunchSite& site : list.launches) EXPECT_NEAR(site.times, 5e11, 1e9);
}

TEST(LaunchList, GivesTheBytesAndSectorsThatTheEmulatorCounts) {
  for (const std::string_view body : {
           "map i in 0:N, j in 0:N { b[i, j] = 2.0 * a[i, j] }",
           "map i in 1:N - 1, j in 1:N - 1 { b[i, j] = a[i - 1, j] + a[i + 1, j] + a[i, j + 1] }",
           "map i in 0:N, j in 0:N // 8 { b[i, j] = a[i, 8 * j] }",
           "map i in 0:N // 2, j in 0:N { b[i, j] = a[2 * i, j] + a[2 * i + 1, j] }",
           "map i in 0:N { for k in 1:N { b[i, k] = b[i, k - 1] * a[i, k] } }",
           "map i in 0:N, j in 0:N { b[i, j] = a[j, i] }",
       }) {
    SCOPED_TRACE(body);
    OnCuda program(fmt::format("program p; symbol N; in a: f64[N, N]; inout b: f64[N, N]\n{}", body));
    const Arguments inputs = random_inputs(program.before, {{"N", 128}});
    const cuda::LaunchList list = expect_the_emulators_launches(program, inputs, GpuLimits::kThreadsPerBlock);
    ASSERT_EQ(list.launches.size(), 1);
    const emu::LaunchRecord& seen = program.recording.launches.at(0);
    std::set<std::tuple<bool, int, std::int64_t>> elements;
    for (const emu::AccessRecord& access : seen.accesses) {
      for (std::size_t at = 0; at < access.bytes; at += sizeof(double))
        elements.emplace(access.writes, access.allocation, access.offset + at);
    }
    EXPECT_NEAR(list.launches[0].bytes / static_cast<double>(sizeof(double) * elements.size()), 1, 0.1);
    double sectors = 0;
    double least = 0;
    for (const cuda::AccessSample& access : list.launches[0].warp.accesses) {
      sectors += access.repeats * static_cast<double>(access.sectors);
      least += access.repeats * static_cast<double>(access.least_sectors);
    }
    EXPECT_NEAR(sectors / least,
                static_cast<double>(seen.traffic.sectors) / static_cast<double>(seen.traffic.least_sectors), 0.15);
  }
}

Report explained(std::string_view text, const Sizes& sizes, bool optimizes = true) {
  return explain(sdfuse::Program::parse(std::string(text)),
                 {.target = Target::Cuda, .optimize = optimizes, .sizes = sizes});
}

std::vector<GpuWarning> warnings(std::string_view text, const Sizes& sizes, bool optimizes = true) {
  return explained(text, sizes, optimizes).gpu->warnings;
}

auto Warns(const std::string& kind, const std::string& cause) {
  return AllOf(testing::Field(&GpuWarning::kind, kind), testing::Field(&GpuWarning::cause, HasSubstr(cause)));
}

constexpr std::string_view kScale =
    "program p; symbol N; in a: f64[N]; out b: f64[N]\nmap i in 0:N { b[i] = 2.0 * a[i] }";

TEST(LaunchReport, ListsAWideKernelWithoutAWarning) {
  const Report report = explained(kScale, {{"N", 1 << 24}});
  ASSERT_EQ(report.gpu->launches.size(), 1);
  const KernelLaunch& launch = report.gpu->launches[0];
  EXPECT_EQ(launch.times, 1);
  EXPECT_EQ(launch.bytes, 16 << 24);
  EXPECT_EQ(launch.place.line, 2);
  EXPECT_THAT(report.gpu->warnings, IsEmpty());
  EXPECT_THAT(to_text(report), HasSubstr(launch.kernel));
  for (const std::string key : {"launches", "kernel", "blocks", "threads", "times", "bytes", "warnings"})
    EXPECT_THAT(to_json(report), HasSubstr('"' + key + '"'));
  EXPECT_EQ(explain(sdfuse::Program::parse(std::string(kScale))).gpu, std::nullopt);
}

TEST(LaunchReport, WarnsOfANarrowGridWithItsCause) {
  EXPECT_THAT(warnings(kScale, {{"N", 100}}), ElementsAre(Warns("narrow-grid", "at these sizes it has work for")));
  const std::string_view columns = R"(program p; symbol K, N; inout a: f64[K, N]
    map i in 0:N { for k in 1:K { a[k, i] = a[k, i] * a[k - 1, i] } })";
  EXPECT_THAT(warnings(columns, {{"K", 5000}, {"N", 512}}),
              ElementsAre(Warns("narrow-grid", "the loop over k runs in order, since each iteration goes on from")));
  EXPECT_THAT(warnings(columns, {{"K", 80}, {"N", 1 << 20}}), IsEmpty());
}

TEST(LaunchReport, WarnsOfOneThreadWithLongWork) {
  const std::string_view chain = "program p; symbol N; inout a: f64[N]\nfor i in 1:N { a[i] = sin(a[i - 1]) }";
  const Report report = explained(chain, {{"N", 1000000}});
  EXPECT_THAT(report.gpu->warnings, ElementsAre(Warns("one-thread", "the loop over i ")));
  EXPECT_THAT(to_text(report), AllOf(HasSubstr("warning  one thread runs"), HasSubstr("[one-thread]")));
}

TEST(LaunchReport, WarnsOfManyShortLaunchesOnly) {
  const std::string_view steps = R"(program p; symbol N; in steps: i64; inout a: f64[N]; inout b: f64[N]
    for t in 0:steps { map i in 0:N { b[i] = a[N - 1 - i] }; map i in 0:N { a[i] = b[i] + b[N // 2] } })";
  const Report report = explained(steps, {{"N", 100000}, {"steps", 500}}, false);
  EXPECT_THAT(report.gpu->launches, testing::Each(testing::Field(&KernelLaunch::times, 500)));
  EXPECT_THAT(report.gpu->warnings, Contains(Warns("many-launches", "the loop over t")));
  EXPECT_THAT(warnings(steps, {{"N", 1 << 24}, {"steps", 500}}, false), IsEmpty());
}

TEST(LaunchReport, WarnsOfAWaitInALoopOnly) {
  const std::string start = "program p; symbol N; inout a: f64[N]\n";
  const std::string step = "map i in 0:N { a[i] = a[i] / 2.0 }";
  const Report tested = explained(start + "while a[0] > 1.0 { " + step + " }", {{"N", 1 << 24}}, false);
  EXPECT_THAT(tested.gpu->warnings,
              ElementsAre(Warns("wait-in-loop", "it needs a to decide whether the loop goes on")));
  EXPECT_TRUE(tested.gpu->launches.at(0).guessed);
  const Report calling = explained(start + "for t in 0:5 { " + step + "; call show() }", {{"N", 1 << 24}});
  EXPECT_THAT(calling.gpu->warnings, ElementsAre(Warns("wait-in-loop", "the foreign function show")));
  EXPECT_EQ(calling.gpu->waits, 5);
  EXPECT_THAT(warnings(start + step + "; call show()", {{"N", 1 << 24}}), IsEmpty());
}

TEST(LaunchReport, WarnsOfRowsThatStartWithinASector) {
  const std::string_view columns = R"(program p; symbol K, N; inout a: f32[K, N]
    map i in 0:N { for k in 1:K { a[k, i] = a[k, i] * a[k - 1, i] } })";
  EXPECT_THAT(warnings(columns, {{"K", 80}, {"N", 1000001}}),
              ElementsAre(Warns("misaligned", "the rows of a are no multiple of 32 bytes")));
  EXPECT_THAT(warnings(columns, {{"K", 80}, {"N", 1000000}}), IsEmpty());
}

TEST(LaunchReport, WarnsOfMuchArithmeticForEachByte) {
  EXPECT_THAT(warnings("program p; symbol N; inout a: f32[N]\nmap i in 0:N { a[i] = sin(exp(a[i])) / log(cos(a[i])) }",
                       {{"N", 1 << 24}}),
              ElementsAre(Warns("arithmetic", "divisions, roots and math functions")));
}

TEST(LaunchReport, GivesTheCapOnRegisters) {
  const auto with_cap = [](int cap) {
    return explain(sdfuse::Program::parse(std::string(kScale)), {.target = Target::Cuda, .max_registers = cap});
  };
  EXPECT_EQ(with_cap(64).gpu->launches.at(0).max_registers, 64);
  EXPECT_THAT(to_text(with_cap(64)), HasSubstr("at most 64 registers"));
  EXPECT_THAT([&] { with_cap(8); }, testing::ThrowsMessage<sdfuse::Error>(HasSubstr("32")));
}

TEST(LaunchReport, WarnsOfUncoalescedAccessesWithTheirCause) {
  const auto of = [](const std::string& body) {
    return warnings(
        "program p; symbol N; in a: f64[N, N]; in pairs: f64[N, N, 2]; in at: i32[N]; inout b: f64[N, N]\n" + body,
        {{"N", 32768}}, false);
  };
  EXPECT_THAT(of("map i in 0:N, j in 0:N // 8 { b[i, j] = a[i, 8 * j] }"),
              ElementsAre(Warns("uncoalesced", "64 bytes apart: they skip the elements of a")));
  EXPECT_THAT(of("map i in 0:N, j in 0:N { b[i, j] = pairs[i, j, 1] }"),
              ElementsAre(Warns("uncoalesced", "interleaves")));
  EXPECT_THAT(of("map i in 0:N, j in 0:N { b[i, j] = a[j, i] }"),
              ElementsAre(Warns("uncoalesced", "a is contiguous in its dimension 1")));
  EXPECT_THAT(of("map i in 0:N { for k in 1:N { b[i, k] = b[i, k - 1] * a[i, k] } }"),
              ElementsAre(Warns("uncoalesced", "is contiguous along the loop over k, which runs in order")));
  EXPECT_THAT(of("map i in 0:N, j in 0:N { b[i, j] = a[i, at[j]] }"),
              ElementsAre(Warns("indirect", "loads a subscript")));
  EXPECT_THAT(of("map i in 0:N, j in 1:N { b[i, j] = a[at[i], j - 1] }"), IsEmpty());
}

}  // namespace
}  // namespace sdfuse::core
