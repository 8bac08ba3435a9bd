#include "analysis/estimate/estimate.h"

#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

double statements_run(const std::string& body, const Sizes& hints = {}) {
  const Program program = parse("symbol N, first; in p: i32[N + 1]; inout b: f64[N]\n" + body);
  return Estimate(program, hints).total(program.body, [](const Node& node) {
    return node.as<Tasklet>() != nullptr ? 1 : 0;
  });
}

TEST(Estimate, TakesHintsAndOtherwiseTheDefaultSize) {
  EXPECT_EQ(statements_run("for i in 0:N:2 { b[i] = 1.0 }", {{"N", 10}}), 5);
  EXPECT_EQ(statements_run("for i in 0:N { b[i] = 1.0 }"), Estimate::kDefaultSize);
}

TEST(Estimate, ARangeBetweenTwoUnknownSymbolsIsNotEmpty) {
  EXPECT_GE(statements_run("for i in first:N { b[i] = 1.0 }"), Estimate::kDefaultSize / 2);
}

TEST(Estimate, ATriangleIsHalfASquare) {
  EXPECT_NEAR(statements_run("for i in 0:N { for j in 0:i { b[j] = 1.0 } }", {{"N", 100}}), 4950, 100);
}

TEST(Estimate, ASparseRowIsShort) {
  EXPECT_EQ(statements_run("for i in 0:N { for j in p[i]:p[i + 1] { b[i] = 1.0 } }", {{"N", 100}}),
            100 * Estimate::kRaggedTrips);
}

}  // namespace
}  // namespace sdfuse::core
