#include "viz/diagram.h"

#include <fmt/core.h>

#include <set>

#include "tests/support/support.h"
#include "viz/indices.h"
#include "viz/ranks.h"
#include "viz/strings.h"

namespace sdfuse::core::viz {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsSupersetOf;
using testing::UnorderedElementsAre;

Diagram diagram_of(std::string_view text) { return make_diagram(parse(text), {}); }

/// Each edge as `from -label-> to`, or `from ~> to` if it only orders.
std::vector<std::string> edges_of(const Sheet& sheet) {
  std::vector<std::string> edges;
  for (const Edge& edge : sheet.edges) {
    edges.push_back(fmt::format("{} {}> {}", joined(sheet.boxes[edge.from].label, " "),
                                edge.containers.empty() ? "~" : "-" + joined(edge.label, " ") + "-",
                                joined(sheet.boxes[edge.to].label, " ")));
  }
  return edges;
}

std::vector<std::string> shapes_of(const Diagram& diagram) {
  std::vector<std::string> shapes;
  for (const Sheet& sheet : diagram) {
    for (const Box& box : sheet.boxes) shapes.push_back(fmt::format("{} {}", shape_name(box.shape), box.label[0]));
  }
  return shapes;
}

std::string statements(int count, std::string_view pattern) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i, i + 1) + "\n";
  return text;
}

TEST(Diagram, ALeafIsATaskletBetweenAccessNodes) {
  const Diagram diagram =
      diagram_of("symbol N; in a, w: f64[N]; out s: f64; map i in 1:N { s += (a[i] - a[i-1]) * w[i] }");
  const std::string code = "s += (a[i] - a[i - 1]) * w";
  EXPECT_THAT(edges_of(diagram[1]),
              UnorderedElementsAre("a -[i] [i - 1]-> " + code, "w -[i]-> " + code, "s --> " + code, code + " -+=-> s"));
}

TEST(Diagram, TheMemletsOfAScopeCoverItsIterations) {
  const auto reads = [](const std::string& body) {
    const Diagram diagram = diagram_of("symbol N, K; in a: f64[K, N]; in at: i64[N]; out b: f64[N];" + body);
    return std::ranges::find(diagram[0].boxes, true, [](const Box& box) { return box.sheet.has_value(); })->reads;
  };
  EXPECT_THAT(reads("map i in 2:N-1 { b[i] = a[3, i - 1] + a[3, i + 1] }"), ElementsAre("a[3, 1:N]"));
  EXPECT_THAT(reads("for k in K-2:0:-1 { b[0] = a[k, N - 1] }"), ElementsAre("a[1:K - 1, N - 1]"));
  EXPECT_THAT(reads("map i in 0:4 { b[i] = a[0, 9 - 2 * i] }"), ElementsAre("a[0, 3:10]"));
  EXPECT_THAT(reads("map i in 0:N + 1 { if i < N { b[i] = a[0, i] } }"), ElementsAre("a[0, 0:N]"));
  EXPECT_THAT(reads("map i in 0:2 { b[i] = a[1, at[i]] }"), ElementsAre("a[1, 0:N]", "at[0:2]"));
  EXPECT_THAT(reads("map i in 0:2 { tmp j: i64; j = at[i]; b[i] = a[j, i] }"), ElementsAre("a[0:K, 0:2]", "at[0:2]"));
}

TEST(Diagram, EachValueHasItsOwnAccessNodeAndAnOverwriteWaitsForReaders) {
  EXPECT_THAT(edges_of(diagram_of("inout x, y: f64; y = x; x = 1.0; y = y + x")[0]),
              UnorderedElementsAre("x --> y = x", "y = x --> y", "y = x ~> x = 1.0", "x = 1.0 --> x", "y --> y = y + x",
                                   "x --> y = y + x", "y = y + x --> y"));
}

TEST(Diagram, CallsKeepTheirOrder) {
  EXPECT_THAT(edges_of(diagram_of("out x: f64; call f(); x = 1.0; call g()")[0]),
              IsSupersetOf({"call f() ~> call g()"}));
}

TEST(Diagram, AScalarCrossesAScopeOnlyIfItsValueDoes) {
  const Diagram diagram = diagram_of(R"(in a: f64[9]; out b: f64[9]; out last: f64; tmp scratch, sum, kept: f64
    sum = 0.0
    for i in 0:9 { scratch = a[i]; sum = sum + scratch; kept = sum; b[i] = sum }
    last = kept)");
  const Box& loop = *std::ranges::find(diagram[0].boxes, Shape::Loop, &Box::shape);
  EXPECT_THAT(loop.reads, ElementsAre("a[0:9]", "sum"));
  EXPECT_THAT(loop.writes, ElementsAre("b[0:9]", "kept"));
}

TEST(Diagram, KindsAreToldApart) {
  const Diagram diagram = diagram_of(R"(inout a, m: f64[4, 4]; tmp t: f64[4, 4]; tmp s: f64; tmp c: f64 carried
    matmul t[0, 0] = a[0, 0] @ m[0, 0] extents(4, 4, 4)
    pack { map i in 0:4, j in 0:4 { a[i, j] = t[i, j] }; s = 1.0 }
    while s < 9.0 { c = s; if c > 2.0 { break } else { s = c + 1.0 } })");
  EXPECT_THAT(shapes_of(diagram), IsSupersetOf({"argument a", "transient t", "scalar s", "carried c", "tasklet c = s",
                                                "pack pack of 2", "map map i in 0:4, j in 0:4", "loop while s < 9.0",
                                                "branch if c > 2.0", "arm then", "arm else", "control break"}));
  EXPECT_THAT(shapes_of(diagram), Contains(testing::StartsWith("library matmul")));
}

TEST(Diagram, AKernelEndsANestOfLoops) {
  const Program program = parse("out a: f64[4, 4]\nfor k in 0:4 {\nfor i in 0:4 { a[k, i] = 0.0 } }");
  const Node* inner = program.body.nodes[0]->as<Loop>()->body.nodes[0].get();
  const Diagram diagram = make_diagram(program, {{inner, {6}}});
  EXPECT_THAT(diagram[0].boxes[0].caption, testing::StartsWith("1 kernel · test.sfg:"));
  EXPECT_THAT(diagram[1].boxes[0].caption, testing::StartsWith("kernel 7 · test.sfg:"));
}

TEST(Diagram, LongSequencesAreGroupedAndLoseNoStatement) {
  const Diagram diagram = diagram_of("inout a: f64[2001]\n" + statements(2000, "a[{1}] = a[{0}]"));
  std::vector<int> origins;
  for (const Sheet& sheet : diagram) {
    EXPECT_LE(std::ranges::count_if(sheet.boxes, [](const Box& box) { return !is_access(box.shape); }), 16);
    for (const Box& box : sheet.boxes) origins.insert(origins.end(), box.origins.begin(), box.origins.end());
  }
  EXPECT_EQ(std::set(origins.begin(), origins.end()).size(), 2000U);
  EXPECT_EQ(origins.size(), 2000U);
  EXPECT_EQ(std::ranges::count(unfold_within(diagram, 32), true), 1);
  EXPECT_THAT(unfold_within(diagram, 100'000), testing::Each(true));
}

TEST(Diagram, ManyInputsShareAnAccessNode) {
  const Diagram diagram = diagram_of("in a, b, c, d, e: f64[2]; out r: f64; r = a[0] + b[0] + c[0] + d[0] + e[1]");
  EXPECT_THAT(diagram[0].boxes[0].containers, ElementsAre("a", "b", "c", "d", "e"));
  EXPECT_EQ(diagram[0].edges.size(), 2U);
}

TEST(Ranks, AFullRowOverflowsAndEdgesLeadDown) {
  const Sheet sheet = diagram_of(statements(4, "tmp t{0}: f64; t{0} = 1.0") + "out r: f64; r = t0 + t1 + t2 + t3")[0];
  const auto rows = [&](int width) {
    const std::vector<int> ranks = assign_ranks(sheet, std::vector(sheet.boxes.size(), width));
    for (const Edge& edge : sheet.edges) EXPECT_GE(ranks[edge.to], ranks[edge.from] + 2);
    return std::set(ranks.begin(), ranks.end()).size();
  };
  EXPECT_EQ(rows(50), 4U);
  EXPECT_EQ(rows(300), 6U);
}

TEST(Indices, LoseTheirNumbersWhereNothingClashes) {
  const Program program = parse(R"(symbol n; out a: f64[4, 4]
    map i_2 in 0:4, i_3 in 0:4 { a[i_2, i_3] = 0.0 }
    map j_2 in 0:4, j in 0:4 { a[j_2, j] = 1.0 }
    map n_2 in 0:4 { a[n_2, 0] = 2.0 })");
  EXPECT_THAT(with_plain_indices(program), HasBody(R"(map i in 0:4, i_3 in 0:4 { a[i, i_3] = 0.0 }
    map j_2 in 0:4, j in 0:4 { a[j_2, j] = 1.0 }
    map n_2 in 0:4 { a[n_2, 0] = 2.0 })"));
}

TEST(Strings, OnlyWhatCouldDoHarmIsEscaped) {
  EXPECT_EQ(printable("é 雨 <\"&>"), "é 雨 <\"&>");
  EXPECT_EQ(printable("\x1b[2J\n\xc2\x9b\xe2\x80\xae"), R"(\x1b[2J\x0a\xc2\x9b\xe2\x80\xae)");
  EXPECT_EQ(printable("\xff \xc0\xbc \xed\xa0\x80 \xe9\x9b"), R"(\xff \xc0\xbc \xed\xa0\x80 \xe9\x9b)");
}

TEST(Strings, CutsFallBetweenCharacters) {
  EXPECT_EQ(elided("雨雨雨雨éééé", 7), "雨…ééé");
  EXPECT_THAT(wrapped("雨雨雨雨雨", 5, 9), ElementsAre("雨雨", "雨雨", "雨"));
  EXPECT_THAT(wrapped("x = a[i, j] + b[i, j] + c", 14, 9), ElementsAre("x = a[i, j] +", "b[i, j] + c"));
  EXPECT_THAT(wrapped("one two three", 4, 2), ElementsAre("one", "two …"));
}

}  // namespace
}  // namespace sdfuse::core::viz
