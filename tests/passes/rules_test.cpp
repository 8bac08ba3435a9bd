// Each rule on the least program that needs it, and each kind of refusal.

#include "passes/schedule/schedule.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

using testing::HasSubstr;

constexpr std::string_view kDeclarations = R"(symbol M, N; assume M >= 1, N >= 2
  in a: f64[N]; in p: i32[N]; in m: f64[M, N]; inout b, c: f64[N]; inout r: f64[M]; inout q: f64[M, N]
  inout flat: f64[M * N]; inout x: f64[N] may_alias; in y: f64[N] may_alias
)";

Program program_of(std::string_view body) { return parse(std::string(kDeclarations) + std::string(body)); }

Optimized optimized(const Program& before, Options options = {}) {
  options.verify_each = true;
  Optimized after = optimize(before, options);
  EXPECT_THAT(after.program, ComputesSameAs(before, {{"M", 9}, {"N", 21}}));
  return after;
}

bool applies(const Optimized& result, Rule rule) {
  return std::ranges::any_of(result.remarks,
                             [&](const Remark& remark) { return remark.rule == rule && !remark.refusal; });
}

struct Example {
  Rule rule;
  std::string_view before;
  std::string_view after;  // Empty if it is too long to be worth spelling out.
};

constexpr auto kExamples = std::to_array<Example>({
    {Rule::Simplify, "tmp s: f64; s = 2.0; if N > 0 { b[0] = s }", "b[0] = 2.0"},
    {Rule::DeadCode, "map i in 0:N { b[i] = 0.0 }; map i in 0:N { b[N - 1 - i] = a[i] }",
     "map i in 0:N { b[N - i - 1] = a[i] }"},
    {Rule::Unroll, "map i in 0:N { tmp t: f64[2]; for s in 0:2 { t[s] = a[i] + s }; b[i] = t[0] * t[1] }", ""},
    {Rule::Privatize, "tmp s: f64; for i in 0:N { s = a[i] * a[i]; b[i] = s * s }",
     "map i in 0:N { tmp s: f64; s = a[i] * a[i]; b[i] = s * s }"},
    {Rule::Parallelize, "for i in 0:N { b[i] = a[i] }", "map i in 0:N { b[i] = a[i] }"},
    {Rule::Delinearize, "map l in 0:M * N { flat[l] = m[l // N, l % N] }",
     "map l in 0:M, l_2 in 0:N { flat[N * l + l_2] = m[l, l_2] }"},
    {Rule::Lift, "for k in 1:M { map i in 0:N { q[k, i] = q[k - 1, i] * m[k, i] } }", ""},
    {Rule::FuseDomain, "map i in 0:N { b[i] = a[i] + 1.0 }; map j in 0:N { c[j] = a[j] * 2.0 }",
     "map i in 0:N { b[i] = a[i] + 1.0; c[i] = a[i] * 2.0 }"},
    {Rule::FuseInit, "map k in 0:M { r[k] = 0.0 }; map k in 0:M, i in 0:N { r[k] += m[k, i] }",
     "map k in 0:M { r[k] = 0.0; map i in 0:N { r[k] += m[k, i] } }"},
    {Rule::Recompute, "tmp t: f64[N]; map i in 0:N { t[i] = a[i] + 1.0 }; map i in 1:N { b[i] = t[i] - t[i - 1] }", ""},
    {Rule::Tile, R"(tmp t: f64[M, N]; map k in 0:M, i in 0:N { t[k, i] = exp(sin(m[k, i])) }
       map k in 1:M, i in 1:N { q[k, i] = t[k, i] + t[k - 1, i] + t[k, i - 1] })",
     ""},
    {Rule::Pack, "map i in 0:N { b[i] = 1.0 }; map k in 0:M { r[k] = 2.0 }",
     "pack { map i in 0:N { b[i] = 1.0 }; map k in 0:M { r[k] = 2.0 } }"},
    {Rule::Shrink, "tmp t: f64[N]; map i in 0:N { t[i] = a[i] * a[i]; b[i] = t[i] + t[i] }",
     "map i in 0:N { tmp t: f64; t = a[i] * a[i]; b[i] = t + t }"},
    {Rule::Carry, "for i in 1:N { b[i] = b[i - 1] * a[i] }", ""},
});

class EachRule : public testing::TestWithParam<Example> {};
INSTANTIATE_TEST_SUITE_P(, EachRule, testing::ValuesIn(kExamples), [](const auto& info) {
  std::string name(name_of(info.param.rule));
  std::erase(name, '-');
  return name;
});

TEST_P(EachRule, AppliesAndKeepsTheResult) {
  const Optimized result = optimized(program_of(GetParam().before));
  EXPECT_TRUE(applies(result, GetParam().rule)) << to_text(result.program);
  if (!GetParam().after.empty()) {
    EXPECT_THAT(result.program, HasBody(GetParam().after));
  }
  EXPECT_EQ(to_text(optimize(result.program, {}).program), to_text(result.program));
}

TEST_P(EachRule, CanBeDisabledByName) {
  const Rule rule = rule_named(name_of(GetParam().rule)).value();
  EXPECT_FALSE(applies(optimized(program_of(GetParam().before), {.disabled = {rule}}), rule));
}

TEST_P(EachRule, StopsAtEveryLimitWithARightProgram) {
  const Program before = program_of(GetParam().before);
  const auto count = [](const Optimized& result) {
    return std::ranges::count_if(result.remarks, [](const Remark& remark) { return !remark.refusal; });
  };
  for (int limit = 0; limit <= count(optimize(before, {})); ++limit) {
    EXPECT_EQ(count(optimized(before, {.rewrite_limit = limit})), limit);
  }
}

TEST(Veto, KeepsLoopsApartAndSaysWhy) {
  for (const Example& example : kExamples) {
    if (example.rule < Rule::Lift || example.rule > Rule::Pack) continue;
    const auto veto = [&](const Remark& proposal) {
      return proposal.rule == example.rule ? std::optional<std::string>("not today") : std::nullopt;
    };
    const Optimized result = optimized(program_of(example.before), {.veto = veto});
    EXPECT_FALSE(applies(result, example.rule)) << name_of(example.rule);
    EXPECT_TRUE(std::ranges::any_of(result.remarks, [](const Remark& remark) {
      return remark.refusal && remark.refusal->reason == Reason::Vetoed && remark.message.starts_with("not today");
    })) << name_of(example.rule);
  }
}

TEST(Fixpoint, ReachingItsCapIsReportedAndLeavesARightProgram) {
  const Program before = program_of(R"(tmp t: f64[N]; map i in 0:N { t[i] = a[i] }
    for k in 1:M { map i in 0:N { q[k, i] = q[k - 1, i] * t[i] } })");
  const auto gave_up = testing::Contains(testing::Field(&Remark::message, HasSubstr("without reaching a fixpoint")));
  EXPECT_THAT(optimized(before, {.most_rounds = 1}).remarks, gave_up);
  EXPECT_THAT(optimized(before).remarks, testing::Not(gave_up));
}

TEST(Cuts, OneBufferCrossesAnUpdateInPlace) {
  const Program after = optimized(program_of(R"(tmp s, t: f64[N]
    map i in 1:N - 1 { s[i] = b[i - 1] + b[i + 1] }
    map i in 1:N - 1 { t[i] = b[i - 1] * b[i + 1] }
    map i in 1:N - 1 { b[i] = s[i] - t[i] })"))
                            .program;
  EXPECT_EQ(count_nests(after), 2);
  EXPECT_EQ(after.body.locals.size(), 1);
}

TEST(Cuts, AStoredArgumentIsReadAgainRatherThanCopied) {
  const Program after = optimized(program_of(R"(tmp t: f64[N]
    map i in 1:N - 1 { c[i] = b[i - 1] + b[i + 1] }
    map i in 1:N - 1 { t[i] = 0.5 * c[i] }
    map i in 1:N - 1 { b[i] = c[i - 1] + t[i] })"))
                            .program;
  EXPECT_EQ(count_nests(after), 2);
  EXPECT_TRUE(after.body.locals.empty());
}

TEST(Recompute, KeepsWhatALaterProducerReadsOfAnEarlierOne) {
  optimized(program_of(R"(tmp t: f64[N]
    map i in 0:N { t[i] = 1.0 }
    map i in 0:N { if i < N - 2 { t[i] = 2.0 }; b[i] = t[i] }
    map i in 1:N { c[i] = t[i] + t[i - 1] })"),
            {.disabled = {Rule::FuseDomain}});
}

TEST(Reductions, NoScopeComesBetweenATreeAndItsMap) {
  optimized(program_of(R"(map i in 0:N {
      tmp t: f64[N]
      for j in 0:N { t[j] = a[i] * a[j] }
      r[0] += t[1] - t[0]
    })"),
            {.fp = FpMode::Exact});
}

TEST(Carries, AreFilledOutsideTheirLoop) {
  const Optimized result = optimized(program_of("for i in 1:N { b[i] = b[i - 1] * a[i] }"), {.device = Device::Cuda});
  EXPECT_EQ(std::ranges::count(result.remarks, Rule::Carry, &Remark::rule), 1);
}

TEST(Reductions, AGuardStaysOutsideATree) {
  const Program before = program_of(R"(tmp t: f64[N]
    map i in 0:N { t[i] = a[i] * a[i]; b[i] = t[i] }
    if M > 3 { map i in 0:N { r[0] += t[i] } })");
  optimized(before, {.fp = FpMode::Exact});
}

TEST(Reductions, ProductsThatShareAMatrixReadItOnce) {
  const Program before = program_of(R"(
    map k in 0:M, i in 0:N { r[k] += m[k, i] * a[i] }
    map i in 0:N, k in 0:M { b[i] += m[k, i] * q[k, 0] })");
  Arguments arguments = random_inputs(before, {{"M", 9}, {"N", 21}});
  const Program after = optimized(before).program;
  EXPECT_EQ(count_loops(after), 2);
  EXPECT_LE(interpret(after, arguments).loads.at("m"), 2 * 9 * 21);
}

TEST(Reductions, ASoftmaxIsOneLoopOverRows) {
  const Program after = optimized(program_of(R"(tmp top, sum: f64[M]; tmp e: f64[M, N]
    map k in 0:M { top[k] = -inf }
    map k in 0:M, i in 0:N { top[k] max= m[k, i] }
    map k in 0:M, i in 0:N { e[k, i] = exp(m[k, i] - top[k]) }
    map k in 0:M { sum[k] = 0.0 }
    map k in 0:M, i in 0:N { sum[k] += e[k, i] }
    map k in 0:M, i in 0:N { q[k, i] = e[k, i] / sum[k] })"))
                            .program;
  EXPECT_EQ(count_nests(after), 1);
  EXPECT_TRUE(after.body.locals.empty());
}

TEST(Reductions, AnOrderedSumBecomesParallelOnlyUnderFast) {
  const Program before = program_of("for i in 0:N { r[0] = r[0] + a[i] }");
  EXPECT_FALSE(applies(optimized(before), Rule::Parallelize));
  EXPECT_TRUE(applies(optimized(before, {.fp = FpMode::Fast}), Rule::Parallelize));
}

struct Obstacle {
  Reason reason;
  std::string_view body;
  std::string_view said;  // A part of the remark.
};

constexpr auto kObstacles = std::to_array<Obstacle>({
    {Reason::Dependence, "map i in 0:N { b[i] = a[i] }\nmap i in 1:N { c[i] = b[i] + b[i - 1] }",
     "write b[i] at test.sfg:4:16; read b[i - 1] at test.sfg:5:16; for example (i = 0) and (i = 1)"},
    {Reason::PathThroughThird,
     "map i in 0:N { b[i] = a[i] }; r[0] = b[0] + b[N - 1]; map i in 0:N { c[i] = b[i] * r[0] }", ""},
    {Reason::DataDependent, "map i in 0:N { b[i] = a[i] }; map i in 0:N { c[i] = b[p[i]] }", "read b[i64(p[i])]"},
    {Reason::MayAlias, "for i in 0:N { x[i] = y[i] }", "try dropping may_alias"},
    {Reason::SideEffects, "for i in 0:N { if a[i] > 2.0 { call log(i) } }", "stays ordered"},
    {Reason::EarlyExit, "for i in 0:N { if a[i] > 0.5 { break }; b[i] = 1.0 }", "stays ordered"},
    {Reason::DomainsDiffer, "map i in 0:N { b[i] = a[i] }; map k in 0:M { r[k] = b[0] }", "cannot fuse"},
    {Reason::InputOverwritten, "tmp t: f64[N]; map i in 0:N { t[i] = b[i] }; map i in 0:N { b[i] = t[N - 1 - i] }",
     "cannot compute t where it is read"},
    {Reason::NotInvertible,
     "tmp t: f64[N]; map i in 0:N { t[i] = 0.0 }; map k in 0:M, i in 0:N { t[i] += m[k, i] }; map i in 1:N { b[i] = "
     "t[i] + t[i - 1] }",
     "cannot compute t where it is read"},
    {Reason::ReductionOrder, "for i in 0:N { r[0] = r[0] + a[i] }", "try --fp fast"},
    {Reason::LosesParallelism, "map i in 0:N { b[i] = a[i] }; for i in 1:N { c[i] = c[i - 1] * b[i] }", "cannot fuse"},
    {Reason::Unprofitable,
     "tmp t: f64[N]; map i in 0:N { t[i] = exp(sin(a[i])) }; for k in 1:M { map i in 1:N { q[k, i] = q[k - 1, i - 1] * "
     "t[i] } }",
     "cannot compute t where it is read"},
    {Reason::StillLive, "tmp t: f64[N]; map i in 0:N { t[i] = b[i] }; map i in 0:N { b[i] = t[N - 1 - i] }",
     "t stays an array"},
});

TEST(Refusals, NameTheirReason) {
  for (const auto& [reason, body, said] : kObstacles) {
    const Program before = program_of(body);
    const Optimized result = optimize(before, {});
    InterpreterOptions with_log{.functions = {{"log", [](std::vector<Array>&) {}}}};
    EXPECT_THAT(result.program, ComputesSameOn(before, random_inputs(before, {{"M", 9}, {"N", 21}}), with_log));
    std::string matching;
    std::string all;
    for (const Remark& remark : result.remarks) {
      (remark.refusal && remark.refusal->reason == reason ? matching : all) += to_string(remark) + "\n";
    }
    EXPECT_FALSE(matching.empty()) << name_of(reason) << " is not among\n" << all;
    EXPECT_THAT(matching, HasSubstr(std::string(said))) << name_of(reason);
  }
}

TEST(Refusals, KeepTheSubscriptOfATreeOutOfItsMaps) {
  const Program before = program_of(R"(tmp t: i64[N]; map i in 0:N { t[i] = i64(a[i] > 0.0) }
    map k in 0:M { b[t[1]] += r[k] })");
  EXPECT_FALSE(applies(optimized(before, {.fp = FpMode::Exact}), Rule::Recompute));
}

TEST(Profit, ACpuKeepsLongRowsApartFromLongColumns) {
  const Program before = program_of(R"(assume M <= N
    for i in 0:M { for j in 0:M { r[i] = r[i] + m[i, j] } }; for j in 0:M { for i in 0:M { b[j] = b[j] + m[i, j] } })");
  EXPECT_FALSE(applies(optimized(before, {.hints = {{"M", 9000}, {"N", 9000}}}), Rule::FuseDomain));
  EXPECT_TRUE(applies(optimized(before, {.hints = {{"M", 90}, {"N", 90}}}), Rule::FuseDomain));
}

TEST(Refusals, KeepALoopFromWaitingOutASymbolsWholeRange) {
  const Program before = parse(R"(symbol N, K; assume K <= 2147483647; inout a, b: f64[K, N]
    map i in 0:N {
      for k in 1:K { a[k, i] = a[k - 1, i] * 0.5 }
      for k in 2:K { b[k, i] = b[k - 1, i] + a[k, i] + a[K - 1, i] }
    })");
  const Program after = optimize(before, {}).program;
  ASSERT_EQ(count_loops(after), 3);
  EXPECT_THAT(after, ComputesSameAs(before));
}

TEST(Refusals, NameTheSwitchThatKeepsAScalarShared) {
  const Program before = parse(R"(symbol N; in mode: i32; in a: f64[N]; out b: f64[N]; tmp s: f64; s = 0.0
    for i in 0:N { if mode == 1 { s = a[i] } else if mode == 2 { s = -a[i] }; b[i] = s })");
  EXPECT_THAT(to_string(optimize(before, {.disabled = {Rule::Specialize}}).remarks.back()),
              HasSubstr("try -D mode=VALUE"));
  EXPECT_THAT(optimize(before, {.defines = {{"mode", Value::integer(1)}}}).program,
              HasBody("map i in 0:N { b[i] = a[i] }"));
}

}  // namespace
}  // namespace sdfuse::core
