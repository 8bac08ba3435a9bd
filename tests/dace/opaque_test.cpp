#include "runtime/check.h"
#include "runtime/foreign_source.h"
#include "tests/dace/sdfg_text.h"

namespace sdfuse::core::sdfg_text {
namespace {

using testing::ElementsAre;

const Texts kOpaqueArrays = {array("a", "N"), array("m", "2; N"), array("sum", "1"),
                             data("Array", "z", "complex128", "1"),
                             array("padded", "2; N", joined({kTransient, strides("N + 3; 1")}))};

int cpp(State& state, const std::string& text, const std::string& more = "") {
  return state.node("Tasklet", joined({R"("code": )" + code(text, "CPP"), more}));
}

std::string running(const std::string& text, const Table& inputs, const Table& outputs, const std::string& more = "") {
  State state;
  return state.wire(cpp(state, text), inputs, outputs, more).json();
}

std::string frame_code(const std::string& key, const std::string& text, const std::string& target = "frame") {
  return quote(key) + ": {" + quote(target) + ": " + code(text, "CPP") + "}";
}

TEST(DaceOpaque, CppTaskletsRunWithTheirSymbolsPointersAndSetupCode) {
  State each;
  each.wire_in_map("i", "0..N - 1", cpp(each, "y = scale * max(x, 2) + i;"), {{"x", "a[i]"}}, {{"y", "sum[0]"}},
                   wcr("lambda p, q: p + q"));
  const Program program =
      imported(sdfg(kOpaqueArrays,
                    {each.json(),
                     running("for (int j = 0; j < N; ++j) row[j] = column[N] * j;", {{"column", "m[0..1; 2]"}},
                             {{"row", "m[0; 0..N - 1]"}}),
                     running("if (N < 0) y = 0;", {}, {{"y", "a[0]"}}, R"("dynamic": true)"),
                     running("w = v * dace::complex128(0, 1);", {{"v", "z[0]"}}, {{"w", "z[0]"}})},
                    {},
                    joined({frame_code("global_code", "static double scale;"),
                            frame_code("init_code", "scale = 10 * N;"), frame_code("exit_code", "scale = 0;")})));
  Arguments inputs{.sizes = {{"N", 3}}};
  inputs.arrays = {{"a", Array::of(Type::F64, {3}, {1, 2, 3})},
                   {"m", Array::of(Type::F64, {2, 3}, {1, 2, 3, 4, 5, 6})},
                   {"sum", Array::of(Type::F64, {1}, {1000})},
                   {"z", Array::of(Type::F64, {1, 2}, {1, 2})}};
  EXPECT_THAT([&] { load_foreign_source(program, {}); }, FailsWith("--allow-foreign-source"));

  const Options trusting{.allow_foreign_source = true};
  const Arguments results = interpreted(parse_text(to_text(program), "saved.sfg"), inputs,
                                        {.functions = load_foreign_source(program, trusting)});
  EXPECT_THAT(results.arrays.at("sum").to_doubles(), ElementsAre(1213));
  EXPECT_THAT(results.arrays.at("m").to_doubles(), ElementsAre(0, 6, 12, 4, 5, 6));
  EXPECT_THAT(results.arrays.at("a").to_doubles(), ElementsAre(1, 2, 3));
  EXPECT_THAT(results.arrays.at("z").to_doubles(), ElementsAre(-2, 1));
  EXPECT_EQ(check_optimization(program, {&inputs, 1}, trusting, Backend::Cpu).difference, "");
}

TEST(DaceOpaque, GlobalCodeThatNothingUsesIsDropped) {
  EXPECT_TRUE(
      imported(sdfg(kOpaqueArrays, {kEmpty}, {}, frame_code("global_code", "#include <omp.h>"))).foreign.empty());
}

TEST(DaceOpaque, CppWhoseEffectsAreNotKnownIsRefused) {
  const auto importing = [](const std::string& block, const std::string& more = "") {
    return [=] { imported(sdfg(kOpaqueArrays, {block}, {}, more)); };
  };
  EXPECT_THAT(importing(running("__state->count++;", {}, {})), FailsWith("node 0: C++ code that uses DaCe's __state"));
  EXPECT_THAT(importing(running("y[N + 3] = 1;", {}, {{"y", "padded[0..1; 0..N - 1]"}})),
              FailsWith("('y') into an array whose layout the import changes"));
  EXPECT_THAT(importing(running("y[0] = 1;", {}, {{"y", "a[0..1]"}}, wcr("lambda p, q: p + q"))),
              FailsWith("conflict resolution on an array or a dynamic output ('y')"));
  EXPECT_THAT(importing(running("x = 1;", {{"x", "a[0]"}}, {{"x", "a[1]"}})), FailsWith("with several edges ('x')"));
  EXPECT_THAT(importing(kEmpty, frame_code("init_code", "a[0] = 1;")),
              FailsWith("graph 'g', init_code: code that names the data 'a' without a memlet"));
  EXPECT_THAT(importing(kEmpty, frame_code("exit_code", "f();", "cuda")), FailsWith("exit_code for the target 'cuda'"));
  State fields;
  cpp(fields, "f();", R"("state_fields": ["int count;"])");
  EXPECT_THAT(importing(fields.json()), FailsWith("a tasklet with state_fields"));
  EXPECT_THAT(importing(loop("k = 0", "k < N", "k = k + 1", {library_call("Sort", "", {{"_in", "a[0..k]"}}, {})})),
              FailsWith("an operand of varying size ('_in') for the library node dace.libraries.Sort"));
}

TEST(DaceOpaque, AnUnknownLibraryNodeCallsTheHostWithDenseOperands) {
  const Program program =
      imported(sdfg(kOpaqueArrays, {library_call("mine.Total", "", {{"_in", "m[0..1; 1]"}}, {{"_out", "a[2]"}})}));
  EXPECT_TRUE(program.foreign.empty());
  Arguments inputs = random_inputs(program, {{"N", 3}});
  inputs.arrays["m"] = Array::of(Type::F64, {2, 3}, {1, 2, 3, 4, 5, 6});
  const auto total = [](std::vector<Array>& arguments) {
    ASSERT_EQ(arguments.size(), 3U);
    EXPECT_THAT(arguments[0].to_doubles(), ElementsAre(2, 5));
    EXPECT_EQ(arguments[1].get(0).as_int(), 2);
    arguments[2].set(0, Value::real(7));
  };
  EXPECT_EQ(interpreted(program, inputs, {.functions = {{"Total", total}}}).arrays.at("a").to_doubles()[2], 7);
}

TEST(DaceOpaque, AMapThatBecomesOrderedGetsAWarning) {
  State state;
  state.wire_in_map("i; j", "0..1; 0..N - 1", state.library("Novel"), {}, {{"y", "m[i; j]"}});
  EXPECT_THAT(
      warnings_of(sdfg(kOpaqueArrays, {state.json()})),
      ElementsAre(
          "the library node 'dace.libraries.Novel' is opaque, so the map around it runs in order, on one thread"));
  EXPECT_THAT(warnings_of(sdfg(kOpaqueArrays, {library_call("Novel", "", {}, {{"y", "a[0]"}})})), testing::IsEmpty());
}

}  // namespace
}  // namespace sdfuse::core::sdfg_text
