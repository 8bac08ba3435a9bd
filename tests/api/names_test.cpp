#include <fmt/core.h>
#include <gmock/gmock.h>

#include <regex>
#include <set>

#include "graph/print.h"
#include "io/file.h"
#include "runtime/compiler.h"
#include "runtime/process.h"
#include "sdfuse/sdfuse.h"
#include "tests/io/scratch.h"

namespace sdfuse {
namespace {

using core::quote_name;
using testing::HasSubstr;

// All that could end a name, a string, a comment or a command.
const std::string kMarks = "\"'*/ /* \?\?/\n#error\r;$(false)`&%s{}\xff\\";
const std::vector<std::string> kAwkward = {"new",
                                           "int",
                                           "threadIdx",
                                           "exp",
                                           "fabsf",
                                           "y0",
                                           "EOF",
                                           "SIZE_MAX",
                                           "INT64_C",
                                           "NULL",
                                           "errno",
                                           "linux",
                                           "xdouble",
                                           "workspace",
                                           "status",
                                           "sdf_min",
                                           "__global__",
                                           "p_run",
                                           "c_double",
                                           "-o",
                                           "a b",
                                           "a_b",
                                           "*/",
                                           "/*",
                                           "\?\?/",
                                           "\\",
                                           "\"",
                                           "é",
                                           "sched_priority",
                                           kMarks};

// The names are symbols, arguments, transients and indices by turns.
std::string program_with(const std::vector<std::string>& names, std::size_t turn) {
  std::string text = "program " + quote_name("-" + kMarks) + "\n";
  text += "in left, right: f64[2, 2]; out product: f64[2, 2]; matmul product = left @ right extents(2, 2, 2)\n";
  for (std::size_t first = 0; first < names.size(); first += 4) {
    const auto name = [&](std::size_t role) {
      const std::size_t position = first + (role + turn) % 4;
      return position < names.size() ? quote_name(names[position]) : fmt::format("spare{}", role);
    };
    text += fmt::format(
        "symbol {0}; assume {0} > 0; inout {1}: f64[{0}]; tmp {2}: f64[{0}]\n"
        "map {3} in 0:{0} {{ {2}[{3}] = exp({1}[{3}]) }}; map {3} in 0:{0} {{ {1}[{3}] = {2}[{0} - 1 - {3}] }}\n",
        name(0), name(1), name(2), name(3));
  }
  return text;
}

class Names : public core::WithFolder {
 protected:
  static void expect_runs(const std::vector<std::string>& command) {
    const core::ProcessResult result = core::run_process(command);
    EXPECT_EQ(result.status, 0) << result.output.substr(0, 2000);
  }

  void expect_compiles(const Program& program) const {
    const Code code = emit(program);
    save(code, folder, true);
    expect_runs({core::host_compiler(), "-fsyntax-only", "-fopenmp", "-trigraphs", "-Wall", "-Werror",
                 folder / code.source_name});
    core::replace_file(folder / "host",
                       "#include <math.h>\n#include <stdio.h>\n#include \"" + code.header_name + "\"\n");
    for (const char* language : {"c", "c++"}) {
      expect_runs(
          {core::host_compiler(), "-fsyntax-only", "-trigraphs", "-Wall", "-Werror", "-x", language, folder / "host"});
    }
    if (!core::find_program("gfortran")) return;
    expect_runs({"gfortran", "-cpp", "-Wall", "-Werror", "-fsyntax-only", "-J", folder, folder / code.fortran_name});
  }
};

TEST_F(Names, StayTextInEveryRoleAndLanguage) {
  for (std::size_t turn = 0; turn < 4; ++turn) expect_compiles(Program::parse(program_with(kAwkward, turn), kMarks));
}

TEST_F(Names, ComputeWhatPlainOnesDo) {
  const Program program = Program::parse(program_with(kAwkward, 0), kMarks);
  for (const Target target : {Target::Cpu, Target::CudaEmulated}) {
    const Verdict verdict = check(program, {.target = target});
    EXPECT_TRUE(verdict.passed) << to_text(verdict);
  }
}

TEST_F(Names, MayBeAnyWordThatGeneratedCodeUses) {
  const std::string source = emit(Program::parse(program_with({"n", "a", "t", "i"}, 0))).source;
  const std::regex word("[A-Za-z_]\\w*");
  std::set<std::string> words(std::sregex_token_iterator(source.begin(), source.end(), word), {});
  for (const char* taken : {"left", "right", "product"}) words.erase(taken);
  expect_compiles(Program::parse(program_with({words.begin(), words.end()}, 0)));
}

TEST_F(Names, OfForeignFunctionsAreRefusedIfTheCodeNeedsThem) {
  for (const std::string name : {"new", "threadIdx", "exp", "workspace", "sdf_min", "p_run"}) {
    EXPECT_THAT([&] { emit(Program::parse("program p\ncall " + name + "()", "f")); },
                testing::ThrowsMessage<Error>(HasSubstr("f:2:1: a foreign function cannot be named '" + name + "'")));
  }
}

}  // namespace
}  // namespace sdfuse
