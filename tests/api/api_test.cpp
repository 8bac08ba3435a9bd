#include <gmock/gmock.h>

#include <algorithm>

#include "sdfuse/sdfuse.h"
#include "tests/support/api_helpers.h"

namespace sdfuse {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

Program axpy() {
  return Program::parse(R"(program axpy; symbol N; in a: f64; in x: f64[N]; inout y: f64[N]; tmp t: f64[N]
                           map i in 0:N { t[i] = a * x[i] }; map i in 0:N { y[i] = y[i] + t[i] })",
                        "axpy.sfg");
}

class Call : public testing::Test {
 protected:
  Call() {
    arguments.bind("a", {.data = &a});
    arguments.bind("x", view_of(x));
    arguments.bind("y", view_of(y));
  }

  double a = 2;
  std::vector<double> x = {1, 2, 3};
  std::vector<double> y = {10, 20, 30};
  Arguments arguments;
};

TEST_F(Call, RunsInTheCallersMemoryAtAnySize) {
  Executable executable(axpy());
  executable.run(arguments);
  EXPECT_THAT(y, ElementsAre(12, 24, 36));
  arguments.bind("x", {x.data(), Type::F64, {1}});
  arguments.bind("y", {y.data(), Type::F64, {1}});
  executable.run(arguments);
  EXPECT_THAT(y, ElementsAre(14, 24, 36));
}

TEST_F(Call, EachTimedRunStartsFromTheSameInputs) {
  EXPECT_EQ(Executable(axpy(), {.target = Target::Interpreter}).time(arguments, 3).size(), 3U);
  EXPECT_THAT(y, ElementsAre(12, 24, 36));
}

TEST_F(Call, WrongArgumentsAreNamedBeforeAnythingIsWritten) {
  const auto run = [&] { Executable(axpy(), {.target = Target::Interpreter}).run(arguments); };
  std::vector<double> shared(4);
  arguments.bind("x", {shared.data(), Type::F64, {3}});
  arguments.bind("y", {shared.data() + 1, Type::F64, {3}});
  EXPECT_THAT(run, FailsWith("axpy.sfg: the arguments 'x' and 'y' overlap"));
  arguments.bind("y", view_of(y));
  arguments.bind("x", {x.data(), Type::F64, {3}, {0}});
  EXPECT_THAT(run, FailsWith("'x' has strides [0], but must have [1]"));
  arguments.bind("x", {nullptr, Type::F64, {3}});
  EXPECT_THAT(run, FailsWith("'x' is a null or misaligned pointer"));
  EXPECT_THAT([&] { arguments.bind("x", {x.data(), Type::F64, {-3}}); }, FailsWith("the argument 'x': the shape [-3]"));
  EXPECT_THAT(y, ElementsAre(10, 20, 30));
}

TEST_F(Call, ArgumentsMustAgreeWithTheDefines) {
  const auto run_with = [&](const std::string& name, Number value) {
    return
        [=, this] { Executable(axpy(), {.target = Target::Interpreter, .defines = {{name, value}}}).run(arguments); };
  };
  EXPECT_THAT(run_with("a", 0.5), FailsWith("'a' is given as both 2.0 and 0.5"));
  EXPECT_THAT(run_with("N", 4), FailsWith("'x' has shape [3], but must have [4]"));
  run_with("a", 2)();
  EXPECT_THAT(y, ElementsAre(12, 24, 36));
}

TEST_F(Call, CheckLeavesTheInputsAlone) {
  const Verdict verdict = check(axpy(), arguments, {.target = Target::Interpreter, .fp = FpMode::Exact});
  EXPECT_EQ(to_text(verdict), "3 elements agree bit for bit\n");
  EXPECT_THAT(y, ElementsAre(10, 20, 30));
}

TEST(Api, AProgramDescribesItsInterface) {
  const Program program = Program::parse(axpy().to_json());
  EXPECT_EQ(program.to_text(), axpy().to_text());
  EXPECT_THAT(program.symbols(), ElementsAre("N"));
  EXPECT_THAT(program.parameters().back(),
              testing::FieldsAre("y", Type::F64, ElementsAre("N"), Role::InOut, testing::IsEmpty(), false));
}

TEST(Api, BadRequestsAreErrorsOfThePublicType) {
  EXPECT_THAT([] { Program::parse("program p; x = 1", "p.sfg"); }, FailsWith("p.sfg:1:12: unknown name 'x'"));
  EXPECT_THAT([] { optimize(axpy(), {.disabled_rules = {"fuse"}}); }, FailsWith("no rule 'fuse'"));
  EXPECT_THAT([] { optimize(axpy(), {.defines = {{"M", 1}}}); }, FailsWith("axpy.sfg: cannot define 'M'"));
  EXPECT_THAT([] { explain(axpy(), {.sizes = {{"N", -1}}}); }, FailsWith("'x' has a negative extent with N = -1"));
  EXPECT_THAT([] { explain(axpy(), {.sizes = {{"N", 1LL << 62}}}); }, FailsWith("is too large"));
  EXPECT_THAT([] { emit(axpy(), {.target = Target::Interpreter}); }, FailsWith("no code to emit"));
}

TEST(Api, AReportStaysShortAndKeepsWhatCostsMost) {
  Report report{.program = "big", .sizes = {{"N", 5}}, .before = {10000, 2500000, 999}};
  for (int i = 1; i <= 10000; ++i) {
    const std::vector<Place> places = {{i, "src/big.py", i}};
    const Refusal why{
        "dependence", "t", {{"write t[i]", places[0]}, {"read t[i + 1]", {7}}}, "i = 1 and i = 0", "-D n=1"};
    report.remarks.push_back({"simplify", "propagated", places});
    report.remarks.push_back({"fuse-domain", "fused", places});
    report.remarks.push_back({"fuse-domain", "not fused", places, why, static_cast<double>(i)});
  }
  const std::string text = to_text(report);
  EXPECT_LT(std::ranges::count(text, '\n'), 90);
  EXPECT_THAT(text, AllOf(HasSubstr("big at N = 5\n"), HasSubstr("2.5 MB"), HasSubstr("simplify(10000)"),
                          HasSubstr("and 9992 more"), HasSubstr("10.0 kB  not fused\n        at  big.py:10000\n"),
                          HasSubstr("read t[i + 1] at node 7\n"), HasSubstr("to lift  -D n=1\n")));
}

TEST(Tuning, StartsNoTrialAfterItsTimeAndLeavesTheInputs) {
  const Program program =
      Program::parse("program p; symbol M, N; inout a: f64[M, N]; map k in 0:M, i in 0:N { a[k, i] += 1.0 }");
  std::vector<double> values(6);
  Arguments inputs;
  inputs.bind("a", {values.data(), Type::F64, {2, 3}});
  const Tuning tuning = tune(program, inputs, {}, 0);
  EXPECT_EQ(tuning.trials, 0);
  EXPECT_FALSE(tuning.is_complete);
  EXPECT_EQ(tuning.choices, emit(program, {.sizes = {{"M", 2}, {"N", 3}}}).choices);
  EXPECT_THAT(values, testing::Each(0));
}

}  // namespace
}  // namespace sdfuse
