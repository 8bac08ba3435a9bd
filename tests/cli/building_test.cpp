#include "io/file.h"
#include "runtime/compiler.h"
#include "tests/cli/command.h"
#include "tests/io/scratch.h"

namespace sdfuse::core {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Building : public WithFolder {
 protected:
  void SetUp() override {
    WithFolder::SetUp();
    fs::create_directory(folder / "tmp");
    replace_file(folder / "mm.sfg", R"(program mm; symbol N; in a, b: f64[N, N]; out c: f64[N, N]
      matmul c[0, 0] = a[0, 0] @ b[0, 0] extents(N, N, N))");
  }

  ProcessResult shell(const std::string& command) const {
    return shell_in(folder, "export SDFUSE_CACHE=cache TMPDIR=tmp CXX='" + host_compiler() + "'; " + command);
  }

  /// The compiler `./cxx`, a script around the real one.
  void wrap_compiler(const std::string& script) const {
    replace_file(folder / "cxx", "#!/bin/sh\n" + script + "\n");
    fs::permissions(folder / "cxx", fs::perms::owner_all);
  }

  /// A library in `place` whose product only says who it is.
  void add_blas(const std::string& place, const std::string& soname = "libmine.so") const {
    fs::create_directory(folder / place);
    replace_file(folder / "mine.cpp",
                 "#include <stdio.h>\nextern \"C\" void cblas_dgemm() { puts(\"from " + place + "\"); }");
    ASSERT_THAT(shell("$CXX -shared -fPIC mine.cpp -Wl,-soname," + soname + " -o '" + place + "/libmine.so'"),
                Exits(0, ""));
  }
};

TEST_F(Building, TheSourceSaysHowToCompileAndLinkIt) {
  replace_file(folder / "main.cpp", R"(#include "mm.h"
    int main() { double a = 2, c = 0; return mm_run(&a, &a, &c, 1, nullptr) != 0 || c != 4; })");
  EXPECT_THAT(shell(R"sh("$0" emit mm.sfg -o . --flags "-DTEXT='a \$(b)\\' \"-DQUOTE='c'\"" &&
    eval "$CXX $(sed -n 's|^// Build with: ||p' mm.cpp) -c mm.cpp" &&
    $CXX main.cpp mm.o $(sed -n 's|^// Link with: ||p' mm.cpp) && ./a.out)sh"),
              Exits(0, ""));
  EXPECT_THAT(read_file(folder / "mm.cpp"), HasSubstr(R"( '-DTEXT=a $(b)\' '-DQUOTE='\''c'\''')"));
}

TEST_F(Building, TheLinesFollowTheOptions) {
  ASSERT_THAT(shell(R"("$0" emit mm.sfg -o . --cpu znver3 --flags -g --flags '-O2 -w' --blas blis)"), Exits(0, ""));
  EXPECT_THAT(read_file(folder / "mm.cpp"), AllOf(HasSubstr(" -march=znver3 "), Not(HasSubstr("native")),
                                                  HasSubstr(" -g -O2 -w\n// Link with: -fopenmp -lm -lblis\n")));
  ASSERT_THAT(shell(R"("$0" emit mm.sfg -o . --target cuda --cpu znver3 --flags=-lineinfo)"), Exits(0, ""));
  EXPECT_THAT(read_file(folder / "mm.cu"), HasSubstr(" -Xcompiler=-march=znver3 -lineinfo\n// Link with: -lcublas\n"));
}

TEST_F(Building, BadWordsAreNamed) {
  EXPECT_THAT(shell(R"("$0" emit mm.sfg -o . --flags "'-g")"), Exits(2, "a quote is left open"));
  EXPECT_THAT(shell("\"$0\" emit mm.sfg -o . --blas \"'-lblas\nint x;'\""), Exits(1, "'blas' holds a line break"));
  EXPECT_THAT(shell("\"$0\" emit mm.sfg -o . --cpu 'a\rb'"), Exits(1, "'cpu' holds a line break"));
  EXPECT_THAT(shell(R"("$0" run mm.sfg --cpu abacus)"), Exits(1, "abacus"));
  EXPECT_THAT(shell(R"("$0" run mm.sfg --blas nowhere)"), Exits(1, "-lnowhere"));
  EXPECT_THAT(shell(R"("$0" run mm.sfg --blas absentblas)"), Exits(1, "install libopenblas-dev"));
}

TEST_F(Building, TheChosenBlasIsTheOneThatRuns) {
  add_blas("first one");
  add_blas("second");
  EXPECT_THAT(shell(R"("$0" run mm.sfg --blas "-L 'first one' -lmine")"), Exits(0, "from first one"));
  EXPECT_THAT(shell(R"("$0" run mm.sfg --blas '-Lsecond -lmine')"), Exits(0, "from second"));
  EXPECT_THAT(shell(R"("$0" run mm.sfg --blas second/libmine.so)"), Exits(0, "from second"));
}

#ifdef __x86_64__
TEST_F(Building, CodeForAnotherCpuIsRefusedBeforeItRuns) {
  // No CPU has both.
  EXPECT_THAT(shell(R"("$0" run mm.sfg --cpu bdver2 --flags -mavx512f)"), Exits(1, "which this one lacks"));
  EXPECT_THAT(shell(R"("$0" check mm.sfg --cpu x86-64)"), Exits(0, "agree"));
}
#endif

TEST_F(Building, TheCacheMayBeDeletedAtAnyMoment) {
  for (const char* script : {R"(rm -rf cache; exec $CXX "$@")", R"($CXX "$@" && rm -rf cache)",
                             R"($CXX "$@" && rm -f cache/build-*/output)"}) {
    wrap_compiler(script);
    EXPECT_THAT(shell(R"(SDFUSE_CXX=./cxx "$0" run mm.sfg)"), Exits(0, " ms")) << script;
    EXPECT_TRUE(fs::is_empty(folder / "tmp"));
  }
}

TEST_F(Building, ACacheThatTakesNothingOnlyCostsTime) {
  EXPECT_THAT(shell(R"(SDFUSE_CACHE=/proc/sdfuse "$0" run mm.sfg)"), Exits(0, " ms"));
  wrap_compiler(R"(case "$*" in *cache/build-*) echo "ld: Disk quota exceeded"; exit 1; esac; exec $CXX "$@")");
  EXPECT_THAT(shell(R"(SDFUSE_CXX=./cxx "$0" run mm.sfg)"), Exits(0, " ms"));
  EXPECT_THAT(shell(R"(SDFUSE_CACHE=mm.sfg "$0" run mm.sfg)"), Exits(1, "cannot use the cache folder mm.sfg"));
}

TEST_F(Building, WhatCannotBeLoadedIsNotKept) {
  wrap_compiler(R"(exec $CXX "$@" -L"$PLACE" -Wl,-rpath,"$PLACE")");
  const auto run = [&](const std::string& place) {
    return shell("PLACE=" + place + R"( SDFUSE_CXX=./cxx "$0" run mm.sfg --blas mine)");
  };
  add_blas("broken", "libmissing.so");
  add_blas("old");
  add_blas("new");
  EXPECT_THAT(run("broken"), Exits(1, "cannot load the compiled program: libmissing.so"));
  EXPECT_THAT(run("old"), Exits(0, "from old"));
  EXPECT_THAT(run("new"), Exits(0, "from old"));
  fs::remove_all(folder / "old");
  EXPECT_THAT(run("new"), Exits(0, "from new"));
}

TEST_F(Building, AWarningNeedsNoStandardError) {
  EXPECT_THAT(shell(R"("$0" run mm.sfg --target interp --size M=1 <&- 2>&-)"), Exits(0, " ms"));
}

}  // namespace
}  // namespace sdfuse::core
