// What the functions compute, against known values and plain C++. The differential test carries it to each target.
#include <bit>
#include <cmath>
#include <limits>

#include "tests/algorithms/helpers.h"

namespace sdfuse::algorithms {
namespace {

using testing::ElementsAre;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLargest = std::numeric_limits<float>::max();

std::uint32_t bits_of(double value) { return std::bit_cast<std::uint32_t>(static_cast<float>(value)); }

/// The zeros differ, and NaNs do not.
auto AreExactly(const Floats& expected) {
  const auto bits = [](const Floats& values) {
    Words words;
    for (const float value : values) words.push_back(bits_of(std::isnan(value) ? kNan : value));
    return words;
  };
  return testing::ResultOf(bits, testing::Eq(bits(expected)));
}

class KnownValues : public OnTarget {};

TEST_P(KnownValues, OfSums) {
  EXPECT_EQ(sum(context.array(Floats{0x1p24, 1, -0x1p24, 1})).value(), 2);
  EXPECT_EQ(bits_of(sum(context.array(Floats(300, -0.0F))).value()), 0);
  EXPECT_EQ(bits_of(sum(context.array(Type::F32, 0)).value()), 0);
  for (const auto& [length, bits] : {std::pair{1000, 0x43f8f011U}, {70'000, 0x47083d0aU}}) {
    const Array x = context.array(Type::F32, length);
    fill_uniform(x, 12345);
    EXPECT_EQ(bits_of(sum(x).value()), bits);
  }
}

TEST_P(KnownValues, OfWordsScansAndBins) {
  const Array words = context.array(Type::U32, 4);
  const Array scanned = context.array(Words{0xffffffff, 2, 3});
  const Array bins = context.array(Type::U32, 4);
  const Array samples = context.array(Floats{-5, 0, 0.25, 0.999, 1, kNan});
  context.fuse([&] {
    fill_words(words, 12345);
    inclusive_scan(scanned, scanned);
    histogram(bins, samples, 0, 1);
  });
  EXPECT_THAT(words.to_vector<std::uint32_t>(), ElementsAre(0x912efcf7, 0xb406bd06, 0x616ca240, 0xfc07e4d5));
  EXPECT_THAT(scanned.to_vector<std::uint32_t>(), ElementsAre(0xffffffff, 1, 4));
  EXPECT_THAT(bins.to_vector<std::uint32_t>(), ElementsAre(3, 1, 0, 2));
}

INSTANTIATE_TEST_SUITE_P(Targets, KnownValues, compiled_targets(), testing::PrintToStringParamName());

class Meaning : public testing::Test {
 protected:
  template <typename Function, typename... Scalars>
  Floats mapped(Function function, const Floats& x, Scalars... scalars) {
    const Array out = context.array(Type::F32, std::ssize(x));
    function(out, context.array(x), scalars...);
    return out.to_vector<float>();
  }

  template <typename Function>
  Floats folded(Function function, const Floats& x, std::int64_t axis, std::int64_t inner = 1) {
    const Array out = context.array(Type::F32, std::ssize(x) / axis);
    function(out, context.array(x), axis, inner);
    return out.to_vector<float>();
  }

  Context context = reference_context();
};

TEST_F(Meaning, OfMapsAtTheirEdges) {
  const Floats x{-kInfinity, -2.5, -0.5, -0.0, 0, 0.5, 1.5, 2.5, kNan};
  EXPECT_THAT(mapped(copy, x), AreExactly(x));
  EXPECT_THAT(mapped(abs, x), AreExactly({kInfinity, 2.5, 0.5, 0, 0, 0.5, 1.5, 2.5, kNan}));
  EXPECT_THAT(mapped(neg, x), AreExactly({kInfinity, 2.5, 0.5, 0, -0.0, -0.5, -1.5, -2.5, kNan}));
  EXPECT_THAT(mapped(sign, x), AreExactly({-1, -1, -1, -0.0, 0, 1, 1, 1, kNan}));
  EXPECT_THAT(mapped(relu, x), AreExactly({0, 0, 0, 0, 0, 0.5, 1.5, 2.5, 0}));
  EXPECT_THAT(mapped(round, x), AreExactly({-kInfinity, -2, -0.0, -0.0, 0, 0, 2, 2, kNan}));
  EXPECT_THAT(mapped(floor, x), AreExactly({-kInfinity, -3, -1, -0.0, 0, 0, 1, 2, kNan}));
  EXPECT_THAT(mapped(ceil, x), AreExactly({-kInfinity, -2, -0.0, -0.0, 0, 1, 2, 3, kNan}));
  EXPECT_THAT(mapped(scale, x, -2), AreExactly({kInfinity, 5, 1, 0, -0.0, -1, -3, -5, kNan}));
  EXPECT_THAT(mapped(clip, x, -1, 2), AreExactly({-1, -1, -0.5, -0.0, 0, 0.5, 1.5, 2, -1}));
  EXPECT_THAT(mapped(clip, x, 2, -1), AreExactly(Floats(x.size(), -1)));
  EXPECT_THAT(mapped(clip, {-0.0, 0}, 0.0, 1), AreExactly({0, 0}));
  EXPECT_THAT(mapped(clip, {-0.0, 0}, -1, -0.0), AreExactly({-0.0, -0.0}));
  EXPECT_THAT(mapped(rsqrt, {4, 0, -0.0, -1, kInfinity}), AreExactly({0.5, kInfinity, -kInfinity, kNan, 0}));
  EXPECT_THAT(mapped(sigmoid, {-kInfinity, -200, 0, 200, kNan}), AreExactly({0, 0, 0.5, 1, kNan}));
}

TEST_F(Meaning, OfArithmetic) {
  const Array a = context.array(Floats{6, 1});
  const Array b = context.array(Floats{3, -0.0});
  const Array out = context.array(Type::F32, 2);
  for (const auto& [function, expected] :
       {std::pair{&add, Floats{9, 1}}, {&sub, {3, 1}}, {&mul, {18, -0.0}}, {&div, {2, -kInfinity}}}) {
    function(out, a, b);
    EXPECT_THAT(out.to_vector<float>(), AreExactly(expected));
  }
}

TEST_F(Meaning, OfMathFunctions) {
  using Exact = double (*)(double);
  const Floats x{1e-30, 1e-4, 0.0099, 0.3, 1, 7};
  const std::vector<double> wide(x.begin(), x.end());
  for (const auto& [function, exact] : std::initializer_list<std::pair<decltype(&exp), Exact>>{
           {sqrt, std::sqrt},
           {exp, std::exp},
           {expm1, std::expm1},
           {log, std::log},
           {log1p, std::log1p},
           {sin, std::sin},
           {cos, std::cos},
           {tan, std::tan},
           {tanh, std::tanh},
           {sigmoid, [](double v) { return 1 / (1 + std::exp(-v)); }}}) {
    const Floats singles = mapped(function, x);
    const Array doubles = context.array(wide);
    function(doubles, doubles);
    for (std::size_t i = 0; i < x.size(); ++i) {
      EXPECT_FLOAT_EQ(singles[i], static_cast<float>(exact(x[i]))) << x[i];
      EXPECT_DOUBLE_EQ(doubles.to_vector<double>()[i], exact(x[i])) << x[i];
    }
  }
  EXPECT_FLOAT_EQ(mapped(sigmoid, {-50})[0], std::exp(-50.0F));
}

TEST_F(Meaning, ASequenceRoundsTwiceForEachElement) {
  const Array out = context.array(Type::F32, 1000);
  sequence(out, 0.7, 0.1);
  Floats expected(1000);
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = 0.7F + static_cast<float>(i) * 0.1F;
  EXPECT_EQ(out.to_vector<float>(), expected);
}

TEST_F(Meaning, UniformValuesAreTheTop24BitsInBothTypes) {
  const Array out = context.array(Type::F64, 2);
  fill_uniform(out, 12345);
  EXPECT_THAT(out.to_vector<double>(), ElementsAre(0x912efc * 0x1p-24, 0xb406bd * 0x1p-24));
}

TEST_F(Meaning, ExtremesSkipNanAndStartAtTheLargestFiniteValue) {
  const Array mixed = context.array(Floats{kNan, -0.0, 0, kNan});
  EXPECT_EQ(bits_of(max(mixed).value()), bits_of(0.0));
  EXPECT_EQ(bits_of(min(mixed).value()), bits_of(-0.0));
  EXPECT_TRUE(std::isnan(sum(mixed).value()));
  EXPECT_EQ(max(context.array(Floats{kNan, -kInfinity})).value(), -kLargest);
  EXPECT_EQ(min(context.array(Floats{kNan, kInfinity})).value(), kLargest);
  EXPECT_EQ(max(context.array(Floats{1, kInfinity})).value(), kInfinity);
  EXPECT_EQ(max(context.array(Type::F64, 0)).value(), std::numeric_limits<double>::lowest());
  EXPECT_EQ(min(context.array(Type::F64, 0)).value(), std::numeric_limits<double>::max());
}

TEST_F(Meaning, OfAxisReductions) {
  const Floats x{1, 2, 3, 4, 5, 0, 7, 8, 9, 8, 2, 8};  // 2 x 3 x 2
  EXPECT_THAT(folded(sum_axis, x, 3, 2), ElementsAre(9, 6, 18, 24));
  EXPECT_THAT(folded(prod_axis, x, 3, 2), ElementsAre(15, 0, 126, 512));
  EXPECT_THAT(folded(mean_axis, x, 3, 2), ElementsAre(3, 2, 6, 8));
  EXPECT_THAT(folded(max_axis, x, 3, 2), ElementsAre(5, 4, 9, 8));
  EXPECT_THAT(folded(min_axis, x, 3, 2), ElementsAre(1, 0, 2, 8));
  EXPECT_THAT(folded(argmax_axis, x, 3, 2), ElementsAre(2, 1, 1, 0));
  EXPECT_THAT(folded(argmin_axis, x, 3, 2), ElementsAre(0, 2, 2, 0));
  EXPECT_THAT(folded(sum_axis, {0x1p24, 1, -0x1p24, 1}, 4), ElementsAre(1));
  EXPECT_THAT(folded(sum_axis, {-0.0, -0.0}, 2), AreExactly({0}));
}

TEST_F(Meaning, OfNanAlongAnAxis) {
  const Floats x{kNan, -3, -2, /**/ -3, kNan, -2, /**/ kNan, kNan, kNan, /**/ -kInfinity, -kInfinity, -kInfinity};
  EXPECT_THAT(folded(max_axis, x, 3), AreExactly({-2, -2, kNan, -kInfinity}));
  EXPECT_THAT(folded(min_axis, x, 3), AreExactly({-3, -3, kNan, -kInfinity}));
  EXPECT_THAT(folded(argmax_axis, x, 3), ElementsAre(0, 2, 0, 0));
  EXPECT_THAT(folded(argmin_axis, x, 3), ElementsAre(0, 0, 0, 0));
}

TEST_F(Meaning, CompactionPadsOrCutsAndCountsAllFlags) {
  const Array x = context.array(Floats{1, 2, 3, 4});
  const Array flags = context.array(Words{1, 0, 5, 1});
  for (const Floats& expected : {Floats{1, 3, 4, 0, 0}, Floats{1, 3}, Floats{}}) {
    const Array out = context.array(Floats(expected.size(), 7));
    EXPECT_EQ(compact(out, x, flags).value(), 3);
    EXPECT_EQ(out.to_vector<float>(), expected);
  }
}

TEST_F(Meaning, AHistogramAddsWrapsAndDropsNothing) {
  const Array bins = context.array(Words{10, 20, 0xffffffff});
  histogram(bins, context.array(Floats{-kInfinity, 1.5, kInfinity, kLargest}), 0, 3);
  histogram(bins, context.array(Type::F64, 0), 0, 3);
  EXPECT_THAT(bins.to_vector<std::uint32_t>(), ElementsAre(11, 21, 1));
}

TEST(LongArrays, AreScannedAndCompactedAsByOneLoop) {
  constexpr std::int64_t kLength = 4096 * 4096 + 4099;  // More chunks than a chunk has elements.
  Context context = context_on(Target::Cpu);
  Words x(kLength);
  Words inclusive(kLength);
  Words exclusive(kLength);
  Words kept(kLength);
  Words flags(kLength);
  for (std::int64_t i = 0; i < kLength; i += 1 + i % 7) flags[i] = 1;
  std::optional<Scalar> count;
  context.fuse([&] {
    fill_words(context.view(x), 1);
    inclusive_scan(context.view(inclusive), context.view(x));
    exclusive_scan(context.view(exclusive), context.view(x));
    count = compact(context.view(kept), context.view(x), context.view(flags));
  });
  std::uint32_t running = 0;
  std::size_t next = 0;
  std::int64_t wrong = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const bool is_right = exclusive[i] == running && inclusive[i] == running + x[i];
    running += x[i];
    wrong += static_cast<int>(!is_right || (flags[i] != 0 && kept[next++] != x[i]));
  }
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(count.value().value(), next);
}

}  // namespace
}  // namespace sdfuse::algorithms
