#include <gmock/gmock.h>

#include "runtime/process.h"
#include "sdfuse/sdfuse.h"
#include "tests/io/scratch.h"

namespace sdfuse {
namespace {

using FortranInterface = core::WithFolder;

TEST_F(FortranInterface, IsValidWhateverTheNames) {
  if (!core::find_program("gfortran")) GTEST_SKIP() << "gfortran is not installed";
  const std::string long_name(150, 'x');
  const Program program = Program::parse("program " + long_name + R"(; symbol n, N, Workspace
    in a, A, c_double, `1 !`, )" + long_name +
                                         "a, " + long_name + R"(b: f64[n, N]; in flag: bool; out `end`: u8
    `end` = flag)");
  for (const Target target : {Target::Cpu, Target::Cuda}) {
    const Code code = emit(program, {.target = target});
    save(code, folder, true);
    const core::ProcessResult result = core::run_process(
        {"gfortran", "-std=f2003", "-Wall", "-Werror", "-fsyntax-only", "-J", folder, folder / code.fortran_name});
    EXPECT_EQ(result.status, 0) << result.output << code.fortran;
  }
}

}  // namespace
}  // namespace sdfuse
