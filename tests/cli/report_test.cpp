#include <fmt/core.h>

#include <sstream>

#include "io/file.h"
#include "tests/cli/command.h"
#include "tests/io/scratch.h"

namespace sdfuse::core {
namespace {

using testing::HasSubstr;
using testing::Not;

using Reports = WithFolder;

TEST_F(Reports, FoldLongListsAndSayWhatIsGuessed) {
  std::string program = "program wide; symbol N; in count: i64[N]; inout r: f64[N]\n";
  std::string body;
  for (int i = 0; i < 120; ++i) {
    program += fmt::format("symbol size_of_field_{0}; in a{0}: f64[size_of_field_{0}]; tmp scratch_{0}: f64[2]\n", i);
    body += fmt::format("if r[i] > {0}.0 {{ scratch_{0}[i % 2] = a{0}[0] }}; r[i] += scratch_{0}[0]\n", i);
  }
  replace_file(folder / "p.sfg", program + "for i in 0:N { " + body + "for j in 0:count[i] { r[i] *= 0.5 } }");
  const ProcessResult report = shell_in(folder, "$0 explain p.sfg --size N=100 --size stray=1");
  EXPECT_THAT(report, Exits(0, "wide at N = 100, size_of_field_0 = 1024"));
  EXPECT_THAT(report.output, HasSubstr("The bytes are guesses without --size for size_of_field_0"));
  EXPECT_THAT(report.output, HasSubstr("data decide the length of 1 loop"));
  EXPECT_LE(std::ranges::count(report.output, '\n'), 150);
  std::istringstream lines(report.output);
  for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), 400) << line;
}

TEST_F(Reports, GuessNothingThatIsGiven) {
  replace_file(folder / "p.sfg", "program p; symbol N; inout r: f64[N]; map i in 0:N { r[i] *= 0.5 }");
  const ProcessResult report = shell_in(folder, "$0 explain p.sfg --size N=100");
  EXPECT_THAT(report, Exits(0, "p at N = 100"));
  EXPECT_THAT(report.output, Not(HasSubstr("guess")));
}

}  // namespace
}  // namespace sdfuse::core
