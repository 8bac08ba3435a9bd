#include <fmt/core.h>

#include "runtime/cuda/nvrtc.h"
#include "runtime/cuda/resources.h"
#include "tests/cuda/cuda_support.h"

namespace sdfuse::core {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::vector<Sizes> kLengths = {{{"N", 0}}, {{"N", 1}}, {{"N", 255}}, {{"N", 257}}, {{"N", 9001}}};
const std::vector<Sizes> kShapes = {
    {{"M", 0}, {"N", 3}}, {{"M", 3}, {"N", 0}}, {{"M", 1}, {"N", 1}}, {{"M", 37}, {"N", 301}}, {{"M", 530}, {"N", 5}}};

constexpr std::string_view kScale = "symbol N; in a: f32[N]; out b: f32[N]; map i in 0:N { b[i] = 2 * a[i] }";

TEST(Kernels, AStreamTakesWideAccessesWhateverItsAlignment) {
  OnCuda program(kScale);
  EXPECT_THAT(program.code.functions.at(0).source,
              testing::AllOf(HasSubstr("sdf_load("), HasSubstr("__restrict__"), HasSubstr("__launch_bounds__(256)")));
  program.expect_right_at(kLengths);
  Arguments shifted = random_inputs(program.before, {{"N", 1001}});
  for (auto& [name, array] : shifted.arrays) array = array.view(1, {1000});
  shifted.sizes["N"] = 1000;
  program.expect_right_on(shifted);
}

TEST(Kernels, OnlyRowsThatStartAlignedTakeWideAccesses) {
  const auto source = [](std::int64_t length) {
    return OnCuda("symbol M, N; in w: f32[N]; inout a: f32[M, N]; map i in 0:M, j in 0:N { a[i, j] = a[i, j] * w[j] }",
                  {.hints = {{"N", length}}})
        .code.source;
  };
  EXPECT_THAT(source(2000), HasSubstr("sdf_load("));
  EXPECT_THAT(source(2001), Not(HasSubstr("sdf_load(")));
}

TEST(Kernels, BytesMoveEightAtATime) {
  EXPECT_THAT(
      OnCuda("symbol N; in a: u8[N]; out b: u8[N]; map i in 0:N { b[i] = a[i] + 1 }").code.functions.at(0).source,
      testing::AllOf(HasSubstr("sdf_load("), HasSubstr("sdf_store("), Not(HasSubstr("ahead"))));
}

TEST(Kernels, TheUserMayChooseTheBlock) {
  OnCuda program("symbol M, N; out b: f64[M, N]; map i in 0:M, j in 0:N { b[i, j] = i - j }",
                 {.block_shape = {{16, 4, 1}}});
  program.expect_right_at(kShapes);
  EXPECT_THAT(program.recording.launches.at(0).block, ElementsAre(16, 4, 1));
  EXPECT_THAT([] { OnCuda(kScale, {.block_shape = {{64, 32, 1}}}); }, FailsWith("64 x 32 x 1"));
}

TEST(Kernels, ATransposeGoesThroughSharedMemory) {
  OnCuda program("symbol M, N; in a: f64[M, N]; out b: f64[N, M]; map i in 0:M, j in 0:N { b[j, i] = a[i, j] }");
  EXPECT_GT(program.code.functions.at(0).shared_bytes, 0);
  program.expect_right_at(kShapes);
}

TEST(Kernels, ACostlyProducerOfAStencilFillsASharedTile) {
  OnCuda program(R"(symbol M, N; in a: f64[M + 2, N + 2]; out b: f64[M, N]; tmp t: f64[M + 2, N + 2]
    map i in 0:M + 2, j in 0:N + 2 { t[i, j] = sqrt(abs(a[i, j])) / (1.0 + sqrt(2.0 + a[i, j])) / sqrt(3.0 - a[i, j]) }
    map i in 0:M, j in 0:N { b[i, j] = t[i, j + 1] + t[i + 1, j] + t[i + 1, j + 1] + t[i + 1, j + 2] + t[i + 2, j + 1] })",
                 {.hints = {{"M", 8000}, {"N", 8000}}});
  EXPECT_EQ(program.code.kernels, 1);
  EXPECT_GT(program.code.functions.at(0).shared_bytes, 0);
  program.expect_right_at(kShapes);
}

TEST(Kernels, ReductionsUseNoAtomics) {
  for (const FpMode fp : {FpMode::Precise, FpMode::Exact}) {
    OnCuda whole("symbol N; in a: f64[N]; inout s: f64[1]; map i in 0:N { s[0] += a[i] }", {.fp = fp});
    OnCuda both(R"(symbol M, N; in a: f64[M, N]; inout rows: f64[M]; inout columns: f64[N]
      map i in 0:M, j in 0:N { rows[i] += a[i, j]; columns[j] += a[i, j] })",
                {.fp = fp});
    EXPECT_THAT(whole.code.source + both.code.source, Not(HasSubstr("atomic")));
    whole.expect_right_at(kLengths);
    both.expect_right_at(kShapes);
  }
}

TEST(Kernels, ARowGetsABlockOrAWarp) {
  for (const std::int64_t length : {64, 4096}) {
    OnCuda program(R"(symbol M, N; inout a: f64[M, N]; tmp s: f64[M]
      map i in 0:M { s[i] = 1.0 }
      map i in 0:M, j in 0:N { s[i] += a[i, j] * a[i, j] }
      map i in 0:M, j in 0:N { a[i, j] = a[i, j] / s[i] })",
                   {.hints = {{"M", 100000}, {"N", length}}});
    EXPECT_EQ(program.code.kernels, 1);
    EXPECT_THAT(program.code.functions.at(0).source, HasSubstr(length == 64 ? "sdf_warp_reduce" : "sdf_block_reduce"));
    program.expect_right_at(kShapes);
  }
}

TEST(Kernels, TheStatementsAroundATallReductionJoinItsSecondKernel) {
  const std::string mean = R"(
    map j in 0:N { s[j] = 0.0 }
    map i in 0:M, j in 0:N { s[j] += a[i, j] }
    map j in 0:N { mean[j] = s[j] / 3.0 })";
  const std::string head = "symbol M, N; in a: f64[M, N]; out mean, spread: f64[N]; tmp s: f64[N]";
  const Options tall{.hints = {{"M", 1000000}, {"N", 12}}};
  OnCuda once(head + mean, tall);
  EXPECT_EQ(once.code.kernels, 2);
  once.expect_right_at(kShapes);
  // In one kernel the two would get 12 blocks.
  OnCuda twice(head + mean + R"(
    map j in 0:N { spread[j] = 0.0 }
    map i in 0:M, j in 0:N { spread[j] += abs(a[i, j] - mean[j]) })",
               tall);
  EXPECT_EQ(twice.code.kernels, 4);
  twice.expect_right_at(kShapes);
}

TEST(Kernels, AHistogramCountsInSharedMemory) {
  OnCuda program(R"(symbol N, B; assume B >= 1; in a: f64[N]; inout bins: u32[B]
    map i in 0:N { bins[min(i64(abs(a[i]) * B), B - 1)] += 1 })");
  EXPECT_GT(program.code.functions.at(0).shared_bytes, 0);
  program.expect_right_at({{{"N", 0}, {"B", 1}}, {{"N", 9001}, {"B", 7}}, {{"N", 9001}, {"B", 50000}}});
}

constexpr std::string_view kTwoTransposes = R"(symbol M, N; in a: f64[M, N]; out b: f64[N, M]
  in c: f32[N + 1, M]; out d: f32[M, N + 1]
  map i in 0:M, j in 0:N { b[j, i] = a[i, j] }
  map i in 0:N + 1, j in 0:M { d[j, i] = c[i, j] })";

TEST(Packs, CostTheSharedMemoryOfTheirLargestMember) {
  OnCuda packed(kTwoTransposes);
  const OnCuda apart(kTwoTransposes, {.disabled = {Rule::Pack}});
  ASSERT_EQ(packed.code.kernels, 1);
  ASSERT_EQ(apart.code.kernels, 2);
  EXPECT_EQ(packed.code.functions[0].shared_bytes,
            std::max(apart.code.functions[0].shared_bytes, apart.code.functions[1].shared_bytes));
  packed.expect_right_at(kShapes);
}

TEST(Packs, GiveTheBitsOfSeparateLaunches) {
  constexpr std::string_view kTwoSums = R"(symbol M, N; in a: f64[N]; in b: f64[M]; inout s, t: f64[1]
    map i in 0:N { s[0] += a[i] }
    map i in 0:M { t[0] += b[i] })";
  OnCuda packed(kTwoSums);
  OnCuda apart(kTwoSums, {.disabled = {Rule::Pack}});
  EXPECT_LT(packed.code.kernels, apart.code.kernels);
  const Arguments inputs = random_inputs(packed.before, {{"N", 20011}, {"M", 7001}});
  EXPECT_EQ(first_difference(packed.before, apart.run(inputs), packed.run(inputs)), std::nullopt);
}

TEST(Packs, HoldDisjointSlicesOfOneArray) {
  OnCuda program(R"(symbol M, N; assume M >= 0, N >= 0; inout a: f64[M + N]
    map i in 0:M { a[i] = a[i] + 1.0 }
    map i in M:M + N { a[i] = a[i] * 2.0 })");
  EXPECT_EQ(program.code.kernels, 1);
  program.expect_right_at(kShapes);
}

TEST(KernelNames, FollowFromTheContent) {
  const std::string name = OnCuda(kScale).code.functions.at(0).name;
  EXPECT_THAT(name, testing::MatchesRegex("sdf_test_b_[0-9a-f]{12}"));
  EXPECT_EQ(OnCuda("\n\n" + std::string(kScale)).code.functions.at(0).name, name);
  EXPECT_NE(OnCuda("symbol N; in a: f32[N]; out b: f32[N]; map i in 0:N { b[i] = 3 * a[i] }").code.functions.at(0).name,
            name);
}

TEST(Indices, DivideBySizesOfEitherSignAndWidth) {
  OnCuda program(R"(symbol N, D, F; in a: f64[7, 5]; out b: f64[N]
    map i in 0:N { b[i] = a[(i * F - 40) // D % 7, (i - 9) % D % 5] })");
  EXPECT_THAT(program.code.source, testing::AllOf(HasSubstr("sdf_divide<sdf_index>"), HasSubstr("sdf_inverse(D)")));
  for (const std::int64_t divisor : {1L, 3L, 64L, 0L, -3L, 2147483647L, 2147483648L}) {
    for (const std::int64_t factor : {1L, -3000000L, 30000000L, 1L << 40})
      program.expect_right_at({{{"N", 90}, {"D", divisor}, {"F", factor}}});
  }
}

TEST(Source, NamesEachSizeOnceAndKeepsStatementsShort) {
  std::string sum = "0.0";
  for (int shift = 0; shift < 30; ++shift) sum += fmt::format(" + a[i, j + {}]", shift);
  OnCuda program(
      "symbol M, N, P; in a: f64[M, max(N, P) // 3 + 30]; out b: f64[M, max(N, P) // 3]\n"
      "map i in 0:M, j in 0:max(N, P) // 3 { b[i, j] = " +
      sum + " }");
  const std::string& kernel = program.code.functions.at(0).source;
  EXPECT_THAT(kernel, Not(testing::ContainsRegex("\\bP\\b")));
  EXPECT_THAT(kernel, HasSubstr("const double a_here = a["));
  program.expect_right_at({{{"M", 3}, {"N", 2}, {"P", 100}}});
}

/// A sweep down each column of `a` that keeps `count` values alive, for the output `name`.
std::string hungry_sweep(const std::string& name, int count, const std::string& in_each_step = "") {
  std::string start;
  std::string step;
  std::string sum = "0.0";
  for (int n = 0; n < count; ++n) {
    start += fmt::format("tmp v{0}: f64; v{0} = {0}\n", n);
    step += fmt::format("v{0} = v{0} * a[k, i] + v{1}\n", n, (n + 1) % count);
    sum += fmt::format(" + v{}", n);
  }
  return fmt::format("map i in 0:N {{ {} for k in 0:K {{ {} }}; {}[i] = {} }}\n", start, step + in_each_step, name,
                     sum);
}

class Resources : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_nvrtc()) GTEST_SKIP() << "no NVRTC";
  }
  static OnCuda fitted(const OnCuda& program) {
    return {program.before, fitted_to_resources(program.before, program.options)};
  }
  static bool spills(const OnCuda& program) {
    return std::ranges::any_of(compiled_resources(program.code, program.options), &KernelResources::spills);
  }
};

TEST_F(Resources, AFusionThatSpillsIsSplit) {
  const OnCuda fused("symbol K, N; in a: f64[K, N]; out b, c: f64[N]\n" + hungry_sweep("b", 80) + hungry_sweep("c", 80),
                     {.hints = {{"N", 1000000}}});
  ASSERT_TRUE(spills(fused));
  OnCuda split = fitted(fused);
  EXPECT_FALSE(spills(split));
  EXPECT_TRUE(split.refuses(Rule::FuseDomain, Reason::Vetoed));
  split.expect_right_at({{{"K", 5}, {"N", 300}}});
}

TEST_F(Resources, APackThatStarvesAMemberIsSplit) {
  const OnCuda packed("symbol K, M, N; in a: f64[K, N]; out b: f64[N]; inout c: f64[M]\n" + hungry_sweep("b", 100) +
                          "map j in 0:M { c[j] = c[j] + 1.0 }",
                      {.hints = {{"M", 100000000}, {"K", 100}}});
  ASSERT_EQ(packed.code.kernels, 1);
  OnCuda split = fitted(packed);
  EXPECT_EQ(split.code.kernels, 2);
  EXPECT_TRUE(split.refuses(Rule::Pack, Reason::Vetoed));
  split.expect_right_at({{{"K", 5}, {"M", 1000}, {"N", 300}}});
}

TEST_F(Resources, ACapLimitsTheRegistersWithoutAFlag) {
  const std::string text = "symbol K, N; in a: f64[K, N]; out b: f64[N]\n" + hungry_sweep("b", 40);
  const auto compiled = [&](std::optional<int> cap) {
    const OnCuda program(text, {.hints = {{"N", 1000000}}, .max_registers = cap});
    return compiled_resources(program.code, program.options).at(0);
  };
  EXPECT_GT(compiled(std::nullopt).registers, 80);
  const KernelResources capped = compiled(64);
  EXPECT_LE(capped.registers, 64);
  EXPECT_TRUE(capped.spills);
  EXPECT_EQ(capped.occupancy, 0.5);
}

TEST_F(Resources, ACapIsKeptOnlyIfItsWarpsOutweighItsSpills) {
  const auto is_capped = [](int values) {
    std::string stores;
    for (int n = 0; n < 12; ++n) stores += fmt::format("c[k, {0}, i] = v{0}\n", n);
    const OnCuda program(
        "symbol K, N; in a: f64[K, N]; out b: f64[N]; out c: f64[K, 12, N]\n" + hungry_sweep("b", values, stores),
        {.hints = {{"N", 1000000}}});
    EXPECT_GT(compiled_resources(program.code, program.options).at(0).registers, 128);
    return !fitted_to_resources(program.before, program.options).max_registers_of.empty();
  };
  EXPECT_TRUE(is_capped(60));
  EXPECT_FALSE(is_capped(100));
}

TEST_F(Resources, WhatFitsIsLeftAlone) {
  const OnCuda program(kTwoTransposes);
  EXPECT_EQ(fitted(program).code.source, program.code.source);
}

}  // namespace
}  // namespace sdfuse::core
