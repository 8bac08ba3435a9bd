#include <gmock/gmock.h>

#include "io/file.h"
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

class FortranModule : public core::WithFolder {
 protected:
  void SetUp() override {
    WithFolder::SetUp();
    if (!core::find_program("gfortran")) GTEST_SKIP() << "gfortran is not installed";
  }

  core::ProcessResult build(const std::vector<std::string>& words) const {
    std::vector<std::string> command = {"gfortran",
                                        "-std=f2018",
                                        "-Wall",
                                        "-Werror",
                                        "-J",
                                        folder,
                                        "api/fortran/sdfuse_c.f90",
                                        "api/fortran/sdfuse.f90"};
    command.insert(command.end(), words.begin(), words.end());
    return core::run_process(command);
  }
};

TEST_F(FortranModule, BindsInPlaceOrRefuses) {
#ifndef SDFUSE_LIBRARY
  GTEST_SKIP() << "a sanitized library needs a sanitized host";
#else
  const std::filesystem::path library = SDFUSE_LIBRARY;
  for (const char* level : {"-O0", "-O2"}) {
    const core::ProcessResult built = build({level, "tests/api/bind_host.f90", library, "-Xlinker",
                                             "-rpath=" + library.parent_path().string(), "-o", folder / "host"});
    ASSERT_EQ(built.status, 0) << built.output;
    const core::ProcessResult result = core::run_process({folder / "host"});
    EXPECT_EQ(result.status, 0) << result.output;
  }
#endif
}

TEST_F(FortranModule, WhatHasNoAddressDoesNotCompile) {
  for (const std::string array : {"x", "2 * x", "(x)", "x([1, 3])"}) {
    core::replace_file(folder / "host.f90",
                       "use sdfuse\ntype(sdfuse_arguments) :: given\nreal, target :: x(3) = 0\n"
                       "print *, given%bind('x', " +
                           array + ")\nend\n");
    const core::ProcessResult result = build({"-fsyntax-only", folder / "host.f90"});
    EXPECT_EQ(result.status == 0, array == "x") << array << result.output;
  }
}

}  // namespace
}  // namespace sdfuse
