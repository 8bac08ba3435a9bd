#include <set>

#include "graph/traverse.h"
#include "io/load.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

Program saved(const std::string& name) { return load_program("tests/dace/graphs/" + name + ".sdfgz"); }

class SavedGraphs : public testing::TestWithParam<std::string> {
 protected:
  static Program load(const std::string& name) { return saved(name + "." + GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(Dace, SavedGraphs, testing::Values("dace1", "dace2"));

TEST_P(SavedGraphs, ColumnsWithABreak) {
  const Program program = load("rising_parcel");
  EXPECT_EQ(count_loops(program), 4);
  EXPECT_THAT(program.body.locals, testing::IsEmpty());
  EXPECT_THAT(program, ComputesSameAs(parse(R"(
    symbol K, N; in theta: f64[K, N]; in entrain: f64; out heating: f64[K, N]; out top: i32[N]
    map i in 0:N {
      tmp buoyancy: f64[K]; tmp parcel, energy: f64
      for k in 0:K { buoyancy[k] = 0.0 }
      parcel = theta[K - 1, i] + 1.0; energy = 0.0; top[i] = i32(K - 1)
      for k in K - 2:-1:-1 {
        parcel = parcel + entrain * (theta[k, i] - parcel)
        if parcel <= theta[k, i] { break }
        buoyancy[k] = parcel - theta[k, i]; energy = energy + buoyancy[k]; top[i] = i32(k)
      }
      for k in 0:K { heating[k, i] = buoyancy[k] / (1.0 + energy) if buoyancy[k] > 0.0 else -0.01 * energy }
    })"),
                                      {{"K", 6}, {"N", 20}}));
}

TEST_P(SavedGraphs, ReshapedViews) {
  EXPECT_THAT(load("reshape_views"), ComputesSameAs(parse(R"(
    symbol M, N; inout stream: f64[2 * M * N]; in window: f64[N]; out power: f64[M * N]
    map l in 0:M * N {
      stream[2 * l + 1] = -stream[2 * l + 1]
      power[l] = (stream[2 * l] ** 2 + stream[2 * l + 1] ** 2) * window[l % N] + 1.0
    })"),
                                                    {{"M", 3}, {"N", 5}}));
}

TEST_P(SavedGraphs, MatrixProductsAndAResult) {
  const Program program = load("two_layer_mlp");
  EXPECT_EQ(program.arguments.back()->name, "__return");
  EXPECT_EQ(program.arguments.back()->role, Role::Out);
  EXPECT_EQ(
      std::ranges::count_if(program.body.nodes, [](const NodePtr& node) { return node->as<MatMul>() != nullptr; }), 2);
}

TEST_P(SavedGraphs, EveryNodeHasItsOwnIdAndAPlaceInTheSource) {
  for (const char* name : {"rising_parcel", "reshape_views", "two_layer_mlp", "csr_spmv"}) {
    std::set<int> ids;
    for_each_node(load(name).body, [&](const Node& node) {
      EXPECT_TRUE(ids.insert(node.origin.id).second) << name;
      EXPECT_THAT(to_string(node.origin.location), testing::MatchesRegex("programs/[a-z]+.py:[0-9]+"))
          << name << " node " << node.origin.id;
    });
  }
}

TEST(SavedGraph, SparseRowsWithLoadedBoundsSimplifiedOrNot) {
  const Program expected = parse(R"(
    symbol M, N, NNZ; in row_start: i32[M + 1]; in column: i32[NNZ]; in entry: f64[NNZ]; in x: f64[N]; in b: f64[M]
    out residual: f64[M]
    map row in 0:M {
      tmp sum: f64; sum = 0.0
      for at in i64(row_start[row]):i64(row_start[row + 1]) { sum = sum + entry[at] * x[column[at]] }
      residual[row] = b[row] - sum
    })");
  Arguments inputs = random_inputs(expected, {{"M", 3}, {"N", 4}, {"NNZ", 5}});
  inputs.arrays["row_start"] = Array::of(Type::I32, {4}, {0, 3, 3, 5});
  inputs.arrays["column"] = Array::of(Type::I32, {5}, {3, 0, 1, 2, 3});
  for (const std::string form : {"dace1", "dace2", "raw"})
    EXPECT_THAT(saved("csr_spmv." + form), ComputesSameOn(expected, inputs));
}

}  // namespace
}  // namespace sdfuse::core
