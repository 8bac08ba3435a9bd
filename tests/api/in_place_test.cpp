#include "sdfuse/c_api.h"
#include "tests/support/api_helpers.h"

namespace sdfuse {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Program on_vectors(const std::string& body) {
  return Program::parse("program p; symbol M, N; in old: f64[M]; out new: f64[N]; tmp t: f64[N]\n" + body, "p.sfg");
}

/// What the program makes of 1, 2, 3, 4 as both arguments, which must be the same on each target.
std::vector<double> in_place_result(const Program& program, const std::vector<std::int64_t>& shape = {4}) {
  std::vector<double> first;
  for (const Target target : {Target::Interpreter, Target::Cpu, Target::CudaEmulated}) {
    std::vector<double> values{1, 2, 3, 4};
    Arguments arguments;
    for (const char* name : {"old", "new"}) arguments.bind(name, {values.data(), Type::F64, shape});
    Executable(program, {.target = target}).run(arguments);
    if (first.empty()) first = values;
    EXPECT_EQ(values, first);
  }
  return first;
}

TEST(InPlace, IsStillFused) {
  const Program program = on_vectors("map i in 0:M { t[i] = old[i] * old[i] }; map i in 0:N { new[i] = t[i] + 1.0 }");
  EXPECT_THAT(in_place_result(program), ElementsAre(2, 5, 10, 17));
  const Report report = explain(program.in_place("new", "old"));
  EXPECT_EQ(report.after.kernels, 1);
  EXPECT_EQ(report.after.temporary_bytes, 0);
}

TEST(InPlace, KeepsTheOrderOfTheProgram) {
  EXPECT_THAT(in_place_result(on_vectors("map i in 1:N { t[i] = old[i - 1] }; map i in 1:N { new[i] = t[i] }")),
              ElementsAre(1, 1, 2, 3));
  EXPECT_THAT(in_place_result(on_vectors("for i in 1:N { new[i] = old[i - 1] + old[i] }")), ElementsAre(1, 3, 6, 10));
}

TEST(InPlace, AMapAndAProductReadTheValuesFromBeforeThem) {
  EXPECT_THAT(in_place_result(on_vectors("map i in 0:N { new[i] = old[N - 1 - i] }")), ElementsAre(4, 3, 2, 1));
  const Program square = Program::parse(
      "program p; in old: f64[2, 2]; out new: f64[2, 2]; matmul new[0, 0] = old[0, 0] @ old[0, 0] extents(2, 2, 2)");
  EXPECT_THAT(in_place_result(square, {2, 2}), ElementsAre(7, 10, 15, 22));
}

TEST(InPlace, RefusesWhatHasNoOneMeaning) {
  const auto refusal = FailsWith("p.sfg:2:1: 'new' and 'old' cannot be one array");
  EXPECT_THAT([] { on_vectors("map i in 1:N { new[i] = old[i - 1]; t[i] = old[i] }").in_place("new", "old"); },
              refusal);
  const Program writes_both = Program::parse(
      "program p; symbol N; out old, new: f64[N]\nmap i in 1:N { new[i] = 1.0; old[i - 1] = 2.0 }", "p.sfg");
  EXPECT_THAT([&] { writes_both.in_place("new", "old"); }, refusal);
}

TEST(InPlace, RefusesArgumentsThatDiffer) {
  const Program program =
      Program::parse("program p; out a: f64[2]; in b: f64[3]; in c: f32[2]; in d: f64; in e: f64[2, 2]");
  for (const auto& [other, why] :
       {std::pair("a", "one argument"), std::pair("b", "shapes differ"), std::pair("c", "types differ"),
        std::pair("d", "a scalar"), std::pair("e", "shapes differ"), std::pair("f", "no argument 'f'")}) {
    const auto merge = [&, name = other] { program.in_place("a", name); };
    EXPECT_THAT(merge, FailsWith(why));
  }
}

TEST(InPlace, EachCallTakesTheVariantForItsArrays) {
  const Program program = on_vectors("map i in 1:N { new[i] = old[i - 1] }");
  const Executable executable(program);
  std::vector<double> a{1, 2, 3};
  std::vector<double> b{0, 0, 0};
  Arguments arguments;
  arguments.bind("old", view_of(a));
  for (std::vector<double>* target : {&b, &a, &a, &b}) {
    arguments.bind("new", view_of(*target));
    EXPECT_EQ(executable.workspace_size(arguments) > 0, target == &a);
    executable.run(arguments);
  }
  EXPECT_THAT(a, ElementsAre(1, 1, 1));
  EXPECT_THAT(b, ElementsAre(0, 1, 1));

  arguments.bind("new", view_of(a));
  const Executable vetoed(program, {.veto = [](const Proposal&) { return true; }});
  EXPECT_THAT([&] { vetoed.run(arguments); }, FailsWith("with a veto"));
}

TEST(InPlace, TheOtherArgumentAndItsSizesLeaveTheCall) {
  const Program program =
      on_vectors("map i in 0:M { new[i] = -old[i] }").with_layout("old", Layout::Strided).in_place("new", "old");
  EXPECT_THAT(program.to_text(), HasSubstr("inout new"));
  std::vector<double> values{1, 2};
  Arguments arguments;
  arguments.bind("new", view_of(values));
  Executable(program).run(arguments);
  EXPECT_THAT(values, ElementsAre(-1, -2));
}

TEST(InPlace, IsInTheCInterface) {
  const std::string text = "program p; symbol N; in old: f64[N]; out new: f64[N]; map i in 0:N { new[i] = -old[i] }";
  sdfuse_program* program = nullptr;
  sdfuse_program* merged = nullptr;
  char* saved = nullptr;
  ASSERT_EQ(sdfuse_program_parse(text.data(), text.size(), &program), SDFUSE_OK);
  EXPECT_EQ(sdfuse_program_in_place(program, "new", "odd", &merged), SDFUSE_ERROR);
  ASSERT_EQ(sdfuse_program_in_place(program, "new", "old", &merged), SDFUSE_OK);
  ASSERT_EQ(sdfuse_program_to_text(merged, &saved), SDFUSE_OK);
  EXPECT_THAT(saved, HasSubstr("new[i] = -new[i]"));
  sdfuse_text_free(saved);
  sdfuse_program_destroy(merged);
  sdfuse_program_destroy(program);
}

}  // namespace
}  // namespace sdfuse
