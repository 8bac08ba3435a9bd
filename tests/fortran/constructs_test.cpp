// The reading of Fortran, against what gfortran makes of the same text.
#include <cstdlib>
#include <iostream>
#include <regex>
#include <sstream>

#include "io/file.h"
#include "runtime/random.h"
#include "tests/fortran/cases.h"
#include "tests/fortran/generator.h"
#include "tests/readers/exercise.h"
#include "tests/support/support.h"

namespace sdfuse::core::fortran {
namespace {

using Reading = WithCompiler;

/// Calls `visit` with each match of the pattern on a line, and that line's number. Returns how many there were.
int for_each_match(const std::filesystem::path& file, const std::regex& pattern,
                   const std::function<void(const std::smatch&, int)>& visit) {
  std::istringstream text(read_document(file));
  int count = 0;
  int number = 1;
  for (std::string line; std::getline(text, line); ++number) {
    if (std::smatch match; std::regex_search(line, match, pattern) && ++count > 0) visit(match, number);
  }
  return count;
}

void expect_as_compiled(const Cases& cases, const std::string& name, std::uint64_t seed, bool optimizes = true) {
  try {
    EXPECT_EQ(cases.difference(name, seed, optimizes), "") << name << " on inputs " << seed;
  } catch (const std::exception& error) {
    ADD_FAILURE() << name << " on inputs " << seed << ": " << error.what();
  }
}

TEST_F(Reading, GivesEachConstructTheCompilersResult) {
  const Cases cases(kSources / "constructs.F90");
  const int count =
      for_each_match(kSources / "constructs.F90", std::regex(R"(^  CASE\((\w+))"), [&](const std::smatch& match, int) {
        for (std::uint64_t seed = 0; seed < 4; ++seed) expect_as_compiled(cases, match[1], seed);
      });
  EXPECT_GT(count, 25);
}

TEST_F(Reading, RefusesTheRestWithItsLine) {
  const std::filesystem::path file = kSources / "refusals.F90";
  const Importer import = importer_of(file);
  std::string routine;
  int refusals = 0;
  const std::regex pattern(R"(^ *(?:recursive )?(?:subroutine|function) (\w+)|! refused: (.*))");
  for_each_match(file, pattern, [&](const std::smatch& match, int line) {
    if (match[1].matched) routine = match[1];
    if (match[1].matched) return;
    ++refusals;
    const auto message =
        testing::AllOf(testing::HasSubstr("refusals.F90:" + std::to_string(line) + ":"), testing::HasSubstr(match[2]));
    EXPECT_THAT([&] { import(routine); }, testing::ThrowsMessage<Error>(message)) << routine;
  });
  EXPECT_GT(refusals, 25);
}

// scripts/fuzz-readers goes much further.
TEST_F(Reading, SurvivesADamagedSourceOrDump) {
  replace_file(folder / "random.f90", random_cases(0, 1));
  std::string whole;
  const std::string compiler = fortran_compiler();
  const Workshop workshop;
  const auto run = [&](const std::vector<std::string>& words) {
    const ProcessResult result = workshop.run(compiler, words);
    whole = workshop.read(words.back()) + '\0' + result.output;
    return std::pair(result.status == 0, result.output);
  };
  read_files({{folder / "random.f90"}, compiler, {"-I" + absolute(kSources).string()}, workshop.path(), run});
  ASSERT_TRUE(exercise_fortran(whole));
  Random random(1);
  for (int round = 0; round < 100; ++round) {
    std::string bytes = whole;
    for (int edit = 0; edit < 8; ++edit)
      bytes.replace(random.below(std::ssize(bytes)), random.below(9), whole, random.below(std::ssize(whole)),
                    random.below(9));
    EXPECT_NO_THROW(exercise_fortran(bytes)) << "in round " << round;
  }
}

// SDFUSE_FORTRAN_SEEDS="FIRST COUNT [N]" chooses others, of which only each Nth is optimized.
TEST_F(Reading, GivesRandomRoutinesTheCompilersResult) {
  constexpr std::uint64_t kBatch = 50;
  std::uint64_t first = 0;
  std::uint64_t count = 24;
  std::uint64_t period = 1;
  if (const char* chosen = std::getenv("SDFUSE_FORTRAN_SEEDS")) std::istringstream(chosen) >> first >> count >> period;
  for (const std::uint64_t end = first + count; first < end; first += kBatch) {
    const std::uint64_t batch = std::min(kBatch, end - first);
    const std::string text = random_cases(first, batch);
    replace_file(folder / "random.f90", text);
    const Cases cases(folder / "random.f90");
    for (std::uint64_t seed = first; seed < first + batch; ++seed)
      expect_as_compiled(cases, "seed_" + std::to_string(seed), seed, seed % std::max<std::uint64_t>(period, 1) == 0);
    if (count == 1) std::cout << text;
  }
}

}  // namespace
}  // namespace sdfuse::core::fortran
