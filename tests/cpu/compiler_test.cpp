#include "runtime/compiler.h"

#include <fstream>
#include <future>

#include "runtime/process.h"
#include "tests/io/scratch.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

namespace fs = std::filesystem;

TEST(Process, PassesWordsAsTheyAreAndReportsTheStatus) {
  EXPECT_EQ(run_process({"printf", "%s", "$HOME; `id` *"}).output, "$HOME; `id` *");
  EXPECT_EQ(run_process({"false"}).status, 1);
  EXPECT_THAT([] { run_process({"sdfuse-no-such-program"}); }, FailsWith("cannot run 'sdfuse-no-such-program'"));
  EXPECT_EQ(find_program("sdfuse-no-such-program"), std::nullopt);
}

class Cache : public WithFolder {
 protected:
  // The real compiler, behind a script that counts its runs.
  void SetUp() override {
    WithFolder::SetUp();
    std::ofstream(folder / "counting") << "#!/bin/sh\nprintf x >> \"$0.runs\"\nexec " << host_compiler() << " \"$@\"\n";
    fs::permissions(folder / "counting", fs::perms::owner_all);
  }

  CompileJob job(const std::string& value = "VALUE") const {
    return {folder / "counting",
            {"-shared", "-fPIC"},
            {"answer.cpp", "#include \"sub/value.h\"\nextern \"C\" int answer() { return " + value + "; }"},
            {{"sub/value.h", "#define VALUE 42"}}};
  }
  fs::path build(const CompileJob& job) const { return compile(job, folder / "a cache; $(folder)"); }
  int answer(const CompileJob& job) const { return Library(build(job)).function<int()>("answer")(); }
  std::uintmax_t compilations() const { return fs::file_size(folder / "counting.runs"); }
  fs::path path(const std::string& name) const { return folder / name; }
};

TEST_F(Cache, CompilesAJobOnce) {
  EXPECT_EQ(answer(job()), 42);
  EXPECT_EQ(answer(job()), 42);
  EXPECT_EQ(compilations(), 1);
}

TEST_F(Cache, TellsSourcesHeadersFlagsAndCompilersApart) {
  EXPECT_EQ(answer(job()), 42);
  EXPECT_EQ(answer(job("7")), 7);
  CompileJob other = job();
  other.headers[0].text = "#define VALUE FLAG";
  other.flags.emplace_back("-DFLAG=1");
  EXPECT_EQ(answer(other), 1);
  other.flags.back() = "-DFLAG=2";
  EXPECT_EQ(answer(other), 2);
  std::ofstream(path("counting"), std::ios::app) << "# A newer version.\n";
  EXPECT_EQ(answer(other), 2);
  EXPECT_EQ(compilations(), 5);
}

TEST_F(Cache, RebuildsADamagedEntry) {
  fs::path file = build(job());
  fs::resize_file(file, fs::file_size(file) / 2);
  build(job());
  std::fstream(file, std::ios::in | std::ios::out).seekp(1000) << "damage";
  build(job());
  fs::remove(file);
  build(job());
  fs::resize_file(file.replace_extension(".key"), 20);
  EXPECT_EQ(answer(job()), 42);
  EXPECT_EQ(compilations(), 5);
}

// Each opens the lock file anew, so these threads contend just as processes do.
TEST_F(Cache, ConcurrentUsersShareOneCompilation) {
  std::vector<std::future<int>> answers(6);
  for (auto& each : answers) each = std::async(std::launch::async, [&] { return answer(job()); });
  for (auto& each : answers) EXPECT_EQ(each.get(), 42);
  EXPECT_EQ(compilations(), 1);
}

TEST_F(Cache, ExplainsWhatWentWrong) {
  EXPECT_THAT([&] { build(job("undeclared")); }, FailsWith("undeclared"));
  EXPECT_THAT([&] { compile(job(), path("counting") / "cache"); }, FailsWith("cannot use the cache folder"));
  EXPECT_THAT([&] { build({.compiler = "sdfuse-no-such-compiler"}); }, FailsWith("cannot find the compiler"));
  EXPECT_THAT([&] { Library(build(job())).function<int()>("question"); }, FailsWith("no function 'question'"));
}

}  // namespace
}  // namespace sdfuse::core
