#include <fmt/core.h>

#include "tests/cuda/cuda_support.h"

namespace sdfuse::core {
namespace {

using testing::Each;
using testing::Field;
using testing::HasSubstr;
using testing::Le;
using testing::Not;

TEST(CudaHazards, I1_IndicesHave64BitsUnlessProvedToFit) {
  const std::string body = "out b: f32[N, M]; map i in 0:N, j in 0:M { b[i, j] = 1 }";
  EXPECT_THAT(OnCuda("symbol N, M; assume N <= 50000, M <= 50000; " + body).code.functions.at(0).source,
              Not(HasSubstr("const int ")));
  EXPECT_THAT(OnCuda("symbol N, M; assume N <= 5000, M <= 5000; " + body).code.functions.at(0).source,
              Not(HasSubstr("const int64_t ")));
  OnCuda(R"(symbol N, M; assume N <= 50000, M >= 0, M <= 50000; in a: f64[7]; out b: f64[N]
    map i in 0:N { b[i] = a[i * M % 7] })")
      .expect_right_at({{{"N", 50000}, {"M", 50000}}});
}

TEST(CudaHazards, I2_ALongOuterLoopStaysWithinTheGrid) {
  OnCuda program("in a: u8[8]; out b: u8[300000, 8]; map i in 0:300000, j in 0:8 { b[i, j] = a[j] }",
                 {.optimize = false, .block_shape = {{8, 4, 1}}});
  program.expect_right_at({{}});
  EXPECT_GT(program.recording.launches.at(0).grid[0], 65535);
}

TEST(CudaHazards, I2_AFailedLaunchIsReported) {
  OnCuda program("symbol N; out b: f64[1]; map i in 0:N { if i == 0 and b[0] > 2.0 { b[0] = 1.0 } }",
                 {.optimize = false});
  EXPECT_THAT([&] { program.run(random_inputs(program.before, {{"N", std::int64_t{1} << 42}})); },
              FailsWith("CUDA error"));
}

TEST(CudaHazards, I3_AnEmptyMapTakesNoBlocks) {
  OnCuda program(R"(symbol N, M, lo, hi; assume lo >= 0, lo <= 9, hi <= 9
    out b: f64[N]; out c: f64[9, 9]; out d: f64[M]
    map i in 0:N { b[i] = 1.0 }
    map i in lo:hi, j in lo:hi { c[i, j] = 2.0 }
    map i in 0:M { d[i] = 3.0 })");
  program.expect_right_at({{{"N", 700}, {"M", 0}, {"lo", 2}, {"hi", 7}}, {{"N", 0}, {"M", 5}, {"lo", 7}, {"hi", 2}}});
  ASSERT_EQ(program.recording.launches.size(), 1);
  EXPECT_EQ(program.recording.launches[0].grid[0], 1);
  program.expect_right_at({{{"N", 0}, {"M", 0}, {"lo", 7}, {"hi", 2}}});
  EXPECT_TRUE(program.recording.launches.empty());
}

TEST(CudaHazards, I4_APackIsSplitBeforeItsParametersOverflow) {
  std::string text;
  Sizes sizes;
  for (int i = 0; i < 300; ++i) {
    text += fmt::format("symbol N{0}; in a{0}: f32[N{0}]; out b{0}: f32[N{0}]\n", i);
    sizes[fmt::format("N{}", i)] = i * 7 % 600;
  }
  for (int i = 0; i < 300; ++i) text += fmt::format("map i in 0:N{0} {{ b{0}[i] = a{0}[i] + {0} }}\n", i);
  OnCuda program(text);
  EXPECT_THAT(program.code.kernels, testing::AllOf(testing::Gt(1), Le(10)));
  EXPECT_TRUE(program.refuses(Rule::Pack, Reason::TargetLimit));
  for (const GeneratedKernel& kernel : program.code.functions) {
    EXPECT_LE(kernel.parameters.back().first + kernel.parameters.back().second, 4096);
  }
  program.expect_right_at({sizes});
}

constexpr std::string_view kSwapPairs = R"(
  map first in 0:2 * N:64 grid(x) {
    tmp s: f64[64] space(shared)
    map i in first:min(first + 64, 2 * N) block(x, 64) { s[i - first] = a[i] }
    map i in first:min(first + 64, 2 * N) block(x, 64) { b[i] = s[(i - first) ^ 1] }
  })";

TEST(CudaHazards, I5_AllThreadsReachEachBarrier) {
  OnCuda program("symbol N, M; in a: f64[2 * N]; out b: f64[2 * N]; out c: f64[M]" + std::string(kSwapPairs) +
                 "\nmap first in 0:M:64 grid(x), i in first:min(first + 64, M) block(x, 64) { c[i] = 1.0 }");
  EXPECT_EQ(program.code.kernels, 1);
  EXPECT_THAT(program.code.source, HasSubstr("__syncthreads();"));
  program.expect_right_at({{{"N", 0}, {"M", 3}}, {{"N", 1}, {"M", 0}}, {{"N", 37}, {"M", 131}}});
}

TEST(CudaHazards, I6_SharedMemoryIsNotReusedTooEarly) {
  OnCuda program(R"(symbol B, K; in a: f64[B, K, 96]; out b: f64[B, K, 96]
    map n in 0:B grid(x) {
      tmp s: f64[96] space(shared)
      for k in 0:K {
        map t in 0:96 block(x) { s[t] = a[n, k, t] }
        map t in 0:96 block(x) { b[n, k, t] = s[(t + 1) % 96] }
      }
    })");
  program.expect_right_at({{{"B", 3}, {"K", 0}}, {{"B", 1}, {"K", 1}}, {{"B", 3}, {"K", 5}}});
  EXPECT_THAT(program.recording.launches, Each(Field(&emu::LaunchRecord::block, testing::ElementsAre(96, 1, 1))));
}

// The emulator runs a stream only when the host waits for it, and rejects work on any other.
TEST(CudaHazards, I7_TheHostWaitsForTheValuesThatItReads) {
  OnCuda program(R"(symbol N; inout a: f64[N]; tmp top: f64
    top = 1.0
    while top > 0.01 {
      top = 0.0
      map i in 0:N { top max= abs(a[i]) }
      map i in 0:N { a[i] = a[i] * 0.5 }
    })");
  EXPECT_THAT(program.code.source, HasSubstr("sdf_fetch("));
  program.expect_right_at({{{"N", 0}}, {{"N", 1}}, {{"N", 5003}}});
}

TEST(CudaHazards, I7_ForeignCodeRunsAfterTheKernelsBeforeIt) {
  const std::string source = OnCuda(R"(symbol N; inout a: f64[N]
    map i in 0:N { a[i] = 1.0 }
    call exchange(N, inout a))")
                                 .code.source;
  EXPECT_THAT(source,
              testing::ContainsRegex("sdf_launch\\(sdf_test[^;]*;[^;]*cudaStreamSynchronize[^;]*;\n *exchange\\("));
}

// The emulator faults on any byte beyond an argument.
TEST(CudaHazards, NarrowAtomicsStayInsideTheirArrays) {
  for (const bool optimize : {false, true}) {
    OnCuda program(R"(symbol N, B; assume B >= 1; in h: u8[N]; in v: i32[N]
      inout any, all, odd: bool[B]; inout sum, product: u8[B]; inout least: i8[B]; inout most: i16[B]
      inout bits: u16[B, 3]; inout total: i8
      map i in 0:N {
        tmp b: i64; b = i64(h[i]) % B
        any[b] |= v[i] % 16 == 0; all[b] &= v[i] % 16 != 1; odd[b] ^= v[i] % 2 == 0
        sum[b] += u8(v[i]); product[b] *= u8(2 * v[i] + 1); least[b] min= i8(-v[i]); most[b] max= i16(300 * v[i])
        bits[b, i % 3] ^= u16(77 * v[i]); total += i8(v[i])
      })",
                   {.optimize = optimize});
    for (const std::int64_t bins : {1, 2, 3, 4, 5, 7, 10}) program.expect_right_at({{{"N", 700}, {"B", bins}}});
  }
}

TEST(CudaHazards, NarrowAtomicsStayInsideStridedAndAliasedArrays) {
  OnCuda program(R"(symbol N, B, S; assume B >= 1, S >= 1; in h: u8[N]
    inout spread: u8[B] strides(S); inout rows: i16[3, B] strides(B + 2, 1); inout columns: u8[B, 2] strides(1, B + 1)
    inout shared_sum: u8[B] may_alias
    map i in 0:N {
      tmp b: i64; b = i64(h[i]) % B
      spread[b] += h[i]; rows[i % 3, b] += i16(i); columns[b, i % 2] += u8(3); shared_sum[b] += u8(i)
    })");
  program.expect_right_at({{{"N", 700}, {"B", 1}, {"S", 1}},
                           {{"N", 700}, {"B", 5}, {"S", 1}},
                           {{"N", 700}, {"B", 6}, {"S", 2}},
                           {{"N", 700}, {"B", 7}, {"S", 3}}});
}

}  // namespace
}  // namespace sdfuse::core
