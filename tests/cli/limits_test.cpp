#include "graph/limits.h"

#include <fmt/core.h>

#include "io/file.h"
#include "tests/cli/command.h"
#include "tests/io/resave.h"
#include "tests/io/scratch.h"

namespace sdfuse::core {
namespace {

// The cap on time is on the processor's, which a busy machine does not stretch. The stack is a quarter of the usual.
// ASan needs all of the address space, and far more of the other two.
#ifdef SDFUSE_UNDER_ASAN
constexpr const char* kCaps = "ulimit -t 300; ulimit -s 32768; ";
#else
constexpr const char* kCaps = "ulimit -t 30; ulimit -s 2048; ulimit -v 600000; ";
#endif

const std::string kHead = "program p; symbol N; in a: f64[N]; in at: i64[N]; inout b: f64[N]; inout c: bool\n";
const std::string kJsonHead = R"({"format": "sdfuse", "version": 1, "name": "p", )";

std::string nested(const std::string& open, const std::string& core, const std::string& close, std::size_t depth) {
  return repeated(open, depth) + core + repeated(close, depth);
}

std::string loops(int depth) {
  std::string text;
  for (int level = 0; level < depth; ++level) text += fmt::format("for i{} in 0:1 {{ ", level);
  return text + "b[0] = 1" + repeated("}", depth);
}

// The middle of a chained comparison is used twice, so each level doubles the size.
std::string doubling(std::size_t levels) { return nested("c <= (", "c", ") <= c", levels); }

class Limits : public WithFolder {
 protected:
  ProcessResult capped(const std::string& words) const { return shell_in(folder, kCaps + ("\"$0\" " + words)); }

  void expect_refused(const std::string& bytes, const std::string& cause) const {
    replace_file(folder / "big", bytes);
    EXPECT_THAT(capped("opt -O0 big"), testing::AllOf(Exits(1, "sdfuse: big:"), Exits(1, cause)));
  }

  void expect_every_stage_passes(const std::string& body) const {
    replace_file(folder / "deep", kHead + body);
    for (const char* words : {"opt -O0 deep -o saved.json", "opt -O0 saved.json -o saved.sfg", "explain saved.sfg",
                              "emit deep -o .", "emit deep --target cuda -o .", "run deep -O0 --target interp",
                              "viz deep -o deep.dot", "opt -O0 deep -o saved.sdfg"}) {
      EXPECT_THAT(capped(words), Exits(0, "")) << words << " on " << body.substr(0, 60);
    }
  }
};

TEST_F(Limits, Bytes) {
  constexpr std::size_t kMember = std::size_t{1} << 20;
  expect_refused(repeated(gzipped(std::string(kMember, ' ')), kMaxDocumentBytes / kMember + 1), "limit of 1073741824");
  std::filesystem::resize_file(folder / "big", kMaxDocumentBytes + 1);
  EXPECT_THAT(capped("opt big"), Exits(1, "big: the content is larger than the limit"));
}

TEST_F(Limits, JsonValuesAndNesting) {
  expect_refused("[" + repeated(repeated("{},", 1000), kMaxJsonValues / 1000) + "0]", "more than 16000000 values");
  expect_refused(R"({"type": "SDFG", "nodes": )" + repeated("[", 100'000), "nested more than 4096 deep");
}

#ifndef SDFUSE_UNDER_ASAN
TEST_F(Limits, TooLittleMemoryIsAnErrorAndNoAbort) {
  replace_file(folder / "big", "[" + repeated(R"({"a": "b"},)", 1'000'000) + "0]");
  EXPECT_THAT(shell_in(folder, R"(ulimit -v 150000; "$0" opt big)"), Exits(1, "sdfuse: out of memory"));
}
#endif

TEST_F(Limits, NodesAndOperations) {
  expect_refused(kHead + repeated("barrier\n", kMaxNodes), "more than 1000000 nodes and declarations");
  expect_refused(kHead + "c = " + doubling(100), "this expression has more than 1000000 operations");
  expect_refused(kHead + repeated("c = " + doubling(17) + "\n", 100), "more than 10000000 operations");
  const std::string assumption = '"' + nested("True <= (", "N > 0", ") <= True", 16) + '"';
  expect_refused(kJsonHead + R"("symbols": ["N"], "assumptions": [)" + repeated(assumption + ",", 100) + "0]}",
                 "more than 10000000 operations");
}

TEST_F(Limits, NestingDepthAndRank) {
  expect_refused(kHead + nested("if c {", "", "}", kMaxNesting + 1), "bodies nest more than 256 deep");
  expect_refused(kHead + loops(kMaxLoopNesting + 1), "loops nest more than 64 deep");
  expect_refused(kHead + "c = " + nested("not ", "c", "", kMaxExprDepth), "more than 1000 operations deep");
  for (const char* opening : {"(", "abs(", "at[", "-", "c < (", "c if c else "}) {
    expect_refused(kHead + repeated("if c {", kMaxNesting) + "c = " + repeated(opening, 10'000),
                   "1000 operations deep");
  }
  expect_refused(kHead + "tmp t: f64[" + repeated("1, ", kMaxRank + 1) + "]", "at most 64 dimensions");
  expect_refused(kJsonHead + R"("body": {"nodes": [], "locals": [{"name": "t", "type": "f64", "shape": [)" +
                     repeated("1, ", kMaxRank) + "1]}]}}",
                 "$.body.locals[0]: 't': it has more than 64 dimensions");
}

TEST_F(Limits, ConversionsCountTowardTheDepthAsTheyDoOnceSaved) {
  expect_refused(kHead + "c = " + nested("(", "c", " + 1 > 0)", kMaxExprDepth / 2 - 1), "1000 operations deep");
}

TEST_F(Limits, TheDeepestExpressionsFitTheStack) {
  const auto in_map = [](const std::string& value) { return "map i in 0:N { b[i] = " + value + " }"; };
  expect_every_stage_passes(in_map(nested("a[i] - (", "a[i]", ")", kMaxExprDepth - 2)));
  expect_every_stage_passes(in_map(nested("1.0 if a[i] > 0.5 else ", "0.0", "", kMaxExprDepth - 3)));
  expect_every_stage_passes(in_map("a[" + nested("at[", "i", "]", kMaxExprDepth - 2) + "]"));
}

TEST_F(Limits, TheDeepestBodiesFitTheStack) {
  const std::string deepest = "b[i] = " + nested("sin(", "a[i]", ")", kMaxExprDepth - 2);
  expect_every_stage_passes("map i in 0:N {" +
                            nested("if b[i] >= 0 { b[i] = b[i] + 1;", deepest, "}", kMaxNesting - 1) + "}");
  expect_every_stage_passes(nested("while b[0] < 1 {", loops(kMaxLoopNesting), "}", kMaxNesting - kMaxLoopNesting));
}

TEST_F(Limits, SizesThatOverflowAreNamed) {
  replace_file(folder / "p.sfg", "program p; symbol N, K; tmp t: f64[N * N * N * N]; tmp u: f64[K, K, K]");
  for (const std::string command : {"run p.sfg --target interp --size", "explain p.sfg --size", "emit p.sfg -o . -D"}) {
    EXPECT_THAT(capped(command + " N=65536"),
                Exits(1, "p.sfg: 't' is too large: N * N * N * N overflows 64 bits with N = 65536"));
    EXPECT_THAT(capped(command + " K=4194304"), Exits(1, "an array of shape [4194304, 4194304, 4194304] is too large"));
  }
}

}  // namespace
}  // namespace sdfuse::core
