// Each mistake gets a message that names the function and the cause, and changes nothing.
#include <functional>
#include <limits>

#include "tests/algorithms/helpers.h"

namespace sdfuse::algorithms {
namespace {

class Errors : public testing::Test {
 protected:
  void TearDown() override { EXPECT_THAT(six.to_vector<float>(), testing::ElementsAre(1, 2, 3, 4, 5, 6)); }

  Context context = reference_context();
  Array six = context.array(Floats{1, 2, 3, 4, 5, 6});
  Array two = context.array(Type::F32, 2);
  Array doubles = context.array(Type::F64, 6);
  Array words = context.array(Type::U32, 6);
};

TEST_F(Errors, WrongLengths) {
  EXPECT_THAT([&] { add(six, six, two); }, FailsWith("add: 'b' has length 2, but 'out' has 6"));
  EXPECT_THAT([&] { exp(two, six); }, FailsWith("exp: 'x' has length 6, but 'out' has 2"));
  EXPECT_THAT([&] { compact(six, two, words); }, FailsWith("compact: 'flags' has length 6, but 'x' has 2"));
  EXPECT_THAT([&] { sum_axis(two, six, 2); }, FailsWith("sum_axis: 'out' has length 2, but 'x' and 'axis' give 3"));
  EXPECT_THAT([&] { sum_axis(two, six, 3, 4); }, FailsWith("no multiple of axis * inner = 3 * 4"));
}

TEST_F(Errors, WrongTypes) {
  EXPECT_THAT([&] { copy(six, doubles); }, FailsWith("copy: 'x' is f64, but 'out' is f32"));
  EXPECT_THAT([&] { sum(words); }, FailsWith("sum: 'x' is u32, but must be f32 or f64"));
  EXPECT_THAT([&] { inclusive_scan(six, six); }, FailsWith("inclusive_scan: 'out' is f32, but must be u32"));
  EXPECT_THAT([&] { fill_words(six, 1); }, FailsWith("must be u32"));
  EXPECT_THAT([&] { histogram(six, six, 0, 1); }, FailsWith("histogram: 'bins' is f32, but must be u32"));
  for (const double value : {-1.0, 0.5, 0x1p32, std::numeric_limits<double>::quiet_NaN()}) {
    EXPECT_THAT([&] { fill(words, value); }, FailsWith("is no u32"));
  }
  EXPECT_THAT([&] { context.array(Type::I64, 1); }, FailsWith("an array holds f32, f64 or u32, not i64"));
  EXPECT_THAT([&] { six.to_vector<double>(); }, FailsWith("read: the array is f32[6], not f64[6]"));
}

TEST_F(Errors, AZeroAxis) {
  const Array empty = context.array(Type::F32, 0);
  for (const auto function : {sum_axis, prod_axis, mean_axis, max_axis, min_axis, argmax_axis, argmin_axis}) {
    EXPECT_THAT([&] { function(six, empty, 0, 1); }, FailsWith("'axis' is 0"));
    EXPECT_THAT([&] { function(two, six, 3, 0); }, FailsWith("'inner' is 0"));
  }
}

TEST_F(Errors, AHistogramWithoutRange) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  EXPECT_THAT([&] { histogram(words, six, 2, 1); }, FailsWith("histogram: 'hi' (1) must be above 'lo' (2)"));
  for (const double hi : {1.0, 1 + 1e-12, 1e39, kInfinity, std::numeric_limits<double>::quiet_NaN()}) {
    EXPECT_THAT([&] { histogram(words, six, 1, hi); }, FailsWith("by a finite amount in f32"));
  }
  EXPECT_THAT([&] { histogram(context.array(Type::U32, 0), six, 0, 1); }, FailsWith("'bins' is empty"));
}

TEST_F(Errors, TheHostInsideAScope) {
  const Floats values(6);
  const auto fails_in_scope = [&](const std::function<void()>& mistake, const std::string& message) {
    const auto body = [&] {
      fill(six, 0);
      mistake();
    };
    EXPECT_THAT([&] { context.fuse(body); }, FailsWith(message));
  };
  fails_in_scope([&] { six.to_vector<float>(); }, "read: the host cannot use an array inside a scope");
  fails_in_scope([&] { six.write(values.data(), Type::F32, 6); }, "write: the host cannot use an array inside a scope");
  fails_in_scope([&] { sum(six).value(); }, "the host cannot read a result inside a scope");
}

TEST_F(Errors, ScratchOutsideAScope) {
  const Array scratch = context.scratch(Type::F32, 6);
  EXPECT_THAT([&] { copy(six, scratch); }, FailsWith("copy: a scratch array can only be used inside a scope"));
  EXPECT_THAT([&] { scratch.to_vector<float>(); }, FailsWith("the host cannot use the elements of a scratch array"));
}

TEST_F(Errors, OverlappingArrays) {
  Floats memory(7);
  const Array front = context.view(memory.data(), Type::F32, 6);
  const Array back = context.view(memory.data() + 1, Type::F32, 6);
  EXPECT_THAT([&] { copy(front, back); }, FailsWith("copy: the output overlaps an input"));
  const auto write_then_read = [&] {
    fill(front, 1);
    copy(six, back);
  };
  EXPECT_THAT([&] { context.fuse(write_then_read); }, FailsWith("overlaps a different one of call 1 (fill)"));
  EXPECT_THAT([&] { compact(six, six, words); }, FailsWith("'out' and 'x' must be different arrays"));
  EXPECT_THAT([&] { sum_axis(six, six, 1); }, FailsWith("'out' and 'x' must be different arrays"));
  EXPECT_NO_THROW(add(context.array(Type::F32, 6), front, back));
}

TEST_F(Errors, BadViews) {
  const Floats memory(6);
  EXPECT_THAT([&] { copy(context.view(memory), six); }, FailsWith("copy: 'out' is a view of const memory"));
  EXPECT_THAT([&] { context.view(memory).write(memory.data(), Type::F32, 6); }, FailsWith("a view of const memory"));
  EXPECT_THAT([&] { context.view(static_cast<void*>(nullptr), Type::F32, 1); }, FailsWith("the pointer is null"));
  EXPECT_THAT([&] { context.view(reinterpret_cast<const char*>(memory.data()) + 1, Type::F32, 1); },
              FailsWith("not aligned for f32"));
  EXPECT_THAT([&] { context.view(memory.data(), Type::F32, -1); }, FailsWith("cannot have -1 elements"));
}

TEST_F(Errors, BadContexts) {
  Context other = reference_context();
  EXPECT_THAT([&] { copy(six, other.array(Type::F32, 6)); }, FailsWith("'out' and 'x' belong to different contexts"));
  EXPECT_THAT([&] { context.submit(); }, FailsWith("submit: no scope is open"));
  EXPECT_THAT([&] { context.discard(); }, FailsWith("discard: no scope is open"));
  EXPECT_THAT([] { Context({.targets = {}}); }, FailsWith("the list of targets is empty"));
  EXPECT_THAT([] { Context({.arch = "sm_1"}); }, FailsWith("the architecture 'sm_1' is not supported"));
}

}  // namespace
}  // namespace sdfuse::algorithms
