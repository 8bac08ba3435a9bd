#include "io/file.h"
#include "io/load.h"
#include "passes/optimize.h"
#include "tests/cli/command.h"
#include "tests/io/scratch.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

using testing::ElementsAre;

// The body of the column loop starts on line 3.
std::string columns(const std::string& body, const std::string& after = "") {
  return "program p; symbol K, N; assume K >= 1; in a: f64[K, N]; inout r: f64[K, N]; inout error: i32\n"
         "tmp t: f64[K]; for k in 0:K { t[k] = 0.0 }; for i in 0:N {\n" +
         body + "\n}\n" + after;
}

// True of any input, but beyond the proofs.
const std::string kScratch = R"(for k in 0:K { if a[k, i] * a[k, i] > 0.25 { t[k] = exp(a[k, i]) } }
  for k in 1:K { if abs(a[k, i]) > 0.75 and abs(a[0, i]) > 0.75 { r[k, i] = t[k] * t[0] } })";

class Independent : public WithFolder {
 protected:
  ProcessResult on(const std::string& program, const std::string& command) const {
    replace_file(folder / "p.sfg", program);
    return shell_in(folder, command);
  }

  ProcessResult check(const std::string& program) const {
    return on(program, "$0 check p.sfg --independent i --target interp");
  }
};

TEST_F(Independent, ExplainOffersItFirstAndItHolds) {
  EXPECT_THAT(on(columns(kScratch), "$0 explain p.sfg | grep -A 2 'Left undone'"), Exits(0, "because of t"));
  EXPECT_THAT(on(columns(kScratch), "$0 explain p.sfg"), Exits(0, "--independent i@2"));
  EXPECT_THAT(on(columns(kScratch), "$0 opt p.sfg --independent i@2"), Exits(0, "map i in 0:N"));
  for (const std::string target : {"cpu", "cuda-emu"}) {
    EXPECT_THAT(on(columns(kScratch), "$0 check p.sfg --independent i --fp exact --target " + target), Exits(0, ""));
  }
}

TEST_F(Independent, IsSavedInBothFormats) {
  EXPECT_THAT(on(columns(kScratch), "$0 opt p.sfg -O0 --independent i -o q.json && $0 opt q.json -O0"),
              Exits(0, "for i in 0:N independent"));
  EXPECT_THAT(shell_in(folder, "$0 opt q.json -O0 -o q.sfg && $0 opt q.sfg"), Exits(0, "map i in 0:N"));
}

TEST_F(Independent, NeedsALoopThatCanBeAMap) {
  EXPECT_THAT(on(columns(kScratch), "$0 opt p.sfg --independent i@9"), Exits(1, "'i@9' names no loop"));
  EXPECT_THAT(on(columns("call report(i)"), "$0 opt p.sfg --independent i"), Exits(1, "calls of foreign code"));
}

TEST_F(Independent, CheckNamesTheArrayTheIterationsAndTheLinesOfAFalseOne) {
  const ProcessResult found = check(columns("r[0, i] = t[0]\nt[0] = a[0, i]"));
  EXPECT_THAT(found, Exits(1, "iteration i = 1 reads an element of t at p.sfg:3"));
  EXPECT_THAT(found, Exits(1, "which iteration i = 0 wrote at p.sfg:4"));
  EXPECT_THAT(check(columns("r[0, i] = r[0, N - 1]")), Exits(1, "writes an element of r"));
  EXPECT_THAT(check(columns("r[0, i // 2] = a[0, i]")), Exits(1, "writes an element of r"));
  EXPECT_THAT(check(columns("t[0] = a[0, i]; r[0, i] = t[0]", "r[0, 0] = t[0]")), Exits(1, "wrote as its scratch"));
}

TEST_F(Independent, ScratchKeepsWhatWasStoredBeforeTheLoop) {
  EXPECT_THAT(check(columns("t[0] = a[0, i]; for k in 0:K { r[k, i] = t[k] }")), Exits(0, ""));
}

TEST(IndependentLoop, AnErrorExitSetsItsFlagAndEndsOnlyItsOwnIteration) {
  const Program program = parse(R"(symbol N; in a: f64[N]; inout r: f64[N]; inout error: i32
    for i in 0:N independent { if a[i] < 0.0 { error = 4; break }; r[i] = a[i] })");
  for (const bool optimizes : {false, true}) {
    const Program after = optimize(program, {.optimize = optimizes}).program;
    for (const double second : {-2.0, 2.0}) {
      const Arguments inputs{{{"N", 3}},
                             {{"a", Array::of(Type::F64, {3}, {1, second, 3})},
                              {"r", Array::of(Type::F64, {3}, {9, 9, 9})},
                              {"error", Array::of(Type::I32, {}, {0})}}};
      const Arguments results = interpreted(after, inputs, {.shuffle_seed = 1});
      EXPECT_THAT(results.arrays.at("r").to_doubles(), ElementsAre(1, second < 0 ? 9 : 2, 3));
      EXPECT_THAT(results.arrays.at("error").to_doubles(), ElementsAre(second < 0 ? 4 : 0));
    }
  }
}

}  // namespace
}  // namespace sdfuse::core
