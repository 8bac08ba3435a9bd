#include "analysis/updates.h"

#include "analysis/races.h"
#include "graph/names.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

Program updating(const std::string& body) {
  return with_unique_names(parse("symbol M, N; in p: i32[N]; inout b, c: f64[N]; inout q: f64[M, N]\n" + body));
}

std::vector<Collision> collisions_of(const std::string& statements) {
  const Program program = updating("map k in 0:M, i in 0:N { " + statements + " }");
  Solver solver(program);
  return collisions_in(program.body.nodes.front(), 2, solver, {});
}

TEST(Collisions, AreAbsentWhereEachIterationHasItsOwnElement) {
  EXPECT_TRUE(collisions_of("q[M - 1 - k, i] += 1.0").empty());
}

TEST(Collisions, NameTheMapsAlongWhichUpdatesMeet) {
  const Collision columns = collisions_of("b[i] += q[k, i]").at(0);
  EXPECT_THAT(columns.across, testing::ElementsAre(true, false));
  EXPECT_TRUE(columns.is_fixed());
  EXPECT_FALSE(columns.is_total());
  EXPECT_TRUE(collisions_of("b[0] += q[k, i]").at(0).is_total());
}

TEST(Collisions, AScatterMeetsAnywhere) {
  const Collision scatter = collisions_of("b[p[i]] += q[k, i]").at(0);
  EXPECT_THAT(scatter.across, testing::ElementsAre(true, true));
  EXPECT_FALSE(scatter.is_fixed());
}

bool needs_barrier(const std::string& second) {
  const Program program =
      updating("map i in 0:N block(x, 128) { b[i] = 1.0 }; map i in 0:N block(x, 128) { " + second + " }");
  Solver solver(program);
  TeamRaces races(program.body, solver);
  return races.race(races.all(*program.body.nodes[0]), races.all(*program.body.nodes[1]));
}

TEST(TeamRaces, ExistOnlyBetweenDifferentThreads) {
  EXPECT_FALSE(needs_barrier("c[i] = b[i]"));
  EXPECT_FALSE(needs_barrier("c[N - 1 - i] = 2.0"));
  EXPECT_TRUE(needs_barrier("c[i] = b[N - 1 - i]"));
  EXPECT_TRUE(needs_barrier("c[i] = b[p[i]]"));
}

}  // namespace
}  // namespace sdfuse::core
