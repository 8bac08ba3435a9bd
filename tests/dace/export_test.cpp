#include "io/dace/export/export.h"

#include <cmath>
#include <filesystem>

#include "graph/traverse.h"
#include "io/load.h"
#include "passes/optimize.h"
#include "tests/support/support.h"

// What DaCe itself makes of the exports is checked by tests/dace/check-export.
namespace sdfuse::core {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string exported(std::string_view text) { return export_dace(parse(text)); }
Program round_trip(const Program& program) { return load_program_from(export_dace(program), "export.sdfg"); }

int count_of(const std::string& json, const std::string& type) {
  const std::string member = R"("type":")" + type + '"';
  int count = 0;
  for (auto at = json.find(member); at != std::string::npos; at = json.find(member, at + 1)) ++count;
  return count;
}

/// The export may rename arguments, and makes an array of a scalar that is written, so arguments pair by position.
void expect_same_results(const Program& program, const Arguments& inputs, const std::string& label) {
  const Program back = round_trip(program);
  ASSERT_EQ(back.arguments.size(), program.arguments.size()) << label;
  Arguments given;
  for (const std::string& name : back.symbols)
    given.sizes[name] = inputs.sizes.at(inputs.sizes.contains(name) ? name : name.substr(0, name.size() - 1));
  for (std::size_t i = 0; i < back.arguments.size(); ++i) {
    Array& copy = given.arrays[back.arguments[i]->name] = inputs.arrays.at(program.arguments[i]->name);
    if (copy.shape().size() != back.arguments[i]->rank()) {
      const Value scalar = copy.get(0);
      copy = Array(scalar.type(), {1});
      copy.set(0, scalar);
    }
  }
  const Arguments wanted = interpreted(program, inputs);
  const Arguments got = interpreted(back, given);
  for (std::size_t i = 0; i < back.arguments.size(); ++i) {
    const Array& a = wanted.arrays.at(program.arguments[i]->name);
    const Array& b = got.arrays.at(back.arguments[i]->name);
    for (std::int64_t at = 0; at < a.size(); ++at) {
      const bool both_nan = is_float(a.type()) && std::isnan(a.get(at).as_real()) && std::isnan(b.get(at).as_real());
      if (!both_nan) {
        ASSERT_EQ(b.get(at), a.get(at)) << label << ": " << program.arguments[i]->name << " at " << at;
      }
    }
  }
}

TEST(DaceExport, OptimizedCorpusGraphsReadBackWithTheSameResults) {
  int graphs = 0;
  for (const auto& file : std::filesystem::directory_iterator("bench/graphs")) {
    const Program program = optimize(load_program(file.path()), {}).program;
    EXPECT_THAT(round_trip(program), ComputesSameOn(program, suitable_arguments(program, {}))) << file.path();
    ++graphs;
  }
  EXPECT_GE(graphs, 46);
}

TEST(DaceExport, AwkwardProgramsReadBackWithTheSameBits) {
  int programs = 0;
  for (const auto& file : std::filesystem::directory_iterator("tests/dace/programs")) {
    const Program program = load_program(file.path());
    for (const int size : {0, 1, 60}) {
      Arguments given{.sizes = {{program.symbols[0], size}}};
      expect_same_results(program, random_arguments(program, given, {.low = -9, .high = 9, .lowest_integer = -2}),
                          file.path());
    }
    EXPECT_EQ(export_dace(program), export_dace(load_program(file.path())));
    ++programs;
  }
  EXPECT_GE(programs, 5);
}

TEST(DaceExport, AFusedNestIsOneMapWithItsScalarsInside) {
  const std::string_view text = R"(
    symbol M, N; in a: f64[M, N]; out b: f64[M, N]
    map i in 0:M, j in 1:N - 1 { tmp t: f64; t = a[i, j - 1] + a[i, j + 1]; b[i, j] = t * t })";
  const std::string json = exported(text);
  EXPECT_EQ(count_of(json, "SDFGState"), 1);
  EXPECT_EQ(count_of(json, "MapEntry"), 1);
  EXPECT_EQ(count_of(json, "Tasklet"), 2);
  EXPECT_THAT(json, HasSubstr("[i=0:M, j=1:N - 1]"));
  EXPECT_THAT(json, HasSubstr("out_t = in_a + in_a_2"));
  EXPECT_THAT(json, HasSubstr(R"({"end":"N - 1","start":"0")")) << "the edge into the map covers both neighbours";
  EXPECT_THAT(json, HasSubstr(R"("end_line":3,"filename":"test.sfg")"));
  EXPECT_THAT(round_trip(parse(text)),
              HasBody("map i in 0:M, j in 1:N - 1 { tmp t: f64; t = a[i, j - 1] + a[i, j + 1]; b[i, j] = t * t }"));
}

TEST(DaceExport, StatementsShareAStateOnlyIfDataflowOrdersThem) {
  const auto states = [](const std::string& body) {
    return count_of(exported("inout a, b, c: f64[2]; inout p, q: f64[2] may_alias; " + body), "SDFGState");
  };
  EXPECT_EQ(states("b[0] = a[0]; c[0] = b[0]; a[0] = c[0]"), 1);
  EXPECT_EQ(states("b[0] = a[0]; a[0] = 1.0"), 2);
  EXPECT_EQ(states("b[0] = a[0]; b[0] = c[0]"), 2);
  EXPECT_EQ(states("p[0] = a[0]; c[0] = q[1]"), 2);
}

TEST(DaceExport, AColumnGetsItsSliceInANestedGraph) {
  const std::string json =
      exported("symbol K, N; inout q: f64[K, N]; map i in 0:N { for k in 1:K { q[k, i] = q[k - 1, i] } }");
  EXPECT_EQ(count_of(json, "NestedSDFG"), 1);
  EXPECT_THAT(json, HasSubstr(R"("shape":["K"],"strides":["N"])"));
}

TEST(DaceExport, ATransientThatCrossesIterationsOutlivesItsState) {
  const std::string head = "inout a: f64[9]; tmp t: f64[2]; ";
  const std::string step = "{ t[k % 2] = a[k]; a[k] = t[1 - k % 2] if k > 0 else 0.0 }";
  EXPECT_THAT(exported(head + "for k in 0:9 " + step), HasSubstr(R"("lifetime":"SDFG")"));
  EXPECT_THAT(exported(head + "t[0] = a[0]; a[1] = t[0]"), Not(HasSubstr("lifetime")));
}

TEST(DaceExport, NoSymbolicDivisionHasANegativeDividend) {
  const auto reading = [](const std::string& subscript) {
    return exported("symbol N; in a: f64[N]; out b: f64[N]; map i in 0:N { b[i] = a[" + subscript + "] }");
  };
  EXPECT_THAT(reading("(i + 1) % N"), HasSubstr(R"json("Mod(i + 1, N)")json"));
  EXPECT_THAT(reading("i // 2"), HasSubstr(R"json("int_floor(i, 2)")json"));
  EXPECT_THAT(reading("(i + N - 1) % N"), Not(HasSubstr("Mod(")));
  EXPECT_THAT(reading("(i - 1) % N"), HasSubstr("int_floor(Max(0, i - 1), N)"));
}

TEST(DaceExport, UpdatesAndProductsKeepTheirKind) {
  const std::string body = R"(
    matmul c[0, 0] = a[0, 0] @ a[0, 0] extents(N, N, N)
    map i in 0:N { s[0] += c[i, i]; s2[0] fmax= c[0, i] })";
  EXPECT_THAT(round_trip(parse("symbol N; in a: f64[N, N]; out c: f64[N, N]; inout s, s2: f64[1]" + body)),
              HasBody(body));
}

TEST(DaceExport, DeepExpressionsAreCut) {
  std::string sum = "a[0]";
  for (int i = 1; i < 300; ++i) sum += " + a[" + std::to_string(i) + "]";
  const Program program = parse("in a: f64[300]; out b: f64[1]; b[0] = " + sum);
  EXPECT_THAT(export_dace(program), Not(HasSubstr(std::string(50, '('))));
  EXPECT_THAT(round_trip(program), ComputesSameAs(program));
}

TEST(DaceExport, RefusesByName) {
  const auto exporting = [](const char* text) { return [text] { exported(text); }; };
  EXPECT_THAT(exporting("inout a: f64[4]\ncall halo(inout a)"),
              FailsWith("test.sfg:2:1: the call of 'halo' cannot be exported"));
  EXPECT_THAT(exporting("symbol N; in a: f64[N]; inout s: f64; map i in 0:N { s += a[i] tree(1) }"),
              FailsWith("the tree order of the reduction into 's'"));
  EXPECT_THAT(exporting("symbol N, B; out a: f64[N // B]"), FailsWith("'N // B' in the layout of 'a'"));
  EXPECT_THAT(exporting("map i in 0:4 block(x, 4) { barrier }"), FailsWith("a barrier"));
  EXPECT_THAT(exported("symbol N, B; assume B > 0, N >= 0; out a: f64[N // B]"), HasSubstr("int_floor(N, B)"));
}

}  // namespace
}  // namespace sdfuse::core
