// Arrays, views, scopes, the plan cache and the list of targets.
#include <cstdlib>
#include <span>
#include <thread>

#include "tests/algorithms/helpers.h"

namespace sdfuse::algorithms {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

/// While it lives, the host compiler cannot be found.
class WithoutCompiler {
 public:
  WithoutCompiler() {
    if (const char* value = std::getenv(kVariable)) previous_ = value;
    ::setenv(kVariable, "no-such-compiler", 1);
  }
  WithoutCompiler(const WithoutCompiler&) = delete;
  WithoutCompiler& operator=(const WithoutCompiler&) = delete;
  ~WithoutCompiler() { previous_ ? ::setenv(kVariable, previous_->c_str(), 1) : ::unsetenv(kVariable); }

 private:
  static constexpr const char* kVariable = "SDFUSE_CXX";
  std::optional<std::string> previous_;
};

class Arrays : public OnTarget {};

TEST_P(Arrays, StartAsZerosAndStayOnTheTarget) {
  const Array zeros = context.array(Type::F32, 3);
  const Array x = context.array(Floats{1, 2, 3});
  EXPECT_THAT(zeros.to_vector<float>(), Each(0));
  EXPECT_FALSE(x.is_on_device());
  add(x, x, zeros);
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(1, 2, 3));
  zeros.write(Floats{5, 5, 5}.data(), Type::F32, 3);
  EXPECT_EQ(x.is_on_device(), GetParam() != Target::Cpu);
  EXPECT_EQ(zeros.is_on_device(), GetParam() != Target::Cpu);
  add(x, x, zeros);
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(6, 7, 8));
}

TEST_P(Arrays, ViewsOfOneMemoryAreOneArrayAtAnyAlignment) {
  Floats memory(3000, 1);
  const Floats twos(3000, 2);
  std::span middle(memory.data() + 1, 2998);
  std::span addends(twos.data() + 2, 2998);
  add(context.view(middle), context.view(middle), context.view(addends));
  EXPECT_THAT(middle, Each(3));
  EXPECT_EQ(memory.front() + memory.back(), 2);
  middle.back() = 10;
  add(context.view(middle), context.view(middle), context.view(addends));
  EXPECT_EQ(middle.back(), 12);
}

TEST_P(Arrays, MayBeDroppedWhileTheirCallsAreInFlight) {
  const Array x = context.array(Floats{1, 2});
  add(x, x, context.array(Floats{3, 4}));
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(4, 6));
}

TEST_P(Arrays, OutliveTheirContext) {
  const Array x = context.array(Floats{1, 2});
  const Array y = context.array(Floats{3, 4});
  add(x, x, y);
  context.begin();
  add(x, x, y);
  context = reference_context();
  add(x, x, y);
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(7, 10));
}

TEST_P(Arrays, ARepeatWithOtherSizesScalarsAndArraysCompilesNothing) {
  const auto last_of_sequence = [&](std::int64_t length, double step, bool is_cached) {
    const Array out = context.array(Type::F64, length);
    EXPECT_EQ(context.fuse([&] { sequence(out, 1, step); }).cached, is_cached);
    return out.to_vector<double>().back();
  };
  EXPECT_EQ(last_of_sequence(3, 1, false), 3);
  const WithoutCompiler without_compiler;
  EXPECT_EQ(last_of_sequence(5001, 2, true), 10'001);
}

TEST_P(Arrays, ThreadsWithContextsOfTheirOwnWorkAtOnce) {
  std::vector<Floats> results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Floats& result : results) {
      threads.emplace_back([&result, target = GetParam()] {
        Context own = context_on(target);
        const Array total = own.array(Type::F32, 2000);
        const Array ones = own.array(Floats(2000, 1));
        for (int i = 0; i < 20; ++i) add(total, total, ones);
        result = total.to_vector<float>();
      });
    }
  }
  EXPECT_THAT(results, Each(Floats(2000, 20)));
}

INSTANTIATE_TEST_SUITE_P(Targets, Arrays, compiled_targets(), testing::PrintToStringParamName());

class Scope : public testing::Test {
 protected:
  Context context = context_on(Target::Interpreter);
  Array x = context.array(Floats{1, 2});
};

TEST_F(Scope, RunsNothingUntilItEnds) {
  Floats memory{0, 0};
  context.fuse([&] {
    copy(context.view(memory), x);
    EXPECT_THAT(memory, Each(0));
  });
  EXPECT_THAT(memory, ElementsAre(1, 2));
}

TEST_F(Scope, ABodyThatThrowsRunsNothing) {
  std::optional<Scalar> total;
  const auto body = [&] {
    fill(x, 9);
    total = sum(x);
    add(x, x, context.array(Type::F32, 3));
  };
  EXPECT_THAT([&] { context.fuse(body); }, FailsWith("add: 'b' has length 3"));
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(1, 2));
  EXPECT_THAT([&] { total.value().value(); }, FailsWith("the call never ran"));
}

TEST_F(Scope, ANestedOneJoinsOrIsDroppedAlone) {
  const Plan plan = context.fuse([&] {
    scale(x, x, 2);
    EXPECT_THAT(context.fuse([&] { neg(x, x); }).calls, IsEmpty());
    context.begin();
    fill(x, 0);
    context.discard();
  });
  EXPECT_THAT(plan.calls, ElementsAre("scale", "neg"));
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(-2, -4));
}

TEST_F(Scope, AnEmptyOneRunsNothing) {
  EXPECT_EQ(to_text(context.fuse([] {})), "nothing ran\n");
}

TEST_F(Scope, KeepsAnArrayWhoseLastHandleIsGone) {
  const Array out = context.array(Type::F32, 2);
  context.fuse([&] {
    copy(out, x);
    x = out;
  });
  EXPECT_THAT(out.to_vector<float>(), ElementsAre(1, 2));
}

TEST_F(Scope, ScratchIsZerosAtTheStartOfEach) {
  const Array t = context.scratch(Type::F32, 2);
  for (int i = 0; i < 2; ++i) {
    context.fuse([&] {
      add(t, t, x);
      add(x, x, t);
    });
  }
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(4, 8));
}

TEST_F(Scope, ThePlanDependsOnWhichArgumentsAreOneArray) {
  const Array y = context.array(Floats{10, 20});
  EXPECT_FALSE(context.fuse([&] { sub(x, y, x); }).cached);
  EXPECT_FALSE(context.fuse([&] { sub(x, x, y); }).cached);
  EXPECT_TRUE(context.fuse([&] { sub(y, y, x); }).cached);
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(11, 22));
}

TEST(Targets, ACallRunsOnTheFirstThatCan) {
  if (!core::why_no_gpu()) GTEST_SKIP() << "there is a GPU";
  Context context({.targets = {Target::Cuda, Target::Interpreter, Target::Cpu}});
  const Array x = context.array(Type::F32, 2);
  const Plan plan = context.fuse([&] { fill(x, 3); });
  EXPECT_EQ(plan.target, Target::Interpreter);
  EXPECT_THAT(plan.passed_over, ElementsAre(StartsWith("cuda: there is no GPU")));
  EXPECT_THAT(x.to_vector<float>(), Each(3));
}

TEST(Targets, ArraysFollowTheCallsAndTheCallsKeepTheirOrder) {
  Context context({.targets = {Target::CudaEmulated, Target::Interpreter}});
  const Array x = context.array(Floats{1, 2});
  const Array y = context.array(Floats{3, 4});
  add(x, x, y);
  const WithoutCompiler without_compiler;
  mul(x, x, x);
  EXPECT_FALSE(x.is_on_device());
  EXPECT_TRUE(y.is_on_device());
  add(x, x, y);
  EXPECT_TRUE(x.is_on_device());
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(19, 40));
}

TEST(Targets, IfNoneCanTheErrorGivesEachReason) {
  if (!core::why_no_gpu()) GTEST_SKIP() << "there is a GPU";
  const WithoutCompiler without_compiler;
  Context context;
  const Array x = context.array(Floats{1, 2});
  const auto reasons = AllOf(StartsWith("fill: no target can run this"), HasSubstr("\n  cuda: there is no GPU"),
                             HasSubstr("\n  cpu: "), HasSubstr("no-such-compiler"));
  EXPECT_THAT([&] { fill(x, 0); }, testing::ThrowsMessage<Error>(reasons));
  EXPECT_THAT([&] { context.fuse([&] { fill(x, 0); }); }, FailsWith("no target can run this"));
  EXPECT_THAT(x.to_vector<float>(), ElementsAre(1, 2));
}

}  // namespace
}  // namespace sdfuse::algorithms
