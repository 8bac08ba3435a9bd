#include <unistd.h>

#include <nlohmann/json.hpp>

#include "io/file.h"
#include "io/npy/npy.h"
#include "tests/cli/command.h"
#include "tests/dace/sdfg_text.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

ProcessResult sdfuse(std::vector<std::string> words) {
  words.insert(words.begin(), command_path());
  return run_process(words);
}

nlohmann::json json_from(const ProcessResult& result) {
  EXPECT_EQ(result.status, 0) << result.output;
  return nlohmann::json::parse(result.output);
}

void write_array(const fs::path& file, const Array& array) {
  write_npy(file, array.type(), array.shape(), array.bytes());
}

std::vector<double> values_in(const fs::path& file) {
  NpyArray stored = read_npy(file);
  return Array::borrow(stored.bytes.data(), stored.type, stored.shape).to_doubles();
}

class Cli : public testing::Test {
 protected:
  Cli() {
    fs::create_directories(inputs);
    replace_file(program, R"(program scale; symbol N; in a: f64[N, 2] strides(1, N); in factor: f64
      inout sum: f64; out b: f64[N, 2] strides(1, N); tmp t: f64[N]
      map i in 0:N { t[i] = a[i, 1] * factor }; map i in 0:N { b[i, 0] = t[i] }; sum += 1)");
    write_array(inputs / "a.npy", Array::of(Type::F64, {2, 2}, {1, 2, 3, 4}));
    write_array(inputs / "factor.npy", Array::scalar(Value::real(10)));
    write_array(inputs / "sum.npy", Array::scalar(Value::real(5)));
  }
  ~Cli() override { fs::remove_all(folder); }

  ProcessResult run(std::vector<std::string> more) const {
    more.insert(more.begin(), {"run", program, "--target", "interp", "--in", inputs, "--out", outputs});
    return sdfuse(more);
  }

  const fs::path folder = fs::path(testing::TempDir()) / ("sdfuse cli é " + std::to_string(getpid()));
  const fs::path program = folder / "scale.sfg";
  const fs::path inputs = folder / "in";
  const fs::path outputs = folder / "out" / "deep";
};

TEST_F(Cli, AsksForTheSourceLanguageAndPassesOnWarnings) {
  using namespace sdfg_text;
  State opaque;
  opaque.wire_in_map("i", "0..N - 1", opaque.library("Novel"), {}, {{"y", "a[i]"}});
  const fs::path graph = folder / "graph.sdfg";
  replace_file(graph, sdfg({array("a", "N")}, {compute("y = 1", {}, {{"y", "a[Mod(M - 1, N)]"}}), opaque.json()}));
  EXPECT_THAT(sdfuse({"opt", graph}), Exits(1, "say it with --source-language"));
  EXPECT_THAT(sdfuse({"opt", graph, "--source-language", "cobol"}), Exits(2, "'cobol' is not python or fortran"));
  EXPECT_THAT(sdfuse({"opt", graph, "--source-language", "python"}), Exits(0, "a[(M - 1) % N]"));
  EXPECT_THAT(sdfuse({"emit", graph, "--source-language", "fortran", "-o", outputs}),
              Exits(0, "warning: the library node 'dace.libraries.Novel' is opaque"));
}

TEST_F(Cli, HelpListsCommandsOptionsAndRules) {
  EXPECT_THAT(sdfuse({"--help"}), AllOf(Exits(0, "explain"), Exits(0, "Exit status")));
  EXPECT_THAT(sdfuse({"run", "--help"}), AllOf(Exits(0, "--repeat N"), Exits(0, "fuse-domain")));
  EXPECT_THAT(sdfuse({"--version"}), Exits(0, "sdfuse 0."));
}

TEST_F(Cli, BadUsageExitsWithTwo) {
  EXPECT_THAT(sdfuse({}), Exits(2, "Usage"));
  EXPECT_THAT(sdfuse({"frob"}), Exits(2, "frob"));
  EXPECT_THAT(sdfuse({"opt"}), Exits(2, "FILE is required"));
  EXPECT_THAT(sdfuse({"emit", program}), Exits(2, "is required"));
  EXPECT_THAT(sdfuse({"emit", program, "-o", outputs, "--target", "interp"}), Exits(2, "not a target with code"));
  for (const auto& [option, message] : std::vector<std::pair<std::string, std::string>>{
           {"--disable=fuse", "--disable: 'fuse' is not one of simplify, dead-code"},
           {"--fp=loose", "not one of exact, precise, fast"},
           {"-DN", "not of the form NAME=VALUE"},
           {"-DN=x", "'x' is not a number"},
           {"--size=N=1.5", "'1.5' is not an integer"},
           {"--block=1,2,3,4", "not of the form X,Y,Z"},
           {"--block=0", "not a count"},
           {"--repeat=0", "not a count"},
           {"-O7", "not one of 0, 1"}}) {
    EXPECT_THAT(run({option}), Exits(2, message));
  }
}

TEST_F(Cli, BadInputExitsWithOneAndLeavesTheOutput) {
  const fs::path saved = folder / "saved.sfg";
  replace_file(saved, "precious");
  replace_file(program, "program p\nx = 1");
  EXPECT_THAT(sdfuse({"opt", program, "-o", saved}), Exits(1, "scale.sfg:2:1: unknown name 'x'"));
  EXPECT_EQ(read_file(saved), "precious");
  EXPECT_THAT(sdfuse({"opt", folder / "absent"}), Exits(1, "absent: cannot read"));
}

TEST_F(Cli, OptConvertsBetweenFormats) {
  const std::string text = sdfuse({"opt", "-O0", program}).output;
  EXPECT_THAT(text, StartsWith("program scale\n"));
  EXPECT_THAT(sdfuse({"opt", "-O0", program, "-o", folder / "p.JSON"}), Exits(0, ""));
  EXPECT_THAT(sdfuse({"opt", "-O0", folder / "p.JSON", "-o", folder / "p.sfg"}), Exits(0, ""));
  EXPECT_EQ(read_file(folder / "p.sfg"), text);
  EXPECT_EQ(sdfuse({"opt", "-O0", program, "--json"}).output, read_file(folder / "p.JSON"));
  EXPECT_THAT(sdfuse({"opt", program, "-o", folder / "p.txt"}), Exits(1, "saved as .sfg (text), .json or .sdfg"));
  EXPECT_EQ(run_process({"sh", "-c", R"("$0" opt -O0 - < "$1")", command_path(), program}).output, text);
}

TEST_F(Cli, InPlaceMakesTwoArgumentsOne) {
  replace_file(program, "program p; symbol M, N; in a: f64[M]; out b: f64[N]; map i in 1:N { b[i] = a[i - 1] }");
  EXPECT_THAT(sdfuse({"opt", program, "--in-place", "b=a"}), Exits(0, "inout b: f64[N]"));
  EXPECT_THAT(sdfuse({"check", program, "--in-place", "b=a"}), Exits(0, ""));
  EXPECT_THAT(sdfuse({"opt", program, "--in-place", "b=c"}), Exits(1, "no argument 'c'"));
  EXPECT_THAT(sdfuse({"opt", program, "--in-place", "b"}), Exits(2, "two names"));
}

TEST_F(Cli, OptExportsAGraphThatItCanRead) {
  EXPECT_THAT(sdfuse({"opt", program, "-o", folder / "p.sdfg"}), Exits(0, ""));
  EXPECT_THAT(sdfuse({"opt", "-O0", folder / "p.sdfg"}), Exits(0, "in    a: f64[N, 2] strides(1, N)"));
}

TEST_F(Cli, EmitTakesAssumptionsAndWritesAFortranModuleOnRequest) {
  EXPECT_THAT(sdfuse({"emit", program, "-o", outputs}), Exits(0, "scale.h"));
  EXPECT_FALSE(fs::exists(outputs / "scale_interface.f90"));
  EXPECT_THAT(sdfuse({"emit", program, "-o", outputs, "--fortran", "--assume", "N > 3"}),
              Exits(0, "scale_interface.f90"));
  EXPECT_THAT(read_file(outputs / "scale.h"), HasSubstr("Assumes N > 3."));
}

TEST_F(Cli, ExplainListsEachArraysFateAndTheBitsThatMayVary) {
  const std::string text = sdfuse({"explain", "examples/rain.sfg"}).output;
  EXPECT_THAT(text, HasSubstr("became a scalar\n    mass, condensed\n"));
  EXPECT_THAT(text, testing::ContainsRegex("2 scalars carried through the loop over k [^\n]*\n    flux\n"));
  EXPECT_THAT(text, HasSubstr("exp on f64"));
  EXPECT_EQ(json_from(sdfuse({"explain", "examples/rain.sfg", "--json"}))["determinism"]["variations"].size(), 1);
}

TEST_F(Cli, RunWritesOnlyWhatTheProgramMayWrite) {
  EXPECT_EQ(json_from(run({"--repeat", "3", "--json"}))["seconds"].size(), 3U);
  EXPECT_THAT(values_in(outputs / "b.npy"), ElementsAre(20, 0, 40, 0));
  EXPECT_THAT(values_in(outputs / "sum.npy"), ElementsAre(6));
  EXPECT_FALSE(fs::exists(outputs / "a.npy"));
}

TEST_F(Cli, RunRejectsInputsThatContradictTheOptions) {
  EXPECT_THAT(run({"--size", "N=3"}),
              Exits(1, "in/: the argument 'a' has shape [2, 2], but must have [3, 2] with N = 3"));
  EXPECT_THAT(run({"-D", "N=3"}), Exits(1, "must have [3, 2]"));
  EXPECT_THAT(run({"-D", "N=2", "--size", "N=3"}), Exits(1, "'N' is given as both 2 and 3"));
  EXPECT_THAT(run({"-D", "factor=2"}), Exits(1, "'factor' is given as both 10.0 and 2.0"));
  fs::remove(inputs / "factor.npy");
  EXPECT_THAT(run({}), Exits(1, "the argument 'factor' is missing"));
  EXPECT_FALSE(fs::exists(outputs));
  EXPECT_THAT(run({"-D", "factor=2", "--size", "M=1"}), Exits(0, "warning: --size M is ignored"));
  EXPECT_THAT(values_in(outputs / "b.npy"), ElementsAre(4, 0, 8, 0));
}

TEST_F(Cli, AnArgumentsNameCannotLeaveTheFolder) {
  replace_file(program, "program p; out `../x`: f64");
  EXPECT_THAT(sdfuse({"run", program, "--target", "interp", "--out", outputs}), Exits(1, "cannot be a file's"));
}

TEST_F(Cli, EmitWritesSourceAndHeader) {
  const nlohmann::json files = json_from(sdfuse({"emit", program, "-o", outputs, "--json"}));
  EXPECT_EQ(files["source"], "scale.cpp");
  EXPECT_THAT(read_file(outputs / "scale.cpp"), HasSubstr("factor"));
  EXPECT_THAT(read_file(outputs / "scale.h"), HasSubstr("factor"));
}

TEST_F(Cli, CheckPassesOrNamesTheElement) {
  EXPECT_THAT(sdfuse({"check", program, "--in", inputs, "--fp", "exact"}), Exits(0, "5 elements agree bit for bit"));
  EXPECT_EQ(json_from(sdfuse({"check", program, "--target", "interp", "--json"}))["passed"], true);
  replace_file(program, "program racy; inout a: f64[20]; map i in 1:20 { a[i] = a[i - 1] + 1 }");
  EXPECT_THAT(sdfuse({"check", program, "--target", "interp"}),
              AllOf(Exits(1, ": a["), Exits(1, "cause: the program itself")));
}

TEST_F(Cli, ExplainReportsFiguresAtTheGivenSizes) {
  const nlohmann::json report = json_from(sdfuse({"explain", program, "--size", "N=4096", "--json"}));
  EXPECT_EQ(report["before"]["kernels"], 2);
  EXPECT_GT(report["before"]["traffic_bytes"], 4096 * 8 * 3);
  EXPECT_EQ(report["before"]["temporary_bytes"], 4096 * 8);
  EXPECT_THAT(sdfuse({"explain", program}), Exits(0, "scale at N = 1024"));
}

TEST_F(Cli, TimePassesPrintsATable) {
  EXPECT_THAT(sdfuse({"opt", program, "--time-passes"}),
              AllOf(Exits(0, "runs   seconds"), Exits(0, "\npropagate "), Exits(0, "\ntotal ")));
  EXPECT_THAT(sdfuse({"opt", program}), testing::Not(Exits(0, "seconds")));
}

TEST_F(Cli, VizDrawsTheChosenStage) {
  const fs::path picture = folder / "scale.dot";
  for (const auto& [option, title] :
       std::vector<std::pair<std::string, std::string>>{{"-O0", "Input"},
                                                        {"--stage=input", "Input"},
                                                        {"--stage=1", "After 1 rewrite"},
                                                        {"--stage=scheduled", "Scheduled"},
                                                        {"--compare", "Before"}}) {
    EXPECT_THAT(sdfuse({"viz", program, "-o", picture, option}), Exits(0, ""));
    EXPECT_THAT(read_file(picture), HasSubstr("label=\"" + title + "\\n"));
  }
  EXPECT_THAT(sdfuse({"viz", program}), Exits(2, "is required"));
  EXPECT_THAT(sdfuse({"viz", program, "-o", picture, "--stage=-1"}), Exits(2, "or a number of rewrites"));
  EXPECT_THAT(sdfuse({"viz", program, "-o", folder / "scale.png"}), Exits(1, "saved as .html, .svg, .dot or .json"));
  EXPECT_THAT(sdfuse({"viz", program, "-o", outputs / "scale.dot"}), Exits(1, "scale.dot: cannot"));
}

}  // namespace
}  // namespace sdfuse::core
