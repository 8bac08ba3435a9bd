#include "tests/cpu/cpu_support.h"

namespace sdfuse::core {
namespace {

using testing::HasSubstr;
using testing::Not;

Program fields(std::string_view body) {
  return parse(R"(
    symbol M, N
    in a: f64[M, N]; in rows: f64[N, M]; in f: f32[M, N]; in bin: i32[N]
    inout c, d: f64[M, N]; inout g: f32[M, N + 1]; inout sums: f64[N, M]; inout flags: bool[M, N]; inout z: f64[M]
  )" + std::string(body));
}

const Sizes kLarge{{"M", 100}, {"N", 400'000}};

std::string source_of(std::string_view body, const Options& options = {.hints = kLarge}) {
  return generate(scheduled(fields(body), options), options).source;
}

struct TrafficCase {
  std::string name;
  std::string body;
  bool streams = false;
  bool prefetches = false;
  Sizes hints = kLarge;
};

class Traffic : public testing::TestWithParam<TrafficCase> {};

// With a cache of 100 kB, the first sizes take the plain path and the others the one for large data.
TEST_P(Traffic, IsPlannedWhereItHelpsAndChangesNoBit) {
  const Program before = fields(GetParam().body);
  const Options options{.fp = FpMode::Exact, .hints = GetParam().hints, .cache_bytes = 100'000};
  const Program after = scheduled(before, options);
  const GeneratedCode code = generate(after, options);
  EXPECT_EQ(code.source.find("sdf_stream(&") != std::string::npos, GetParam().streams) << code.source;
  EXPECT_EQ(code.source.find("sdf_prefetch<") != std::string::npos, GetParam().prefetches) << code.source;

  const LoadedEntry entry(after, Device::Cpu, library_job(code, {"-Wall", "-Wextra", "-Werror"}));
  for (const auto& [m, n] : {std::pair{3, 5}, {37, 1031}, {4001, 7}}) {
    const Arguments inputs = random_inputs(before, {{"M", m}, {"N", n}});
    Arguments actual = inputs.clone();
    run_entry(entry, before, actual);
    EXPECT_EQ(first_difference(before, interpreted(before, inputs), actual), std::nullopt) << m << " by " << n;
  }
}

INSTANTIATE_TEST_SUITE_P(
    Cases, Traffic,
    testing::Values(
        TrafficCase{
            "OutputsOfTwoAlignments",
            "map i in 0:M, j in 1:N { c[i, j] = a[i, j - 1]; g[i, j + 1] = f[i, j]; flags[i, j] = f[i, j] > 0.0 }",
            true, true},
        TrafficCase{"StoreInBothArms",
                    "map i in 0:M, j in 0:N { if a[i, j] > 0.0 { c[i, j] = 1.0 } else { c[i, j] = a[i, j] } }", true,
                    true},
        TrafficCase{"StoreInOneArm", "map i in 0:M, j in 0:N { if a[i, j] > 0.0 { c[i, j] = 1.0 } }"},
        TrafficCase{"InPlace", "map i in 0:M, j in 0:N { c[i, j] = c[i, j] + a[i, j] }"},
        TrafficCase{"Mirrored", "map i in 0:M, j in 0:N { c[i, N - 1 - j] = a[i, j] }"},
        TrafficCase{"Columns", R"(map j in 0:N { tmp t: f64; t = 0.0
          for k in 0:M { t = t + a[k, j]; c[k, j] = t }; for k in M-1:-1:-1 { d[k, j] = d[k, j] + t } })",
                    true, true},
        TrafficCase{"ShortRowsInOrder",
                    "map j in 0:N { tmp t: f64; t = 0.0; for k in M-1:-1:-1 { t = t + rows[j, k]; sums[j, k] = t } }",
                    false, true},
        TrafficCase{"SeveralPassesOverARow",
                    R"(map i in 0:M { tmp t: f64; t = 0.0
          map j in 0:N { t fmax= a[i, j] }; map j in 0:N { c[i, j] = c[i, j] - t } })",
                    false,
                    true,
                    {{"M", 40'000}, {"N", 1000}}}),
    [](const auto& traffic) { return traffic.param.name; });

TEST(TrafficPlan, NeedsLargeDataAndTuning) {
  const std::string_view copy = "map i in 0:M, j in 0:N { c[i, j] = a[i, j] }";
  EXPECT_THAT(source_of(copy), HasSubstr("sdf_fence();"));
  EXPECT_THAT(source_of(copy, {}), HasSubstr("sdf_exceeds_cache")) << "without hints the sizes decide at run time";
  EXPECT_THAT(source_of(copy, {.hints = {{"M", 100}, {"N", 1000}}}), Not(HasSubstr("sdf_exceeds_cache")));
  EXPECT_THAT(source_of(copy, {.optimize = false, .hints = kLarge}), Not(HasSubstr("sdf_exceeds_cache")));
  EXPECT_THAT(source_of("if M > 0 { map j in 0:N { c[0, j] = a[0, j] } }"), Not(HasSubstr("sdf_exceeds_cache")));
}

TEST(TrafficPlan, NeverLoadsASubscriptEarly) {
  const std::string source = source_of("map j in 0:N { for k in 0:M { c[k, j] = c[k, j] + a[bin[k % N] % M, j] } }");
  EXPECT_THAT(source, testing::ContainsRegex("sdf_prefetch<[0-9]+>.c,"));
  EXPECT_THAT(source, Not(testing::ContainsRegex("sdf_prefetch<[0-9]+>.a,")));
}

}  // namespace
}  // namespace sdfuse::core
