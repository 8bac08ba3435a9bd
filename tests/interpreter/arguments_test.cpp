#include <cmath>

#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;
using testing::Lt;
using testing::Pair;

Array zeros(Extents shape) { return {Type::F64, std::move(shape)}; }

TEST(Array, IsAlignedAndCopiesDeeply) {
  Array array(Type::I8, {3});
  EXPECT_EQ(std::bit_cast<std::uintptr_t>(array.data()) % 64, 0U);
  const Array copy = array;
  array.set(1, Value::integer(-3));
  EXPECT_THAT(array.to_doubles(), ElementsAre(0, -3, 0));
  EXPECT_THAT(copy.to_doubles(), Each(0));
}

TEST(Array, RefusesImpossibleShapes) {
  EXPECT_THAT([] { zeros({1LL << 40, 1LL << 40}); }, FailsWith("is too large"));
  EXPECT_THAT([] { zeros({-1}); }, FailsWith("is negative"));
  EXPECT_THAT([] { zeros({4}).view(2, {3}); }, FailsWith("reaches outside"));
}

TEST(Arguments, SizesAreInferredFromShapesAndStrides) {
  const Program program =
      parse("symbol N, M, L; in a: f64[N * M]; in b: f64[2 * N + 1, 2] strides(L, 1); out c: f64[M]");
  const Arguments arguments =
      complete_arguments(program, {.arrays = {{"a", zeros({12})}, {"b", Array(Type::F64, {7, 2}, {8, 1})}}});
  EXPECT_THAT(arguments.sizes, ElementsAre(Pair("L", 8), Pair("M", 4), Pair("N", 3)));
  EXPECT_THAT(arguments.arrays.at("c").to_doubles(), ElementsAre(0, 0, 0, 0));
}

TEST(Arguments, ArraysAreCopiedIntoTheDeclaredLayout) {
  const Program program = parse("in a: f64[2, 3] strides(1, 2); in s: f64; in one: f64[1]");
  const Arguments arguments = complete_arguments(
      program,
      {.arrays = {{"a", Array::of(Type::F64, {2, 3}, {1, 2, 3, 4, 5, 6})}, {"s", zeros({1})}, {"one", zeros({})}}});
  Array a = arguments.arrays.at("a");
  EXPECT_THAT(a.to_doubles(), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(a.view(0, {6}).to_doubles(), ElementsAre(1, 4, 2, 5, 3, 6));
}

TEST(Arguments, ErrorsNameTheArgumentOrSymbol) {
  const Program program = parse("symbol N, T; assume N >= 2; in a: f64[N]; inout b: f64[N + 1]");
  const auto call = [&](Array a, Array b, const Sizes& sizes = {{"T", 1}}) {
    return [=, &program] { complete_arguments(program, {sizes, {{"a", a}, {"b", b}}}); };
  };
  EXPECT_THAT(call(zeros({3}), zeros({3})), FailsWith("'b' has shape [3], but must have [4] with N = 3"));
  EXPECT_THAT(call(zeros({3}), zeros({4}), {{"N", 5}, {"T", 1}}), FailsWith("'a' has shape [3], but must have [5]"));
  EXPECT_THAT(call(zeros({3, 1}), zeros({4})), FailsWith("'a' has shape [3, 1], but must have 1 dimensions"));
  EXPECT_THAT(call(Array(Type::F32, {3}), zeros({4})), FailsWith("'a' is f32, but must be f64"));
  EXPECT_THAT(call(zeros({1}), zeros({2})), FailsWith("the assumption N >= 2 is broken with N = 1"));
  EXPECT_THAT(call(zeros({3}), zeros({4}), {}), FailsWith("the symbol 'T' needs a value"));
  EXPECT_THAT([&] { complete_arguments(program, {.arrays = {{"a", zeros({3})}}}); }, FailsWith("'b' is missing"));
}

TEST(Arguments, AWrittenArrayOverlapsOnlyIfBothMayAlias) {
  Array memory = zeros({8});
  const auto call = [&](const std::string& declarations, std::int64_t offset) {
    return [=, &memory] {
      Arguments arguments;
      arguments.arrays["a"] = memory.view(0, {4});
      arguments.arrays["b"] = memory.view(offset, {4});
      check_arguments(parse(declarations), arguments);
    };
  };
  EXPECT_THAT(call("in a: f64[4] may_alias; out b: f64[4]", 3), FailsWith("'a' and 'b' overlap"));
  EXPECT_NO_THROW(call("in a: f64[4]; out b: f64[4]", 4)());
  EXPECT_NO_THROW(call("in a, b: f64[4]", 0)());
  EXPECT_NO_THROW(call("inout a, b: f64[4] may_alias", 0)());
}

TEST(Inputs, ChosenSizesMeetTheAssumptions) {
  const Sizes sizes =
      choose_sizes(parse("symbol N, M, K; assume N >= 100, M % 8 == 0 and M > K; in a: f64[N - 20]"), {{"K", 40}});
  EXPECT_GE(sizes.at("N"), 100);
  EXPECT_EQ(sizes.at("M") % 8, 0);
  EXPECT_GT(sizes.at("M"), 40);
  EXPECT_THAT([] { choose_sizes(parse("symbol N; assume N < N * 0 and N > 0"), {}); },
              FailsWith("found no small sizes"));
}

TEST(Inputs, IntegersServeAsSubscripts) {
  const Program program = parse("in at: i32[50]; in a: f64[3]; out b: f64[50]; map i in 0:50 { b[i] = a[at[i]] }");
  const std::vector<double> at = random_inputs(program).arrays.at("at").to_doubles();
  EXPECT_THAT(at, AllOf(Each(AllOf(Ge(0), Lt(3))), testing::Contains(2)));
}

TEST(Inputs, SuitableOnesKeepTheProgramInBounds) {
  const std::string head = "in at: i32[50]; in a: f64[3]; out b: f64[50]; ";
  const Arguments from_one = suitable_arguments(parse(head + "map i in 0:50 { b[i] = a[at[i] - 1] }"), {});
  EXPECT_THAT(from_one.arrays.at("at").to_doubles(), Each(Ge(1)));
  EXPECT_THAT([&] { suitable_arguments(parse(head + "b[0] = a[at[0] - 9]"), {}); }, FailsWith("(on random inputs"));
}

TEST(Compare, NamesTheFirstElementBeyondTheTolerance) {
  const Program program = parse("out a: f64[2, 2]");
  const auto differ = [&](const std::vector<double>& got, Tolerance tolerance) {
    const auto difference =
        first_difference(program, {.arrays = {{"a", Array::of(Type::F64, {2, 2}, {0, NAN, 1, INFINITY})}}},
                         {.arrays = {{"a", Array::of(Type::F64, {2, 2}, got)}}}, tolerance);
    return difference ? to_string(*difference) : "";
  };
  EXPECT_EQ(differ({0, -NAN, 1, INFINITY}, {}), "");
  EXPECT_EQ(differ({-0.0, NAN, 2, INFINITY}, {}), "a[0, 0] is -0.0, expected 0.0");
  EXPECT_EQ(differ({1e-12, NAN, 1.5, INFINITY}, kRoundingTolerance), "a[1, 0] is 1.5, expected 1.0");
  EXPECT_EQ(differ({0, NAN, NAN, INFINITY}, kRoundingTolerance), "a[1, 0] is nan, expected 1.0");
  EXPECT_EQ(differ({0, NAN, 1, 1e300}, kRoundingTolerance), "a[1, 1] is 1e+300, expected inf");
}

}  // namespace
}  // namespace sdfuse::core
