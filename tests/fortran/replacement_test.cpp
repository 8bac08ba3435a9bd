// From Fortran files to a model that calls generated code, through the command and the libraries.
#include <algorithm>
#include <cctype>
#include <regex>

#include "io/file.h"
#include "sdfuse/c_api.h"
#include "sdfuse/sdfuse.h"
#include "tests/cli/command.h"
#include "tests/fortran/cases.h"

namespace sdfuse::core::fortran {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Command : public WithCompiler {
 protected:
  void SetUp() override {
    WithCompiler::SetUp();
    for (const std::filesystem::path& file :
         {kSources / "scheme.F90", kSources / "model.F90", kExample / "physics.f90", kExample / "showers.F90"})
      std::filesystem::copy(file, folder);
  }

  ProcessResult shell(const std::string& command) const {
    return shell_in(folder, "FC=${SDFUSE_FC:-gfortran}; " + command);
  }
  ProcessResult command(const std::string& words) const { return shell("\"$0\" " + words); }
  void write(const std::string& name, const std::string& text) const { replace_file(folder / name, text); }
  std::string read(const std::string& name) const { return read_file(folder / name, 1 << 20); }

  inline static const std::filesystem::path kExample = "examples/fortran";
};

TEST_F(Command, ExplainsInTheNamesAndLinesOfTheSource) {
  EXPECT_THAT(command("explain showers.F90 physics.f90 --size NCOL=4096 --size nlev=90"),
              AllOf(Exits(0, "warning: showers.F90:28: 'write' is left to the original"), Exits(0, "0 B   all gone"),
                    Exits(0, "first = 1, last = 4096"), Exits(0, "carried through the loop over k at showers.F90:")));
  const ProcessResult page = shell(R"("$0" viz showers.F90 physics.f90 -O0 -o graph.dot && cat graph.dot)");
  EXPECT_THAT(page, AllOf(Exits(0, "surface_rain"), Exits(0, "showers.F90:27")));
}

TEST_F(Command, ChecksAndTimesAgainstTheOriginal) {
  for (const std::string target : {"cpu", "cuda-emu"}) {
    EXPECT_THAT(command("check scheme.F90 --entry MIX -D given%top=1 --target " + target),
                AllOf(Exits(0, "elements agree with the original"), Not(Exits(0, "shows little"))));
  }
  EXPECT_THAT(command("check physics.f90 showers.F90 --target interp"), Exits(0, "elements agree with the original"));
  EXPECT_THAT(command("run physics.f90 showers.F90 --original --json"), Exits(0, R"("original_seconds": [)"));
  EXPECT_THAT(command("check physics.f90 showers.F90 -D dt=-1 --target interp"), Exits(0, "which shows little"));
}

TEST_F(Command, FailsTheCheckIfTheOriginalDiffers) {
  write("moody.F90", "subroutine moody(y)\n#ifdef __OPTIMIZE__\ny = 1\n#else\ny = 2\n#endif\nend\n");
  EXPECT_THAT(command("check moody.F90 --target interp"), Exits(1, "from the original"));
  write("clip.f90", "subroutine clip(y, z)\nz = max(0.0, min(log(y), 0.5)) + min(0.5, log(y))\nend\n");
  EXPECT_THAT(command("check clip.f90 --target interp -D y=-1"), Exits(1, "which lead to a NaN"));
}

TEST_F(Command, ReplacesTheFileWithNoChangeToItsCaller) {
  ASSERT_THAT(command("emit scheme.F90 --entry mix -D is_damped=1 -o out --json"),
              Exits(0, R"("fortran": "scheme_sdfuse.F90")"));
  const ProcessResult result = shell(R"(set -e
    $FC -fopenmp -ffp-contract=off scheme.F90 model.F90 -o original
    c++ $(sed -n 's|^// Build with: ||p' out/mix.cpp) -c out/mix.cpp
    $FC -fopenmp -std=f2018 -fcheck=bounds -DSERVED out/scheme_sdfuse.F90 model.F90 mix.o -o replaced
    ./original >expected; ./replaced >actual; cmp expected actual)");
  EXPECT_EQ(result.output,
            "served: all columns\nserved: some columns, with a source\nserved: no columns\nserved: threads\n");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(read("actual"), AllOf(HasSubstr(R"(it's "mixed" & \ done)"), HasSubstr("too much from column 8")));
  EXPECT_THAT(shell("$FC -fdefault-real-8 -c out/scheme_sdfuse.F90"), Exits(1, "sdfuse_default_real_4"));
}

TEST_F(Command, CopiesArraysToAGpuUnlessItHoldsThem) {
  std::filesystem::copy("tests/python/device", folder / "device");
  std::filesystem::copy("runtime/emu/stand_in/emu_device.h", folder / "device");
  std::filesystem::copy("runtime/emu/abi.h", folder / "device/emu_abi.h");
  write("scale.f90", "subroutine scale(n, a, b)\nreal(8) a(n), b(n)\nb(2:) = b(2:) + 2 * a(2:)\nend\n");
  write("host.cpp", R"(#include <stdio.h>
    double a[3] = {1, 2, 3}, b[3] = {1, 1, 1}, on_device[3] = {5, 5, 5};
    bool is_held = false;
    extern "C" void* acc_deviceptr(void* host) { return is_held && host == b ? on_device : nullptr; }
    extern "C" void scale_(const int*, double*, double*);
    int main() {
      for (int n = 3, call = 0; call < 2; ++call, is_held = true) {
        scale_(&n, a, b);
        printf("%g %g %g, %g %g %g; ", b[0], b[1], b[2], on_device[0], on_device[1], on_device[2]);
      }
    })");
  EXPECT_THAT(shell(R"(set -e; "$0" emit scale.f90 --target cuda -o .
    c++ -w -x c++ -DSTAND_IN_ARCH=90 -Idevice -c scale.cu host.cpp
    c++ -w -x c++ -shared -fPIC device/driver.cu -o driver.so
    $FC scale_sdfuse.f90 scale.o ./driver.so host.o -lstdc++ -o host; ./host)"),
              Exits(0, "1 5 7, 5 5 5; 1 5 7, 5 9 11; "));
}

TEST_F(Command, ReadsAResavedSourceAsTheCleanOne) {
  const std::string clean = read("showers.F90");
  const auto replaced = [&](const char* pattern, const char* by) {
    return std::regex_replace(clean, std::regex(pattern), by);
  };
  std::string upper = clean;
  std::ranges::transform(upper, upper.begin(), [](unsigned char letter) { return std::toupper(letter); });
  const auto graph = [&](const std::string& text) {
    write("saved.F90", text);
    return load_fortran({.files = {folder / "saved.F90", folder / "physics.f90"}}).to_text();
  };
  const std::string expected = graph(clean);
  for (const std::string& text :
       {replaced("\n", "\r\n"), replaced("\n", "\r"), replaced("  ", "\t"), replaced("\n", "  \n\n"), upper,
        replaced("! ", "! caf\xe9 \xff it's \" & ; "), replaced("&\n", "& ! why\n\n  ! so\n &"), "\xef\xbb\xbf" + clean,
        clean.substr(0, clean.size() - 1), replaced("0\n    errflg", "0; errflg"), replaced("end do", "enddo")}) {
    EXPECT_EQ(graph(text), expected) << text;
  }
  // The replacement keeps the author's bytes.
  const std::string saved = std::regex_replace(replaced("\n", "\r\n"), std::regex("Rain"), "R\xe9gen");
  write("saved.F90", saved);
  const Code code = emit(load_fortran({.files = {folder / "saved.F90", folder / "physics.f90"}}));
  EXPECT_EQ(std::regex_replace(code.replacement, std::regex(R"( *! Added by sdfuse[^]*end block sdfuse_call\r\n)"), ""),
            saved);
}

TEST_F(Command, ReadsAndReplacesFixedForm) {
  std::filesystem::create_directory(folder / "inc");
  write("inc/half.h", "      PARAMETER (HALF = 0.5D0)\n");
  write("old.F", R"(C     Implicit types, a shared end of loops, blanks in names, and card numbers.
      SUBROUTINE OLD(N, M, A, B)                                        OLD00010
      IMPLICIT DOUBLE PRECISION (A-H, O-Z)
      INCLUDE 'half.h'
      DIMENSION A(N, M), B(N, *)
      DO 10 K = 2, M
	DO 10 I = 1, N
      IF (A(I, K) .LT. LIMIT) GO TO 10
      B(I, K) = HA LF * (A(I, K) +
* a comment between
     1   B(I, K - 1))
   10 CONTINUE
      END
)");
  EXPECT_THAT(command("check old.F -I inc --macro LIMIT=0.25"), Exits(0, "elements agree with the original"));
  EXPECT_THAT(command("emit old.F -I inc -o . --json"), Exits(0, "inc/half.h"));
}

TEST_F(Command, TakesCompiledModules) {
  write("state.f90", "module state\nreal, parameter :: g = 9.8\nreal :: drag(3)\nend module\n");
  write("fall.f90", "subroutine fall(v)\nuse state\nreal v(3)\nv = v + g - drag\nend\n");
  EXPECT_THAT(command("opt fall.f90"), Exits(1, "Name the module's source too"));
  ASSERT_THAT(shell("mkdir modules && $FC -c state.f90 -J modules"), Exits(0, ""));
  EXPECT_THAT(command("check fall.f90 -I modules --target interp"), Exits(0, "elements agree with the original"));
  EXPECT_THAT(command("emit fall.f90 -I modules -o . --json"), Exits(0, "modules/state.mod"));
}

TEST_F(Command, NamesThePlaceAndCauseOfBadInput) {
  write("typo.f90", "subroutine typo(y)\ny = (1\nend\n");
  write("lost.f90", "subroutine lost(y)\ninclude 'gone.h'\nend\n");
  write("empty.f90", "! nothing\n");
  write("binary.f90", std::string("ELF\0\1\2\3\0\0", 9));
  for (const auto& [words, message] : std::initializer_list<std::pair<const char*, const char*>>{
           {"typo.f90", "typo.f90:2:"},
           {"lost.f90", "lost.f90:2: cannot find the included file 'gone.h'"},
           {"empty.f90", "empty.f90: there is no subroutine or function"},
           {"binary.f90", "binary.f90: "},
           {"absent.f90", "absent.f90: "},
           {"scheme.F90", "no entry is named; choose the entry among prepare, mix"},
           {"scheme.F90 --entry stir", "there is no procedure 'stir'"},
           {"scheme.F90 --entry mix -D USE_MPI=1", "--macro defines a macro"}}) {
    EXPECT_THAT(command(std::string("opt ") + words), Exits(1, message)) << words;
  }
  EXPECT_THAT(shell(R"(SDFUSE_FC=no-such-compiler "$0" opt typo.f90)"), Exits(1, "install gfortran"));
  EXPECT_THAT(command("opt graph.sfg --entry mix"), Exits(2, "named as Fortran"));
}

TEST_F(Command, IsAlsoAFunctionOfTheCInterface) {
  const std::string file = folder / "scheme.F90";
  const std::array<const char*, 2> files = {file.c_str(), nullptr};
  const std::array<const char*, 2> flags = {"-Dfloor_value=lowest", nullptr};
  sdfuse_program* program = nullptr;
  EXPECT_EQ(sdfuse_program_load_fortran(files.data(), nullptr, nullptr, &program), SDFUSE_ERROR);
  EXPECT_EQ(sdfuse_program_load_fortran(nullptr, "mix", nullptr, &program), SDFUSE_ERROR);
  ASSERT_EQ(sdfuse_program_load_fortran(files.data(), "mix", flags.data(), &program), SDFUSE_OK) << sdfuse_last_error();
  char* text = nullptr;
  ASSERT_EQ(sdfuse_program_to_text(program, &text), SDFUSE_OK);
  EXPECT_THAT(text, HasSubstr("lowest"));
  sdfuse_text_free(text);
  sdfuse_program_destroy(program);
}

}  // namespace
}  // namespace sdfuse::core::fortran
