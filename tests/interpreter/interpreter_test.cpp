#include <bit>
#include <cmath>

#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

using testing::ElementsAre;
using testing::IsNan;
using testing::Not;
using testing::Pair;

Array vector_of(const std::vector<double>& values, Type type = Type::F64) {
  return Array::of(type, {std::ssize(values)}, values);
}

// The values of the argument `r` after a run.
std::vector<double> result(std::string_view text, Arguments given = {}, const InterpreterOptions& options = {}) {
  const Program program = parse(text);
  return interpreted(program, complete_arguments(program, std::move(given)), options).arrays.at("r").to_doubles();
}

TEST(Interpreter, RunsRangesAsPythonDoes) {
  EXPECT_THAT(
      result("out r: i64[5]; tmp n: i64; n = 0; for i in 7:-2:-3 { r[n] = i; n += 1 }; for i in 3:3 { r[4] = 1 }"),
      ElementsAre(7, 4, 1, 0, 0));
  EXPECT_THAT(result("out r: i64; r = 3; for i in 0:r { r += 1 }"), ElementsAre(6));
}

TEST(Interpreter, BreakLeavesTheInnermostLoop) {
  EXPECT_THAT(result("out r: i64; for i in 0:3 { while True { r += 1; if r % 4 == 0 { break } } }"), ElementsAre(12));
}

TEST(Interpreter, EvaluatesOnlyTheChosenArm) {
  EXPECT_THAT(result("in a: f64[2]; out r: f64[3]; map i in 0:3 { r[i] = a[i] if i < 2 and a[i] > 1 else -1 }",
                     {.arrays = {{"a", vector_of({1, 2})}}}),
              ElementsAre(-1, 2, -1));
}

TEST(Interpreter, EachTypeWrapsOrRounds) {
  EXPECT_THAT(result(R"(out r: f64[5]; tmp b: i8; tmp u: u16; tmp f: f32; tmp w: u32; tmp t: bool
                        b = 127; b += 1; u = 0; u -= 1; f = 16777216; f += 1; w = -1; t = 0.5
                        r[0] = b; r[1] = u; r[2] = f; r[3] = w; r[4] = t)"),
              ElementsAre(-128, 65535, 16777216, 4294967295, 1));
}

TEST(Interpreter, AnAccessOutOfBoundsNamesItsPlace) {
  EXPECT_THAT([] { result("out r: f64[2, 3]\nmap i in 0:2, j in 0:3 { r[i, j] = r[0, j + 1] }"); },
              FailsWith("test.sfg:2:26: r[0, 3] is outside the shape [2, 3], at i = 0, j = 2"));
  EXPECT_THAT([] { result("out r: f64[2]; r[-1] = 0"); }, FailsWith("r[-1] is outside the shape [2]"));
}

TEST(Interpreter, EachExecutionOfABodyGetsPoisonedTransients) {
  EXPECT_THAT(result("out r: f64[2]; for i in 0:2 { tmp t: f32[3]; if i == 0 { t[2] = 1 }; r[i] = t[2] }"),
              ElementsAre(1, IsNan()));
}

TEST(Interpreter, TransientsInOneSlotShareMemory) {
  EXPECT_THAT(result("out r: f64; tmp s: f64[1] slot(0); tmp t: f64[9] slot(0); s[0] = 1; t[0] = 2; r = s[0]"),
              ElementsAre(2));
}

TEST(Interpreter, HonoursStridesAndAliases) {
  const Program program = parse(R"(in a: f64[3] strides(2) may_alias; out b: f64[3] may_alias
                                   for i in 0:3 { b[i] = a[i] * 10 })");
  Array memory = vector_of({1, 2, 3, 4, 5});
  Arguments arguments;
  arguments.arrays["a"] = memory.view(0, {3}, {2});
  arguments.arrays["b"] = memory.view(2, {3});
  EXPECT_THAT(interpreted(program, arguments).arrays.at("b").to_doubles(), ElementsAre(10, 100, 50));
  EXPECT_THAT(memory.to_doubles(), ElementsAre(1, 2, 3, 4, 5));
  interpret(program, arguments);
  EXPECT_THAT(memory.to_doubles(), ElementsAre(1, 2, 10, 100, 50));
}

TEST(Interpreter, ShufflingShowsAWronglyParallelLoop) {
  const Program ordered = parse("inout r: f64[20]; for i in 1:20 { r[i] = r[i - 1] + 1 }");
  const std::string racy = "inout r: f64[20]; map i in 1:20 { r[i] = r[i - 1] + 1 }";
  EXPECT_THAT(ordered, ComputesSameAs(ordered));
  EXPECT_THAT(parse(racy), Not(ComputesSameAs(ordered)));
  const Arguments zeros{.arrays = {{"r", Array(Type::F64, {20})}}};
  EXPECT_EQ(result(racy, zeros, {.shuffle_seed = 1}), result(racy, zeros, {.shuffle_seed = 1}));
  EXPECT_NE(result(racy, zeros, {.shuffle_seed = 1}), result(racy, zeros, {.shuffle_seed = 2}));
}

TEST(Interpreter, ShufflingShowsDependentMembersOfAPack) {
  EXPECT_THAT(parse("inout r: f64; pack { r = r + 1; r = r * 2; r = r + 3; r = r * 5 }"),
              Not(ComputesSameAs(parse("inout r: f64; r = r + 1; r = r * 2; r = r + 3; r = r * 5"))));
}

TEST(Interpreter, FoldsTreesInTheFixedOrder) {
  const Arguments cancelling{.arrays = {{"a", vector_of({0x1p24, 1, -0x1p24, 1}, Type::F32)}}};
  EXPECT_THAT(result("in a: f32[4]; out r: f32; map i in 0:4 { r += a[i] }", cancelling), ElementsAre(1));
  EXPECT_THAT(result("in a: f32[4]; out r: f32; map i in 0:4 { r += a[i] tree(1) }", cancelling), ElementsAre(2));
  EXPECT_THAT(result("out r: f32; r = 5; map i in 0:0 { r += 1 tree(1) }"), ElementsAre(5));
  EXPECT_THAT(result("out r: f64[2]; map j in 0:2, i in 0:300 { r[j] += j + 1 tree(1) }"), ElementsAre(300, 600));
}

TEST(Interpreter, TreeSumsOfHashedValuesHaveTheKnownBits) {
  const auto bits = [](std::int64_t rows, std::optional<std::uint64_t> seed) {
    const auto sum = result(R"(symbol M; out r: f32
      map i in 0:M, j in 0:100 {
        tmp h: u32
        h = u32(12345) ^ u32(100 * i + j)
        h = (h ^ h >> 16) * 0x7feb352d; h = (h ^ h >> 15) * 0x846ca68b; h = h ^ h >> 16
        r += f32(h >> 8) / 16777216 tree(2)
      })",
                            {.sizes = {{"M", rows}}}, {.shuffle_seed = seed});
    return std::bit_cast<std::uint32_t>(static_cast<float>(sum[0]));
  };
  EXPECT_EQ(bits(10, std::nullopt), 0x43f8f011U);
  EXPECT_EQ(bits(700, 7), 0x47083d0aU);
}

TEST(Interpreter, MultipliesMatrixViews) {
  EXPECT_THAT(result("in a: f64[2, 3]; out r: f64[2, 2]; matmul r = a[0, 1] dims(1, 0) @ a extents(2, 2, 2)",
                     {.arrays = {{"a", Array::of(Type::F64, {2, 3}, {1, 2, 3, 4, 5, 6})}}}),
              ElementsAre(22, 29, 27, 36));
}

TEST(Interpreter, CallsHostFunctionsByName) {
  const std::string text = "out r: f64[2]; for i in 0:2 { call put(i, inout r) }";
  const HostFunction put = [](std::vector<Array>& given) { given[1].set(given[0].get(0).as_int(), Value::real(7)); };
  EXPECT_THAT(result(text, {}, {.functions = {{"put", put}}}), ElementsAre(7, 7));
  EXPECT_THAT([&] { result(text); }, FailsWith("no function 'put' was given to call"));
}

TEST(Interpreter, StopsAtTheIterationLimit) {
  EXPECT_THAT([] { result("out r: f64; while True {}", {}, {.iteration_limit = 50}); },
              FailsWith("still running after 50 iterations"));
}

TEST(Interpreter, CountsWhatItExecutes) {
  const Program program = parse("in a: f64[5]; out s: f64; map i in 0:5 { if i > 1 { s += exp(a[i]) * a[i - 1] } }");
  Arguments arguments = random_inputs(program);
  const Counts counts = interpret(program, arguments);
  EXPECT_THAT(counts.loads, ElementsAre(Pair("a", 6), Pair("s", 3)));
  EXPECT_THAT(counts.stores, ElementsAre(Pair("s", 3)));
  EXPECT_THAT(counts.operations,
              ElementsAre(Pair(Op::Gt, 5), Pair(Op::Add, 3), Pair(Op::Sub, 3), Pair(Op::Mul, 3), Pair(Op::Exp, 3)));
}

}  // namespace
}  // namespace sdfuse::core
