#include "runtime/check.h"

#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view kHead = "in a: f64[9]; out b: f64[9]; ";

Program with_body(std::string_view body) { return parse(std::string(kHead) + std::string(body)); }
Program original() { return with_body("map i in 0:9 { b[i] = a[i] * 2.0 }"); }

// An optimizer of 20 rewrites, which are harmless except that number `fault` turns the program into `body`.
Stages faulty_optimizer(int fault, const std::string& body) {
  return {.optimize = [=](const Program& program, const Options& options) {
    const int count = options.optimize ? std::min(options.rewrite_limit.value_or(20), 20) : 0;
    Optimized result{options.optimize && count >= fault ? with_body(body) : program, {}};
    for (int i = 1; i <= count; ++i) result.remarks.push_back({Rule::FuseDomain, "step " + std::to_string(i)});
    result.remarks.push_back({Rule::Tile, "a refusal, which does not count", {}, Refusal{}});
    return result;
  }};
}

CheckResult checked(const Stages& stages, FpMode fp = FpMode::Precise, std::optional<Backend> backend = std::nullopt,
                    const Program& program = original()) {
  const Arguments inputs = random_inputs(program);
  return check_optimization(program, {&inputs, 1}, {.fp = fp}, backend, stages);
}

TEST(Check, PassesARightOptimizer) {
  const CheckResult result = checked({});
  EXPECT_EQ(result.difference, "");
  EXPECT_EQ(result.compared, 9);
}

TEST(Check, NamesTheFirstElementAndTheFirstRewriteAtFault) {
  for (const int fault : {1, 7, 20}) {
    const CheckResult result =
        checked(faulty_optimizer(fault, "map i in 0:9 { b[i] = a[i] * (2.0 if i < 4 else 3.0) }"));
    const std::string number = std::to_string(fault);
    EXPECT_THAT(result.difference, StartsWith("b[4] is "));
    EXPECT_EQ(result.cause, "rewrite " + number + " of 20: fuse-domain: step " + number);
  }
  EXPECT_THAT(checked(faulty_optimizer(0, "b[0] = 0")).cause, HasSubstr("outside its counted rewrites"));
}

TEST(Check, BlamesTheRewriteForAnAccessOutOfBoundsOrARace) {
  const CheckResult outside = checked(faulty_optimizer(3, "map i in 0:10 { b[i] = a[i] * 2.0 }"));
  EXPECT_THAT(outside.difference, HasSubstr("a[9] is outside the shape [9]"));
  EXPECT_THAT(outside.cause, StartsWith("rewrite 3 "));
  EXPECT_THAT(checked(faulty_optimizer(5, "map i in 0:9 { b[min(i + 1, 8)] = 0; b[i] = a[i] * 2.0 }")).cause,
              StartsWith("rewrite 5 "));
}

TEST(Check, OnlyExactModeAsksForTheSameBits) {
  const Stages rounds_differently = faulty_optimizer(2, "map i in 0:9 { b[i] = a[i] * 2.0000000000000004 }");
  EXPECT_EQ(checked(rounds_differently, FpMode::Precise).difference, "");
  EXPECT_THAT(checked(rounds_differently, FpMode::Exact).cause, StartsWith("rewrite 2 "));
}

TEST(Check, BlamesTheProgramForItsOwnRace) {
  const Stages unchanged = faulty_optimizer(99, "");
  EXPECT_THAT(
      checked(unchanged, FpMode::Precise, std::nullopt, with_body("map i in 1:9 { b[i] = b[i - 1] + a[i] }")).cause,
      StartsWith("the program itself"));
  EXPECT_THAT([&] { checked(unchanged, FpMode::Precise, std::nullopt, with_body("b[9] = 0")); },
              FailsWith("outside the shape"));
}

TEST(Check, TellsTheScheduleFromCodeGeneration) {
  const auto scheduled_wrongly = [](const Program& program, const Options& options) {
    return schedule(options.optimize ? with_body("map i in 0:9 { b[i] = a[i] }") : program, options);
  };
  EXPECT_THAT(checked({.schedule = scheduled_wrongly}, FpMode::Precise, Backend::Cpu).cause,
              StartsWith("the schedule"));
  const auto compiled_wrongly = [&](const Program& /*unused*/, const Options& options, Backend backend) {
    return make_executable(scheduled_wrongly(original(), options).program, options, backend);
  };
  EXPECT_THAT(checked({.compile = compiled_wrongly}, FpMode::Precise, Backend::Cpu).cause,
              StartsWith("code generation"));
}

}  // namespace
}  // namespace sdfuse::core
