#include "sdfuse/determinism.h"

#include <gmock/gmock.h>

#include "graph/op.h"

namespace sdfuse {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Determinism report_of(const std::string& body, FpMode mode) {
  const std::string head = "program p; symbol N; in a: f32[N]; in k: i64[N]; inout b: f32[N]; inout s: f64[1]\n";
  return determinism(Program::parse(head + body, "p.sfg"), {.fp = mode});
}

/// Such as `library exp 2`.
std::vector<std::string> rows(const std::string& body, FpMode mode = FpMode::Precise) {
  std::vector<std::string> lines;
  for (const Variation& row : report_of(body, mode).variations) {
    lines.push_back(row.kind + " " + row.operation + " " + std::to_string(row.count));
  }
  return lines;
}

TEST(Determinism, RoundedArithmeticHasNoRow) {
  EXPECT_THAT(rows(R"(map i in 0:N { b[i] += sqrt(a[i]) / fmod(a[i], 3.0) - round(a[i]) ** 3 * f32(k[i]) }
                      map i in 0:N { s[0] max= a[i] }
                      map i in 0:N { s[0] += a[i] tree(1) }
                      for i in 0:N { s[0] += a[i] })"),
              IsEmpty());
}

TEST(Determinism, AMathFunctionHasARowForEachTypeWhereverItStands) {
  const std::string body = "map i in 0:N { if exp(a[i]) > 2.0 { b[i] = exp(-a[i]) } }\ns[0] = exp(s[0])";
  EXPECT_EQ(to_text(report_of(body, FpMode::Exact)), R"(Bits that may differ between targets
  exp on f32 (2) [library]: 3 ULP between targets (CUDA errs by up to 2, glibc by 1)
    at p.sfg:2:16, p.sfg:2:37
  exp on f64 (1) [library]: 2 ULP between targets (CUDA errs by up to 1, glibc by 1)
    at p.sfg:3:1
)");
  EXPECT_EQ(report_of(body, FpMode::Precise).variations.at(0).ulps, 6) << "vector forms are less accurate";
}

TEST(Determinism, EveryOperationIsClassified) {
  for (auto number = static_cast<int>(core::Op::Sqrt); number <= static_cast<int>(core::Op::Atanh); ++number) {
    const core::OpInfo& op = core::info(static_cast<core::Op>(number));
    const std::string name(op.spelling);
    const Determinism report = report_of("s[0] = " + name + (op.arity == 1 ? "(s[0])" : "(s[0], s[0])"), FpMode::Exact);
    ASSERT_EQ(report.variations.size(), core::is_math_function(op.op) ? 1 : 0) << name;
    for (const Variation& row : report.variations) EXPECT_GE(row.ulps, 2) << name;
  }
}

TEST(Determinism, AnOpenOrderHasARowUnlessExactFixesIt) {
  const std::string body = R"(map i in 0:N { s[0] += a[i] }
                              map i in 0:N { b[k[i]] *= a[i] }
                              tmp m, r: f32[2, 2]; matmul r[0, 0] = m[0, 0] @ m[0, 0] extents(2, 2, 2))";
  EXPECT_THAT(rows(body), ElementsAre("order += 1", "order *= 1", "order matmul 1"));
  EXPECT_THAT(rows(body, FpMode::Exact), IsEmpty());
}

TEST(Determinism, OnlyUpdatesThatMeetCount) {
  EXPECT_THAT(rows("map i in 0:N { tmp t: f32; t = 0.0; for j in 0:N { t += a[j] }; b[i] += t }"), IsEmpty());
  EXPECT_THAT(rows("map i in 0:N { tmp t: f32; t = 0.0; map j in 0:N { t += a[j] }; b[i] += t }"),
              ElementsAre("order += 1"));
  EXPECT_THAT(rows("map j in 0:N, i in 0:N { s[0] += a[i] tree(1) }"), ElementsAre("order += 1"));
  EXPECT_THAT(rows("pack { s[0] += a[0] resolved; s[0] += a[1] resolved }"), ElementsAre("order += 2"));
}

TEST(Determinism, FastAddsContractionAndReassociation) {
  EXPECT_THAT(rows("for i in 0:N { b[i] = a[i] * a[i] - 1.0; s[0] = f64(b[i]) + s[0] }", FpMode::Fast),
              ElementsAre("contraction - 1", "contraction + 1", "order += 1"));
}

TEST(Determinism, ForeignCodeHasNoBound) {
  const std::string json = to_json(report_of("call halo(N, inout b)", FpMode::Exact));
  for (const char* part : {R"("operation": "halo")", R"("type": null)", R"("kind": "foreign")", R"("ulps": null)"}) {
    EXPECT_THAT(json, HasSubstr(part));
  }
}

}  // namespace
}  // namespace sdfuse
