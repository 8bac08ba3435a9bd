#include <algorithm>

#include "graph/traverse.h"
#include "tests/fuzz/check.h"
#include "tests/support/support.h"

namespace sdfuse::core::fuzz {
namespace {

constexpr std::uint64_t kPrograms = 300;

void expect_passes(const Trial& trial, const Verdict& verdict) {
  if (!verdict.failure) return;
  const auto [small, failure] = shrink(trial, *verdict.failure);
  ADD_FAILURE() << report(small, failure);
}

TEST(RandomPrograms, AreValid) {
  for (std::uint64_t seed = 0; seed < kPrograms; ++seed) EXPECT_EQ(find_flaw(make_trial(seed)), std::nullopt) << seed;
}

TEST(RandomPrograms, DependOnTheSeedAlone) {
  EXPECT_EQ(to_string(make_trial(7)), to_string(make_trial(7)));
  EXPECT_NE(to_text(make_trial(7).program), to_text(make_trial(8).program));
}

TEST(RandomPrograms, FlawsAreFound) {
  const auto flaw = [](const std::string& body) {
    const Program program = parse("symbol N; in a: f64[N]; inout b: f64[N]; tmp t: f64[N]\n" + body);
    return find_flaw({1, program, {.fp = FpMode::Exact}, {{{"N", 8}}}});
  };
  EXPECT_FALSE(flaw("map i in 0:N { b[i] = a[i] }"));
  EXPECT_TRUE(flaw("map i in 0:N { b[i] = a[i + 1] }"));
  EXPECT_TRUE(flaw("map i in 1:N { b[i] = b[i - 1] }"));
  EXPECT_TRUE(flaw("map i in 0:N { b[i] = t[i] }"));
}

Body all_loops_as_maps(const Body& body) {
  Body result = body;
  for (NodePtr& node : result.nodes) {
    node = map_bodies(node, all_loops_as_maps);
    if (const auto* loop = node->as<Loop>(); loop != nullptr && !breaks_out(loop->body)) {
      Loop map = *loop;
      map.kind = LoopKind::Map;
      node = make_node(node->origin, std::move(map));
    }
  }
  return result;
}

TEST(RandomPrograms, ExposeAnOptimizerThatIgnoresDependencesInAFewLines) {
  const Optimizer reckless = [](Program program, const Options&) {
    program.body = all_loops_as_maps(program.body);
    return Optimized{program, {}};
  };
  for (std::uint64_t seed = 0; seed < kPrograms; ++seed) {
    const Trial trial = make_trial(seed);
    const std::optional<Failure> failure = run_checks(trial, {Check::Result}, reckless).failure;
    if (!failure || trial.options.fp == FpMode::Exact) continue;
    const Trial small = shrink(trial, *failure, reckless).first;
    EXPECT_LE(std::ranges::count(to_text(small.program.body), '\n'), 12) << to_string(small);
    EXPECT_TRUE(run_checks(small, {Check::Result}, reckless).failure);
    return;
  }
  FAIL() << "no program showed the fault";
}

TEST(Optimizer, KeepsTheResultsOfRandomProgramsAndUsesEveryRule) {
  std::set<Rule> applied;
  for (std::uint64_t seed = 0; seed < kPrograms && !HasFailure(); ++seed) {
    const Trial trial = make_trial(seed);
    Verdict verdict =
        run_checks(trial, {Check::Result, Check::RoundTrip, Check::Determinism, Check::Fixpoint, Check::Schedule});
    expect_passes(trial, verdict);
    applied.merge(verdict.applied);
  }
  for (const RuleInfo& rule : all_rules()) EXPECT_TRUE(applied.contains(rule.rule)) << rule.name << " never fired";
}

TEST(GeneratedCode, KeepsTheResultsOfRandomPrograms) {
  for (std::uint64_t seed = 0; seed < 12 && !HasFailure(); ++seed) {
    const Trial trial = make_trial(seed);
    const std::optional<Failure> failure = run_checks(trial, {Check::Compiled}).failure;
    EXPECT_FALSE(failure) << report(trial, *failure);
  }
}

}  // namespace
}  // namespace sdfuse::core::fuzz
