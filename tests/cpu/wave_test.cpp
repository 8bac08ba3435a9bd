#include <fmt/core.h>

#include "passes/storage/workspace.h"
#include "runtime/random.h"
#include "tests/cpu/cpu_support.h"

namespace sdfuse::core {
namespace {

using testing::HasSubstr;
using testing::Not;

Program grid(std::string_view body) {
  return parse(R"(
    symbol M, N
    in a: f64[M, N]; in bin: i32[M]; inout u, v: f64[M, N]; inout x, y: f64[M]; inout s: f64[1]
    tmp t: f64[M, N]; tmp r: f64[M]; tmp peak: f64
  )" + std::string(body));
}

// The first cache takes rows one by one, the second takes elements in blocks of four.
constexpr std::int64_t kNoCache = 0;
constexpr std::int64_t kSmallCache = 256 << 10;

std::string text_of(const Program& program, std::int64_t cache_bytes = kNoCache) {
  return to_text(scheduled(program, {.cache_bytes = cache_bytes}).body);
}

struct WaveCase {
  std::string name;
  std::string body;
  bool is_wave = true;
  bool has_ring = false;
};

class Waves : public testing::TestWithParam<WaveCase> {};

TEST_P(Waves, FormWhereTheyMayAndKeepEveryBit) {
  const Program before = grid(GetParam().body);
  const Options options{.fp = FpMode::Exact, .cache_bytes = kNoCache};
  const Program after = scheduled(before, options);
  const std::string text = to_text(after.body);
  EXPECT_EQ(text.find("for front") != std::string::npos, GetParam().is_wave) << text;
  EXPECT_EQ(text.find("ring_shift") != std::string::npos, GetParam().has_ring) << text;
  for (const int rows : {1, 3, 70, 131, 200}) {
    ASSERT_THAT(after, ComputesSameAs(before, {{"M", rows}, {"N", 4}})) << rows << " rows";
  }
  const Arguments inputs = random_inputs(before, {{"M", 700}, {"N", 90}});
  EXPECT_EQ(first_difference(before, interpreted(before, inputs), compiled_run(before, inputs, options)), std::nullopt);
}

const std::string kSmooth = "map i in 1:M-1, j in 0:N { t[i, j] = u[i - 1, j] + u[i + 1, j] * a[i, j] }\n";
const std::string kCopyBack = "map i in 0:M-2, j in 0:N { u[i + 1, j] = t[i + 1, j] }\n";

INSTANTIATE_TEST_SUITE_P(
    Cases, Waves,
    testing::Values(
        WaveCase{"InPlace", kSmooth + kCopyBack, true, true},
        WaveCase{"InTimeSteps",
                 "for step in 0:3 { tmp w: f64[M]; map i in 1:M-1 { w[i] = x[i - 1] - x[i + 1] }\n"
                 "map i in 1:M-1 { x[i] = w[i] } }",
                 true, true},
        WaveCase{"PingPong",
                 "map i in 1:M-1 { y[i] = x[i - 1] + x[i + 1] }; map i in 1:M-1 { x[i] = y[i - 1] * y[i + 1] }"},
        WaveCase{"RingReadAtThreeRows",
                 "map i in 0:M, j in 0:N { t[i, j] = u[i, j] * a[i, j] }\n"
                 "map i in 1:M-1, j in 0:N { u[i, j] = t[i - 1, j] + t[i, j] - t[i + 1, j] }",
                 true, true},
        WaveCase{"RingThatStartsLate",
                 "tmp w: f64[M - 40]; map i in 0:M { x[i] = x[i] * 2.0; if i >= 40 { w[i - 40] = x[i] } }\n"
                 "map i in 41:M { y[i] = w[i - 41] + x[i - 1] }",
                 true, true},
        WaveCase{"TransientNeededLater", kSmooth + kCopyBack + "if M > 9 and N > 0 { s[0] = t[M // 2, 0] }"},
        WaveCase{"WithAReductionAndAStatementBetween",
                 "peak = 0.0; map i in 1:M-1 { r[i] = x[i - 1] + x[i + 1]; peak fmax= r[i] }\n"
                 "s[0] = peak; map i in 1:M-1 { x[i] = r[i] }",
                 true, true},
        WaveCase{"IntoAPack", kSmooth + "pack { " + kCopyBack + "map i in 1:M-1, j in 0:N { v[i, j] = t[i, j] } }",
                 true, true},
        WaveCase{"ColumnsFirst", kSmooth + "map j in 0:N, i in 1:M-1 { u[i, j] = t[i, j] }", true, true},
        WaveCase{"Periodic",
                 "map i in 0:M, j in 0:N { t[i, j] = u[i, j] * a[i, j] }\n"
                 "map i in 0:M, j in 0:N { u[i, j] = t[i, j] - t[(i + 1) % M, j] }",
                 true, true},
        WaveCase{"PeriodicBothWays",
                 "map i in 0:M { r[i] = x[i] * 3.0 }; map i in 0:M { y[i] = r[(i - 1) % M] - r[(i + 1) % M] }"},
        WaveCase{"EndsThatReadTheMiddle",
                 "map i in 0:M { r[i] = x[i] * 3.0 }; map i in 0:M { y[i] = r[i + 1] if i < M - 1 else r[M // 2] }"},
        WaveCase{"NotMirrored", "map i in 0:M { r[i] = x[i] }; map i in 0:M { x[i] = r[M - 1 - i] }", false},
        WaveCase{"NotIndirect", "map i in 0:M { r[i] = x[i] }; map i in 0:M { x[i] = r[bin[i] % M] }", false},
        WaveCase{"NotAfterAReduction",
                 "peak = 0.0; map i in 0:M { r[i] = x[i]; peak fmax= r[i] }; map i in 0:M { x[i] = r[i] - peak }",
                 false},
        WaveCase{"NotPastAStatementThatItNeeds",
                 "map i in 0:M { r[i] = x[i] }; if M > 0 { r[M // 2] = 1.0 }; map i in 1:M { x[i] = r[i - 1] }", false},
        WaveCase{"NotPastABreak",
                 "for step in 0:2 { map i in 0:M { y[i] = x[i] }; if s[0] > -9.0 { break }\n"
                 "map i in 1:M { x[i] = y[i - 1] } }",
                 false},
        WaveCase{"NotWithUpdatesOfAnArray",
                 "map i in 0:M, j in 0:N { x[i] += a[i, j] }; map i in 1:M { y[i] = x[i - 1] }", false},
        WaveCase{"NotIndependent", "map i in 0:M { x[i] = 1.0 }; map i in 0:M { y[i] = 2.0 }", false}),
    [](const auto& wave) { return wave.param.name; });

TEST(Wave, ARingTakesLittleWorkspace) {
  const Expr bytes = workspace_bytes(scheduled(grid(kSmooth + kCopyBack)));
  EXPECT_LT(evaluate(bytes, {{"M", 4000}, {"N", 4000}}), 4000 * 4000 * 8 / 10);
  EXPECT_EQ(evaluate(bytes, {{"M", 40}, {"N", 40}}), 40 * 40 * 8);
}

TEST(Wave, CountsAsItsTwoPassesAndCanBeVetoed) {
  const Program program = grid(kSmooth + kCopyBack);
  EXPECT_EQ(generate(scheduled(program), {}).kernels, 2);
  const Optimized vetoed = schedule(program, {.veto = [](const Remark&) { return std::optional<std::string>("no"); }});
  EXPECT_THAT(to_text(vetoed.program.body), Not(HasSubstr("front")));
  EXPECT_THAT(to_string(vetoed.remarks.at(0)), HasSubstr("no; otherwise: on large data, 2 maps run as one wave"));
}

TEST(Wave, IsLeftOutForSizesThatFitTheCache) {
  const Program program = grid(kSmooth + kCopyBack);
  EXPECT_THAT(to_text(scheduled(program, {.hints = {{"M", 300}, {"N", 300}}}).body), Not(HasSubstr("front")));
  EXPECT_THAT(to_text(scheduled(program, {.hints = {{"M", 3000}, {"N", 3000}}}).body), HasSubstr("front"));
  EXPECT_THAT(to_text(scheduled(program).body), HasSubstr("front")) << "without hints the sizes decide at run time";
  EXPECT_THAT(to_text(scheduled(program, {.disabled = {Rule::Schedule}}).body), Not(HasSubstr("front")));
}

// Each stage writes one of the arrays from two of the others, in a range and at offsets of its own.
Program random_stages(Random& random) {
  const std::array<std::string_view, 4> arrays{"x", "y", "p", "q"};
  const auto near = [&] { return random.below(7) - 3; };
  std::string text = "symbol M; inout x, y: f64[M]; tmp p, q: f64[M]\n";
  std::vector<std::size_t> known{0, 1};
  for (std::int64_t stage = 0, margin = 0, stages = 2 + random.below(4); stage < stages; ++stage) {
    // Later stages keep within what the earlier ones have written.
    margin += 6;
    const std::size_t target = stage + 1 == stages ? 0 : static_cast<std::size_t>(random.below(4));
    std::erase(known, target);
    const auto source = [&] { return arrays[known[static_cast<std::size_t>(random.below(std::ssize(known)))]]; };
    const std::int64_t shift = near() * 5;
    const std::string_view first = source();
    const std::int64_t offset = near();
    const std::string_view second = source();
    text +=
        fmt::format("map i in {}:M + {} {{ {}[i + {}] = {}[i + {}] - 0.5 * {}[i + {}] }}\n",
                    margin + random.below(3) - shift, -margin - random.below(3) - shift, arrays[target], shift, first,
                    shift + offset, second, shift + (first == second && random.below(2) == 0 ? offset : near()));
    known.push_back(target);
  }
  return parse(text);
}

TEST(Wave, KeepsTheResultsOfRandomStages) {
  int rings = 0;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    Random random(seed);
    const Program before = random_stages(random);
    const bool in_blocks = seed % 8 == 0;
    const Program after = scheduled(before, {.cache_bytes = in_blocks ? kSmallCache : kNoCache});
    rings += to_text(after.body).find("ring_shift") != std::string::npos ? 1 : 0;
    ASSERT_THAT(after, ComputesSameAs(before, {{"M", (in_blocks ? 4100 : 600) + random.below(9)}})) << to_text(before);
  }
  EXPECT_GE(rings, 5);
}

TEST(Wave, FoldsBlocksOfSeveralElements) {
  const Program before = parse(R"(symbol M; inout x: f64[M]; tmp r: f64[M - 2]
    map i in 1:M-1 { r[i - 1] = x[i - 1] - x[i + 1] }; map i in 0:M-2 { x[i + 1] = r[i] })");
  EXPECT_THAT(text_of(before, kSmallCache), testing::AllOf(HasSubstr("4 * front"), HasSubstr("ring_shift")));
  EXPECT_THAT(scheduled(before, {.cache_bytes = kSmallCache}), ComputesSameAs(before, {{"M", 4203}}));
}

}  // namespace
}  // namespace sdfuse::core
