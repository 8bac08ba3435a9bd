#include "tests/dace/sdfg_text.h"

// Data that is not an array of reals: structures, records and complex numbers.
namespace sdfuse::core::sdfg_text {
namespace {

using testing::ElementsAre;

/// The members are written as for `_arrays`.
std::string structure(const std::string& kind, const std::string& name, const Texts& members,
                      const std::string& more = "") {
  Texts pairs;
  for (std::string member : members) pairs.push_back("[" + member.replace(member.find(':'), 1, ",") + "]");
  return quote(name) + ": " + typed(kind, joined({R"("members": [)" + joined(pairs) + "]", more}));
}

const Texts kMesh = {data("Scalar", "cells", "int32", "1"), array("area", "N"), data("Stream", "unused", "int32", "1")};
const Texts kModel = {structure("Structure", "mesh", kMesh), array("rain", "N"), array("snow", "M")};
const std::string kSetsSize = R"("init_code": {"frame": )" + code("N = model->mesh->cells;\n", "CPP") + "}";

std::string binding(const std::string& memlet, const std::string& view_name) {
  State state;
  const int source = state.access(root_in(memlet));
  return state.edge(source, "", state.access(view_name), "views", memlet).json();
}

TEST(DaceStructures, UsedMembersBecomeArgumentsAndInitCodeNamesTheirSizes) {
  const std::string scale =
      compute("for i in range(N):\n  r[i] = r[i] * s[i] + n",
              {{"s", "model.mesh.area[0..N - 1]"}, {"n", "model.mesh.cells[0]"}}, {{"r", "model.rain[0..N - 1]"}});
  const Program program = imported(sdfg({structure("Structure", "model", kModel)}, {scale}, {}, kSetsSize));
  EXPECT_TRUE(program.foreign.empty());
  EXPECT_THAT(program.symbols, ElementsAre("model.mesh.cells"));
  ASSERT_EQ(program.arguments.size(), 2U);
  EXPECT_THAT(program, ComputesSameAs(parse(R"(symbol `model.mesh.cells`
    in `model.mesh.area`: f64[`model.mesh.cells`]; inout `model.rain`: f64[`model.mesh.cells`]
    map i in 0:`model.mesh.cells` { `model.rain`[i] = `model.rain`[i] * `model.mesh.area`[i] + `model.mesh.cells` })")));
}

TEST(DaceStructures, AnAccessNodeMayNameAMember) {
  const std::string copy = copy_state("model.rain[0..N - 1]", "model.mesh.area", "");
  EXPECT_THAT(imported(sdfg({structure("Structure", "model", kModel)}, {copy})),
              HasBody("map i0 in 0:N { `model.mesh.area`[i0] = `model.rain`[i0] }"));
}

TEST(DaceStructures, ViewsNestedGraphsAndConditionsReachMembers) {
  State call;
  call.wire(call.nested(sdfg({structure("Structure", "p", kModel)},
                             {when("p[0].mesh.area[1] > 0.5", {compute("y = 7", {}, {{"y", "p.rain[1]"}})})}),
                        {}),
            {}, {{"p", "model[0]"}});
  const Texts arrays = {structure("Structure", "model", kModel), structure("StructureView", "mesh", kMesh, kTransient),
                        view("area", "N", "1")};
  State views;
  const int mesh = views.access("mesh");
  views.edge(views.access("model"), "", mesh, "views", "model.mesh[0]")
      .edge(mesh, "", views.access("area"), "views", "mesh.area[0..N - 1]");
  const Program program = imported(
      sdfg(arrays, {views.json(), when("area[0] < 2", {compute("y = 5", {}, {{"y", "model.rain[0]"}})}), call.json()}));
  const Program expected = parse(R"(symbol N; in `model.mesh.area`: f64[N]; out `model.rain`: f64[N]
    if `model.mesh.area`[0] < 2 { `model.rain`[0] = 5 }
    if `model.mesh.area`[1] > 0.5 { `model.rain`[1] = 7 })");
  Arguments inputs = random_inputs(expected, {{"N", 2}});
  inputs.arrays["model.mesh.area"] = Array::of(Type::F64, {2}, {0, 1});
  EXPECT_THAT(program, ComputesSameOn(expected, inputs));
}

TEST(DaceStructures, ATransientOneIsCopiedMemberByMember) {
  const Texts pair = {array("low", "N"), data("Scalar", "high", "float64", "1")};
  EXPECT_THAT(
      imported(sdfg({structure("Structure", "s", pair), structure("Structure", "t", pair, kTransient), array("r", "1")},
                    {copy_state("s[0]", "t", ""), compute("y = x.low[1] + x.high", {{"x", "t[0]"}}, {{"y", "r[0]"}})})),
      ComputesSameAs(
          parse("symbol N; out r: f64[1]; in `s.high`: f64; in `s.low`: f64[N]; r[0] = `s.low`[1] + `s.high`")));
}

TEST(DaceStructures, Refusals) {
  const auto importing = [](const Texts& blocks, const std::string& more = "") {
    const std::string records =
        R"("q": {"type": "Array", "attributes": {"shape": ["N"], "dtype": {"type": "struct", "data": [["key", "int32"], ["at", "int32"]]}}})";
    return [=] {
      imported(sdfg({structure("Structure", "model", kModel), array("r", "N"), view("v", "1", "1"), records}, blocks,
                    {}, more));
    };
  };
  EXPECT_THAT(importing({copy_state("q[0..1]", "q", joined({other_subset("2..3"), wcr("lambda a, b: a")}))}),
              FailsWith("a copy of records that resolves conflicts"));
  EXPECT_THAT(importing({copy_state("q[0..4..4..2]", "q", other_subset("0..3"))}),
              FailsWith("a tiled copy of records"));
  State zeroing;
  zeroing.edge(zeroing.tasklet("y = 1"), "y", zeroing.access("t", R"("setzero": true)"), "", "t.rain[0]");
  EXPECT_THAT([&] { imported(sdfg({structure("Structure", "t", kModel, kTransient)}, {zeroing.json()})); },
              FailsWith("setzero on a structure"));
  EXPECT_THAT(importing({when("model.hail > 0", {})}), FailsWith("there is no member 'hail'"));
  EXPECT_THAT(importing({when("model.mesh.unused > 0", {})}),
              FailsWith("data of the kind Stream (the member 'unused')"));
  EXPECT_THAT(importing({when("model.mesh > 0", {})}), FailsWith("a structure or a record in place of a number"));
  EXPECT_THAT(importing({compute("y = 1", {}, {{"y", "model.mesh.cells[0]"}})}, kSetsSize),
              FailsWith("a write to 'model.mesh.cells', which is a size"));
  EXPECT_THAT(importing({compute("y = pair(key=1)", {}, {{"y", "q[0]"}})}),
              FailsWith("a record that leaves out the field 'at'"));
  EXPECT_THAT(importing({binding("r[0]", "v"), binding("r[1]", "v"), when("v[0] > 0", {})}),
              FailsWith("a use of the view 'v' without its access node"));
  EXPECT_THAT(importing({binding("r[0]", "v"), when("v[0] > 0", {}), binding("r[1]", "v")}),
              FailsWith("a view ('v') that a condition reads and that then moves"));
}

TEST(DaceComplex, AProductResolvesConflictsInOrder) {
  const Program program = imported(sdfg(
      {data("Array", "p", "complex64", "1"), data("Array", "z", "complex64", "3", strides("2"))},
      {mapped("i", "0..2", "y = x.real + 1j * x.imag", {{"x", "z[i]"}}, {{"y", "p[0]"}}, wcr("lambda a, b: a * b"))}));
  Arguments inputs;
  inputs.arrays["p"] = Array::of(Type::F32, {1, 2}, {2, 0});
  inputs.arrays["z"] = Array::of(Type::F32, {3, 2}, {0, 1, 1, 1, 3, -1});
  inputs = complete_arguments(program, inputs);
  EXPECT_THAT(inputs.arrays.at("z").strides(), ElementsAre(4, 1));
  EXPECT_THAT(interpreted(program, inputs, {.shuffle_seed = 1}).arrays.at("p").to_doubles(), ElementsAre(-4, 8));
}

TEST(DaceComplex, DivisionAndRootsSurviveExtremeParts) {
  const auto value_of = [](const std::string& text, double real, double imaginary) {
    const Program program = imported(
        sdfg({data("Array", "z", "complex128", "1")}, {compute("y = " + text, {{"x", "z[0]"}}, {{"y", "z[0]"}})}));
    Arguments inputs;
    inputs.arrays["z"] = Array::of(Type::F64, {1, 2}, {real, imaginary});
    return interpreted(program, inputs).arrays.at("z").to_doubles();
  };
  EXPECT_THAT(value_of("x / x", 1e300, 1e300), ElementsAre(1, 0));
  EXPECT_THAT(value_of("sqrt(x)", -4, -0.0), ElementsAre(0, -2));
  EXPECT_THAT(value_of("sqrt(x)", 0, 0), ElementsAre(0, 0));
  EXPECT_THAT(value_of("x ** x", 0, 0), ElementsAre(1, 0));
  EXPECT_THAT(value_of("tanh(x)", 800, 0), ElementsAre(1, 0));
}

TEST(DaceSizes, AnIntegerInputThatSizesATransientBecomesASymbol) {
  const Program program = imported(sdfg(
      {data("Scalar", "k", "int32", "1"), array("t", "k", kTransient), array("r", "1")},
      {mapped("i", "0..k - 1", "y = i", {}, {{"y", "t[i]"}}), compute("y = x", {{"x", "t[k - 1]"}}, {{"y", "r[0]"}})}));
  EXPECT_THAT(program.symbols, ElementsAre("k"));
  EXPECT_THAT(program, ComputesSameAs(parse("symbol k; out r: f64[1]; r[0] = k - 1")));
}

}  // namespace
}  // namespace sdfuse::core::sdfg_text
