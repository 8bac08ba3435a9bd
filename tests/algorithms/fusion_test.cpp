// What a scope fuses, what it says about the rest, and that fusing changes no bit.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <functional>

#include "runtime/random.h"
#include "tests/algorithms/helpers.h"

namespace sdfuse::algorithms {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

constexpr std::int64_t kLength = 6000;

class Fusion : public OnTarget {
 protected:
  Array array(std::int64_t length = kLength) { return context.array(Type::F32, length); }
  Array scratch(std::int64_t length = kLength) { return context.scratch(Type::F32, length); }
  Array constant(float value, std::int64_t length = kLength) { return context.array(Floats(length, value)); }
};

TEST_P(Fusion, FillAddReluIsOneKernelWithoutScratchMemory) {
  const Array x = context.array(Floats{-3, 1, 5});
  const Array out = array(3);
  const Plan plan = context.fuse([&] {
    const Array ones = scratch(3);
    const Array total = scratch(3);
    fill(ones, 1);
    add(total, x, ones);
    relu(out, total);
  });
  EXPECT_EQ(plan.kernels, 1);
  EXPECT_EQ(plan.temporary_bytes, 0);
  EXPECT_THAT(plan.groups, ElementsAre(ElementsAre(1, 2, 3)));
  EXPECT_THAT(out.to_vector<float>(), ElementsAre(0, 2, 6));
}

TEST_P(Fusion, SoIsThatChainWithAnAxisSumAndItsPlanServesOtherSizes) {
  bool is_repeat = false;
  for (const auto& [outer, axis, inner] : {std::tuple{2, 3, 5}, {700, 4, 1}, {1, 1, 900}}) {
    const int length = outer * axis * inner;
    const Array x = constant(2, length);
    const Array sums = array(length / axis);
    const Plan plan = context.fuse([&, axis = axis, inner = inner] {
      const Array t = scratch(length);
      const Array u = scratch(length);
      fill(t, axis);
      add(u, x, t);
      relu(t, u);
      sum_axis(sums, t, axis, inner);
    });
    EXPECT_EQ(plan.kernels, 1);
    EXPECT_EQ(plan.temporary_bytes, 0);
    EXPECT_EQ(plan.cached, std::exchange(is_repeat, true));
    EXPECT_THAT(sums.to_vector<float>(), Each((2 + axis) * axis));
  }
}

TEST_P(Fusion, JoinsDistantCallsAndUpdatesInPlace) {
  const Array x = constant(3);
  const Array other = array(10);
  const Plan plan = context.fuse([&] {
    scale(x, x, 2);
    sequence(other, 0, 1);
    mul(x, x, x);
    neg(other, other);
    sqrt(x, x);
  });
  EXPECT_THAT(plan.groups, ElementsAre(ElementsAre(1, 3, 5), ElementsAre(2, 4)));
  EXPECT_THAT(plan.splits, ElementsAre(Field(&Split::reason, "independent")));
  EXPECT_THAT(x.to_vector<float>(), Each(6));
  EXPECT_EQ(other.to_vector<float>().back(), -9);
}

TEST_P(Fusion, OnePassFeedsSeveralReductionsAndAHistogram) {
  const Array bins = context.array(Type::U32, 2);
  std::vector<Scalar> results;
  const Plan plan = context.fuse([&] {
    const Array t = scratch();
    sequence(t, 1, 0.5);
    results = {sum(t), max(t), min(t)};
    histogram(bins, t, 1, 1001);
  });
  EXPECT_THAT(plan.groups, ElementsAre(ElementsAre(1, 2, 3, 4, 5)));
  EXPECT_LT(plan.temporary_bytes, kLength * sizeof(float) / 4);
  EXPECT_EQ(results[0].value(), 9'004'500);
  EXPECT_EQ(results[1].value(), 3000.5);
  EXPECT_EQ(results[2].value(), 1);
  EXPECT_THAT(bins.to_vector<std::uint32_t>(), ElementsAre(1000, 5000));
}

INSTANTIATE_TEST_SUITE_P(Targets, Fusion, compiled_targets(), testing::PrintToStringParamName());

TEST(Report, NamesTheAccessesThatSplitTwoCalls) {
  Context context = context_on(Target::Interpreter);
  const Array x = context.array(Type::F32, 8);
  const Array bins = context.array(Type::U32, 4);
  const Array copied = context.array(Type::U32, 4);
  const Plan plan = context.fuse([&] {
    histogram(bins, x, 0, 1);
    copy(copied, bins);
  });
  EXPECT_THAT(plan.groups, ElementsAre(ElementsAre(1), ElementsAre(2)));
  EXPECT_THAT(plan.splits, ElementsAre(AllOf(Field(&Split::first, 1), Field(&Split::second, 2),
                                             Field(&Split::message, HasSubstr("read array1[i] at copy:2")))));
  EXPECT_THAT(to_text(plan), HasSubstr("  group histogram:1\n  group copy:2\n  split ["));
}

TEST(Report, RowsAndColumnsKeepTheirOwnLoops) {
  Context context = context_on(Target::Interpreter);
  const Array x = context.array(Floats{1, 2, 3, 4, 5, 6});
  const Array rows = context.array(Type::F32, 2);
  const Array columns = context.array(Type::F32, 3);
  const Plan plan = context.fuse([&] {
    sum_axis(rows, x, 3);
    sum_axis(columns, x, 2, 3);
  });
  EXPECT_THAT(plan.splits, ElementsAre(Field(&Split::message, HasSubstr("different dimensions"))));
  EXPECT_THAT(rows.to_vector<float>(), ElementsAre(6, 15));
  EXPECT_THAT(columns.to_vector<float>(), ElementsAre(5, 7, 9));
}

TEST(Report, ACallWhoseResultNothingNeedsIsInNoGroup) {
  Context context = context_on(Target::Interpreter);
  const Array out = context.array(Type::F32, 4);
  const Plan plan = context.fuse([&] {
    fill(context.scratch(Type::F32, 9), 1);
    fill(out, 2);
  });
  EXPECT_THAT(plan.groups, ElementsAre(ElementsAre(2)));
}

/// Random calls on a few arrays, which they overwrite and read again in every way.
class RandomScope {
 public:
  /// The last arrays of each kind are scratch if `has_scratch`, and are never looked at.
  RandomScope(Context& context, std::uint64_t seed, bool has_scratch) : random_(seed) {
    for (const auto& [type, length] : {std::pair{Type::F32, kLong}, {Type::F32, kShort}, {Type::U32, kLong}}) {
      std::vector<Array>& pool = pools_.emplace_back();
      for (int i = 0; i < kKept; ++i) {
        const Array& array = pool.emplace_back(context.array(type, length));
        Words words(length);
        for (std::uint32_t& word : words) word = static_cast<std::uint32_t>(random_.below(type == Type::U32 ? 3 : 999));
        Floats floats(words.begin(), words.end());
        for (float& value : floats) value = value / 333 - 1;
        array.write(type == Type::U32 ? static_cast<void*>(words.data()) : floats.data(), type, length);
      }
      for (int i = 0; i < 2; ++i)
        pool.push_back(has_scratch ? context.scratch(type, length) : context.array(type, length));
    }
  }

  void make_calls() {
    for (std::int64_t left = 3 + random_.below(7); left > 0; --left) make_call();
  }

  Words bits() const {
    const auto bits_of = [](float value) {
      return std::isnan(value) ? 0x7fc00000U : std::bit_cast<std::uint32_t>(value);
    };
    Words all;
    for (int i = 0; i < kKept; ++i) {
      for (const int pool : {0, 1})
        std::ranges::transform(pools_[pool][i].to_vector<float>(), std::back_inserter(all), bits_of);
      std::ranges::copy(pools_[2][i].to_vector<std::uint32_t>(), std::back_inserter(all));
    }
    for (const Scalar& scalar : scalars_) all.push_back(bits_of(static_cast<float>(scalar.value())));
    return all;
  }

 private:
  static constexpr std::int64_t kAxis = 6;
  static constexpr std::int64_t kShort = 50;
  static constexpr std::int64_t kLong = kShort * kAxis;
  static constexpr int kKept = 2;

  void make_call() {
    const auto pick = [&](std::int64_t pool) { return pools_[pool][random_.below(kKept + 2)]; };
    const std::int64_t pool = random_.below(4) == 0 ? 1 : 0;
    const std::array floats{pick(pool), pick(pool), pick(pool)};
    const std::array words{pick(2), pick(2)};
    const Array matrix = pick(0);
    const Array folded = pick(1);
    const std::int64_t inner = random_.below(4) == 0 ? 1 : 5;
    const std::vector<std::function<void()>> calls{
        [&] { add(floats[0], floats[1], floats[2]); },
        [&] { mul(floats[0], floats[1], floats[2]); },
        [&] { clip(floats[0], floats[1], -0.5, 0.75); },
        [&] { copy(floats[0], floats[1]); },
        [&] { fill(floats[0], 0.3); },
        [&] { fill_uniform(floats[0], 5); },
        [&] { scalars_.push_back(sum(floats[0])); },
        [&] { scalars_.push_back(max(floats[0])); },
        [&] { sum_axis(folded, matrix, kAxis, inner); },
        [&] { min_axis(folded, matrix, kAxis, inner); },
        [&] { argmax_axis(folded, matrix, kAxis, inner); },
        [&] { copy(words[0], words[1]); },
        [&] { inclusive_scan(words[0], words[1]); },
        [&] { exclusive_scan(words[0], words[1]); },
        [&] { histogram(words[0], floats[0], -1, 2); },
        [&] { scalars_.push_back(compact(folded, matrix, words[0])); },
    };
    calls[random_.below(std::ssize(calls))]();
  }

  core::Random random_;
  std::vector<std::vector<Array>> pools_;
  std::vector<Scalar> scalars_;
};

class RandomScopes : public OnTarget {};

// $SDFUSE_RANDOM_SCOPES asks for more of them.
TEST_P(RandomScopes, GiveTheBitsOfTheCallsRunApart) {
  const char* asked = std::getenv("SDFUSE_RANDOM_SCOPES");
  const std::uint64_t usual = GetParam() == Target::Interpreter ? 60 : 3;
  const std::uint64_t count = asked != nullptr ? std::stoull(asked) : usual;
  Context reference = reference_context();
  for (std::uint64_t seed = 1; seed <= count; ++seed) {
    RandomScope apart(reference, seed, false);
    apart.make_calls();
    RandomScope fused(context, seed, true);
    const Plan plan = context.fuse([&] { fused.make_calls(); });
    EXPECT_TRUE(fused.bits() == apart.bits())
        << "seed " << seed << ": " << to_text(plan) << plan.program.value().to_text();
    EXPECT_GE(plan.splits.size() + 1, plan.groups.size()) << to_text(plan);
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, RandomScopes,
                         testing::Values(Target::Interpreter, Target::Cpu, Target::CudaEmulated, Target::Cuda),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace sdfuse::algorithms
