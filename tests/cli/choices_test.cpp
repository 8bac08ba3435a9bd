#include "io/file.h"
#include "tests/cli/command.h"
#include "tests/io/scratch.h"

namespace sdfuse::core {
namespace {

class SavedChoices : public WithFolder {
 protected:
  void SetUp() override {
    WithFolder::SetUp();
    replace_file(folder / "p.sfg", R"(program p; symbol M, N; assume N >= 1; in a: f64[M, N]; out b: f64[M, N]
      map k in 0:M, i in 0:N { b[k, i] = exp(a[k, i]) })");
  }

  ProcessResult emit_with(const std::string& choices) const {
    replace_file(folder / "c.json", choices);
    return shell_in(folder, "$0 emit p.sfg --target cuda -o out --choices c.json");
  }

  ProcessResult emit_choosing(const std::string& choice) const {
    return emit_with(R"({"version": 1, "sizes": {}, "kernels": [{"node": 1, )" + choice + "}]}");
  }
};

TEST_F(SavedChoices, GiveTheSameCodeWithoutTheHints) {
  for (const std::string target : {"cpu", "cuda"}) {
    EXPECT_THAT(shell_in(folder, "set -e; emit=\"$0 emit p.sfg --target " + target + R"("
      $emit -o plain; $emit -o first --size M=900000 --size N=3 --save-choices c.json
      $emit -o again --choices c.json --save-choices again.json
      diff -r first again; cmp c.json again.json; cat c.json)"),
                Exits(0, "\"innermost\""));
  }
}

TEST_F(SavedChoices, CanBeEditedAndSavedAgainByAnyEditor) {
  ASSERT_THAT(emit_choosing(R"("threads": 64)"), Exits(0, ""));
  const std::string code = read_file(folder / "out/p.cu");
  EXPECT_THAT(code, testing::HasSubstr("__launch_bounds__(64"));
  ASSERT_THAT(
      emit_with("\xEF\xBB\xBF{\"version\": 1, \"sizes\": {},\r\n\"kernels\": [{\"node\": 1, \"threads\": 64}]}\r\n"),
      Exits(0, ""));
  EXPECT_EQ(read_file(folder / "out/p.cu"), code);
}

TEST_F(SavedChoices, OneThatDoesNotComeUpIsExplained) {
  ASSERT_THAT(emit_choosing(R"("jam": 2)"), Exits(0, ""));
  EXPECT_THAT(shell_in(folder, "$0 explain p.sfg --target cuda --choices c.json"),
              Exits(0, "'jam' of node 1 does not come up"));
}

TEST_F(SavedChoices, BadOnesAreNamed) {
  EXPECT_THAT(emit_choosing(R"("threads": 7)"), Exits(1, "'threads' of node 1 cannot be 7; it may be 32, 64"));
  EXPECT_THAT(emit_choosing(R"("threads": "many")"), Exits(1, "'threads' of node 1 is no integer"));
  EXPECT_THAT(emit_choosing(R"("threads": [])"), Exits(1, "has no value"));
  EXPECT_THAT(emit_choosing(R"("colour": 1)"), Exits(1, "'colour' of node 1 is no known choice"));
  EXPECT_THAT(emit_with(R"({"version": 2})"), Exits(1, "a version that this release does not know"));
  EXPECT_THAT(emit_with(R"({"version": 1, "sizes": {"N": -5}, "kernels": []})"), Exits(1, "-5"));
  EXPECT_THAT(emit_with("{"), Exits(1, "the choices: parse error at line 1"));
  EXPECT_THAT(shell_in(folder, "$0 emit p.sfg -o out --choices absent.json"), Exits(2, "absent.json"));
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
}

TEST_F(SavedChoices, ComeFromTuningAndAreReplayed) {
  const std::string tune = "$0 tune p.sfg --size M=300 --size N=200 -o c.json ";
  const ProcessResult tuned = shell_in(folder, tune + "--json --seconds 900");
  EXPECT_THAT(tuned, Exits(0, R"("complete": true)"));
  EXPECT_THAT(tuned.output, testing::ContainsRegex(R"("trials": [1-9])"));
  EXPECT_THAT(read_file(folder / "c.json"), testing::HasSubstr(R"("M": 300)"));
  EXPECT_THAT(shell_in(folder, "$0 check p.sfg --choices c.json"), Exits(0, ""));
  EXPECT_THAT(shell_in(folder, tune + "--target cuda-emu"), Exits(1, "only cpu and cuda can be tuned"));
}

}  // namespace
}  // namespace sdfuse::core
