// What makes a column loop parallel, each beside the nearest program for which the proof must fail.
#include "graph/kinds.h"
#include "graph/traverse.h"
#include "tests/hazards/hazard.h"

namespace sdfuse::core {
namespace {

using testing::AllOf;
using testing::HasSubstr;

// Everything has a value from before the loop, so that a wrong proof gives a wrong result.
Hazard each_column(const std::string& body, const std::string& after = "") {
  return Hazard(R"(symbol K, N; in a, c: f64[K, N]; in mode: i32; inout r: f64[K, N]; inout flag: i32
    inout seen: bool[K]; tmp t, mask: f64[K]; tmp s: f64; tmp n: i64
    for k in 0:K { t[k] = 1.0; mask[k] = 1.0 }; s = 2.0; n = 0
    for i in 0:N { )" +
                body + " }\n" + after);
}

const std::string kUseAllLevels = "for k in 0:K { r[k, i] = r[k, i] + t[K - 1 - k] }";

int ordered_column_loops(const Program& program) {
  int count = 0;
  for_each_node(program.body, [&](const Node& node) {
    count += node.as<Loop>() != nullptr && !is_map(node) && mentions(node.as<Loop>()->end, "N") ? 1 : 0;
  });
  return count;
}

bool is_parallel(const Hazard& hazard) { return ordered_column_loops(hazard.after()) == 0; }
bool has_versions(const Hazard& hazard) {
  const auto is_column_map = [](const Node& node) { return is_map(node) && mentions(node.as<Loop>()->end, "N"); };
  return std::ranges::count(hazard.remarks(), Rule::Specialize, &Remark::rule) > 0 &&
         any_node(hazard.after().body, is_column_map);
}

std::string first_ordered(const std::vector<Remark>& remarks) {
  const auto found = std::ranges::find_if(
      remarks, [](const Remark& remark) { return remark.rule == Rule::Parallelize && remark.refusal; });
  return found == remarks.end() ? "" : to_string(*found);
}

TEST(SurelyWritten, InBothArmsOfABranch) {
  const std::string then = "for k in 0:K { if c[k, i] > 0.0 { t[k] = a[k, i] } else ";
  EXPECT_TRUE(is_parallel(each_column(then + "{ t[k] = r[k, i] } }; " + kUseAllLevels)));
  EXPECT_FALSE(is_parallel(each_column(then + "{ t[0] = r[k, i] } }; " + kUseAllLevels)));
  EXPECT_FALSE(is_parallel(each_column(then + "if a[k, i] > 0.0 { t[k] = 0.0 } }; " + kUseAllLevels)));
}

TEST(SurelyWritten, UnderTheMaskOfTheRead) {
  const std::string fill = "for k in 0:K { mask[k] = c[k, i]; if mask[k] > 0.0 { t[k] = a[k, i] } }; ";
  const auto use_where = [](const std::string& test) {
    return "for k in K - 1:-1:-1 { if " + test + " { r[k, i] = t[k] } }";
  };
  EXPECT_TRUE(is_parallel(each_column(fill + use_where("mask[k] > 0.0"))));
  EXPECT_TRUE(is_parallel(each_column(fill + use_where("mask[k] > 0.5"))));
  EXPECT_FALSE(is_parallel(each_column(fill + use_where("mask[k] > -0.5"))));
  EXPECT_FALSE(is_parallel(each_column(fill + "if K > 0 { mask[0] = 1.0 }; " + use_where("mask[k] > 0.0"))));
}

TEST(SurelyWritten, UpToACountThatHasNotChanged) {
  const std::string fill = "n = 0; for k in 0:K { if c[k, i] > 0.0 { n = n + 1 } }; for k in 0:n { t[k] = a[k, i] }; ";
  const std::string use = "for k in 0:n { r[k, i] = t[n - 1 - k] }";
  EXPECT_TRUE(is_parallel(each_column(fill + use)));
  EXPECT_FALSE(is_parallel(each_column(fill + "n = min(n + 1, K); " + use)));
}

TEST(SurelyWritten, ByALoopThatCannotBeEmpty) {
  const std::string use = "; for k in 0:K { r[k, i] = s }";
  EXPECT_TRUE(is_parallel(each_column("for k in 0:K { s = a[k, i] }" + use)));
  EXPECT_FALSE(is_parallel(each_column("for k in 0:K { if c[k, i] > 0.0 { break }; s = a[k, i] }" + use)));
}

TEST(SurelyWritten, WhereASwitchOfTheReadWasSet) {
  const std::string fill = "if K > 0 { n = 0; if c[0, i] > 0.0 { n = 1; for k in 0:K { t[k] = a[k, i] } }; ";
  EXPECT_TRUE(is_parallel(each_column(fill + "if n == 1 { " + kUseAllLevels + " } }")));
  EXPECT_FALSE(is_parallel(each_column(fill + "if a[0, i] > 0.0 { n = 1 }; if n == 1 { " + kUseAllLevels + " } }")));
}

TEST(Scratch, IsPrivateUnlessItsLastValuesAreRead) {
  const std::string body = "for k in 0:K { t[k] = a[k, i] * r[k, i] }; " + kUseAllLevels;
  EXPECT_TRUE(is_parallel(each_column(body, "if K > 0 { t[0] = s; flag = i32(t[0]) }")));
  EXPECT_FALSE(is_parallel(each_column(body, "if K > 0 { flag = i32(9.0 * t[0]) }")));
}

TEST(Flags, StoresOfOneConstantCommute) {
  for (const std::string store : {"flag = 7", "flag = 0", "seen[k] = True"}) {
    const Hazard hazard = each_column("for k in 0:K { if a[k, i] > 0.9 { " + store + " }; r[k, i] = c[k, i] }");
    EXPECT_TRUE(is_parallel(hazard)) << store;
    if (store == "flag = 7") hazard.expect_same_when_compiled({{{"K", 0}, {"N", 3}}, {{"K", 7}, {"N", 301}}});
  }
}

TEST(Flags, TwoValuesOrAReadKeepTheOrder) {
  const std::string set = "for k in 0:K { if a[k, i] > 0.5 { flag = 1 }; ";
  EXPECT_FALSE(is_parallel(each_column(set + "if c[k, i] > 0.5 { flag = 2 } }")));
  EXPECT_FALSE(is_parallel(each_column(set + "r[k, i] = f64(flag) }")));
}

TEST(Flags, AMapMaySetOneWithoutARace) {
  const Hazard hazard("symbol N; in a: f64[N]; inout flag: i32; map i in 0:N { if a[i] > 0.0 { flag = 3 } }");
  hazard.expect_same_when_compiled({{{"N", 0}}, {{"N", 3001}}});
}

TEST(Flags, SoMayAMemberOfAPack) {
  for (const std::string loop : {"map i in 0:N", "for i in 0:N independent"}) {
    const Hazard hazard("symbol N; in a: f64[N]; inout b: f64[N]; inout flag: i32; pack { " + loop +
                        " { if a[i] > 0.0 { flag = 3 } }; map i in 0:N { b[i] = a[i] } }");
    hazard.expect_same_when_compiled({{{"N", 301}}});
  }
}

TEST(Scratch, MayBelongToTwoAssertedLoops) {
  const Program before = parse(R"(symbol K, N; in a: f64[K, N]; out r: f64[K, N]; tmp s: f64
    for k in 0:K independent { for i in 0:N independent { s = a[k, i]; r[k, i] = s * s } })");
  EXPECT_THAT(optimize(before, {}).program, ComputesSameAs(before));
}

TEST(Versions, ASwitchIsTestedAtRunTime) {
  const Hazard hazard = each_column("if mode == 1 { for k in 0:K { t[k] = a[k, i] * r[k, i] } }; " + kUseAllLevels);
  EXPECT_TRUE(has_versions(hazard));
  EXPECT_THAT(first_ordered(hazard.without({Rule::Specialize}).remarks), HasSubstr("-D mode=VALUE"));
}

TEST(Versions, SoIsARangeThatMayBeEmpty) {
  const Hazard hazard(R"(symbol K, N; in a: f64[K, N]; inout top: f64[N]; tmp s: f64; s = 2.0
    for i in 0:N { for k in 1:K { s = a[k, i] }; top[i] = top[i] * s })");
  EXPECT_TRUE(has_versions(hazard));
  EXPECT_THAT(first_ordered(hazard.without({Rule::Specialize}).remarks), HasSubstr("--assume 'K"));
}

TEST(Versions, AreNotMadeOfAShortLoop) {
  const Hazard hazard(R"(in mode: i32; inout x, y: f64[4]
    for k in 1:-1:-1 { if mode > 0 { x[k] = x[1] } }; map k in 0:4 { y[k] += x[k] })");
  EXPECT_EQ(std::ranges::count(hazard.remarks(), Rule::Specialize, &Remark::rule), 0);
}

TEST(Versions, AreNotMadeForAStepThatMayWrap) {
  const Program program =
      parse("symbol N; in s: i64; inout x: f64[4 * N]; for i in 0:N { x[2 * N + (s + 1) // 2 * i] = f64(i) }");
  EXPECT_EQ(std::ranges::count(optimize(program, {.most_rounds = 9}).remarks, Rule::Specialize, &Remark::rule), 0);
}

TEST(Versions, SoIsAStep) {
  const Hazard hazard("symbol N; in step: i64; inout x: f64[2 * N + 1]; for i in 0:N { x[N + step * i] *= 0.5 }",
                      [](Arguments& inputs) { inputs.arrays.at("step").set(0, Value::integer(-1)); });
  EXPECT_TRUE(has_versions(hazard));
  EXPECT_EQ(count_nests(hazard.after()), 3);
}

TEST(OrderedColumns, NameEveryContainerInTheWayAndTheAssertion) {
  const Hazard hazard =
      each_column("for k in 0:K { if c[k, i] > 0.0 { t[k] = a[k, i]; s = c[k, i] }; r[k, i] = t[k] * s }");
  EXPECT_THAT(first_ordered(hazard.remarks()),
              AllOf(HasSubstr("the loop over i at test.sfg:4:5 stays ordered, because of t, s"),
                    HasSubstr("read t[k] (may see an old value)"), HasSubstr("--independent i@4")));
}

}  // namespace
}  // namespace sdfuse::core
