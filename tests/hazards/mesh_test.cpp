// Gathers through neighbour tables, the bounds of blocks, and the layout of transients.
#include "graph/print.h"
#include "tests/hazards/hazard.h"

namespace sdfuse::core {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// Random integers are small, so they are subscripts wherever N allows a run.
Hazard mesh(const std::string& text) {
  return Hazard("symbol K, N; assume N >= 11; in a: f64[K + 1, N]; in next: i32[N]; inout r: f64[K + 1, N]\n" + text);
}

TEST(Gathers, RecomputeACheapProducer) {
  const Hazard hazard = mesh(R"(tmp t: f64[K, N]
    map k in 0:K, i in 0:N { t[k, i] = 0.5 * a[k, i] }
    map k in 0:K, i in 0:N { r[k, i] = t[k, next[i]] - t[k, i] })");
  EXPECT_THAT(arrays_over("N", hazard.after()), IsEmpty());
}

TEST(Gathers, KeepAProducerWhoseInputTheyOverwrite) {
  const Hazard hazard = mesh(R"(tmp t: f64[K, N]
    map k in 0:K, i in 0:N { t[k, i] = 0.5 * r[k, i] }
    map k in 0:K, i in 0:N { r[k, i] = t[k, next[i]] })");
  EXPECT_THAT(arrays_over("N", hazard.after()), ElementsAre("t"));
}

TEST(Gathers, LoadNoSubscriptThatTheReaderWouldSkip) {
  const Hazard hazard = mesh(R"(tmp t: f64[K, N]
    map k in 0:K, i in 0:N { t[k, i] = 0.5 * a[k, i] }
    map k in 0:K, i in 0:N { r[k, i] = t[k, next[i] - 1] if next[i] > 0 else 0.0 })");
  hazard.expect_same_when_compiled({{{"K", 3}, {"N", 301}}});
}

TEST(Gathers, FuseOnTheLevelThroughTheBoundsOfBlocks) {
  const Hazard hazard(R"(symbol B, K, N; assume B >= 1, N >= 11; in first: i32; in a: f64[B, K, N]; in next: i32[B, N]
    inout r: f64[B, K, N]; tmp t: f64[B, K, N]
    map b in 0:B { tmp lo: i64; if b == 0 { lo = first } else { lo = 0 }
      map k in 0:K, i in lo:N { t[b, k, i] = exp(sin(a[b, k, i])) } }
    map b in 0:B { tmp hi: i64; hi = N; if b == B - 1 { hi = first }
      map k in 0:K, i in 0:hi { r[b, k, i] = t[next[b, i] % B, k, N - 1] - t[b, k, N - 1 - next[b, i] % 2] } })");
  EXPECT_THAT(arrays_over("K", hazard.after()), IsEmpty());
}

std::string shape_with_strides(const std::string& of_input, const std::string& of_output,
                               std::set<Rule> disabled = {}) {
  const Program before = parse("symbol K, N; in a: f64[N, K] " + of_input + "; out r: f64[N, K] " + of_output + R"(
    tmp t: f64[N, K]
    map i in 0:N, k in 0:K { t[i, k] = exp(a[i, k]) }
    map i in 0:N, k in 0:K { r[i, k] = t[N - 1 - i, k] + t[i, K - 1 - k] })");
  disabled.insert({Rule::Recompute, Rule::Tile});
  const Program after = optimize(before, {.disabled = disabled, .verify_each = true}).program;
  EXPECT_THAT(after, ComputesSameAs(before, {{"K", 3}, {"N", 5}}));
  const ContainerPtr array = find_transient(after, "t");
  return to_string(array->shape.at(0)) + to_string(array->shape.at(1));
}

TEST(Layouts, FollowTheArgumentsBesideATransient) {
  const std::string by_columns = "strides(1, N)";
  EXPECT_EQ(shape_with_strides(by_columns, by_columns), "KN");
  EXPECT_EQ(shape_with_strides(by_columns, by_columns, {Rule::Layout}), "NK");
  EXPECT_EQ(shape_with_strides("", ""), "NK");
  EXPECT_EQ(shape_with_strides(by_columns, ""), "NK");
}

}  // namespace
}  // namespace sdfuse::core
