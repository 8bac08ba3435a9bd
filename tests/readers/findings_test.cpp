// What scripts/fuzz-readers has found, reduced.
#include "io/load.h"
#include "tests/readers/exercise.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

auto loading(const std::string& bytes) {
  return [bytes] { load_program_from(bytes, "f"); };
}

TEST(Findings, ARefusalOutsideTheBodyNamesTheFile) {
  EXPECT_THAT(loading(R"(program p; symbol `\x00`)"), FailsWith("f:1:19: a name cannot be empty or hold a NUL"));
  EXPECT_FALSE(exercise_text("program ``"));
}

}  // namespace
}  // namespace sdfuse::core
