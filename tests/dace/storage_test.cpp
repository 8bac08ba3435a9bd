#include <algorithm>
#include <array>
#include <numeric>

#include "tests/dace/sdfg_text.h"

// Where views point, and how long transients live.
namespace sdfuse::core::sdfg_text {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// What a view of `a[shown]` holds, row by row, where `a` is 4 x 3 x 4 and each of its elements is its own address.
std::vector<double> seen_through(const std::string& shown, int rows, int columns, const std::string& view_strides,
                                 const LoadOptions& options = {}) {
  const std::string shape = fmt::format("{}; {}", rows, columns);
  const std::string all = fmt::format("0..{}; 0..{}", rows - 1, columns - 1);
  State state;
  const int seen = state.access("v");
  state.edge(state.access("a"), "", seen, "views", "a[" + shown + "]");
  state.edge(seen, "", state.access("o"), "", "v[" + all + "]", other_subset(all));
  const Program program = imported(
      sdfg({array("a", "4; 3; 4"), array("o", shape), view("v", shape, view_strides)}, {state.json()}), options);
  std::vector<double> addresses(48);
  std::iota(addresses.begin(), addresses.end(), 0);
  const Arguments inputs = complete_arguments(program, {{}, {{"a", Array::of(Type::F64, {4, 3, 4}, addresses)}}});
  return interpreted(program, inputs).arrays.at("o").to_doubles();
}

TEST(DaceViews, AreAnAddressAndStridesAtAnyOffset) {
  int tried = 0;
  for (const auto& [shown, first] : std::map<std::string, int>{{"0..3; 0..2; 0..3", 0},
                                                               {"1..2; 0..2; 0..3", 12},
                                                               {"2; 0..2; 0..3", 24},
                                                               {"1..3; 1..2; 2..3", 18},
                                                               {"1; 1; 3", 19}}) {
    const int room = shown.starts_with("2;") ? 12 : shown.starts_with("1..2") ? 24 : 48 - first;
    for (const auto [rows, columns, row_stride, stride] : std::vector<std::array<int, 4>>{{2, 6, 6, 1},
                                                                                          {6, 2, 2, 1},
                                                                                          {4, 3, 3, 1},
                                                                                          {3, 4, 4, 1},
                                                                                          {4, 3, 1, 4},
                                                                                          {2, 12, 12, 1},
                                                                                          {8, 3, 3, 1},
                                                                                          {3, 2, 4, 2},
                                                                                          {5, 3, 1, 1},
                                                                                          {2, 3, 0, 1},
                                                                                          {2, 5, 12, 1},
                                                                                          {3, 4, 5, 1},
                                                                                          {2, 3, 6, -1}}) {
      std::vector<double> expected;
      for (int row = 0; row < rows; ++row) {
        for (int column = 0; column < columns; ++column) expected.push_back(first + row * row_stride + column * stride);
      }
      if (std::ranges::max(expected) >= first + room || (stride < 0 && first != 19)) continue;
      ++tried;
      EXPECT_EQ(seen_through(shown, rows, columns, fmt::format("{}; {}", row_stride, stride)), expected)
          << shown << " as " << rows << " x " << columns << " with the strides " << row_stride << ", " << stride;
    }
  }
  EXPECT_GT(tried, 50);
}

TEST(DaceViews, NumpysReshapeTakesTheElementsOfASliceWithGaps) {
  const LoadOptions python{.source_language = SourceLanguage::Python};
  EXPECT_THAT(seen_through("1; 0..2; 1..2", 2, 3, "3; 1", python), ElementsAre(13, 14, 17, 18, 21, 22));
  EXPECT_THAT(seen_through("0..3; 1; 2", 2, 2, "2; 1", python), ElementsAre(6, 18, 30, 42));
  EXPECT_THAT(seen_through("1; 0..2; 1..2", 2, 3, "3; 1"), ElementsAre(13, 14, 15, 16, 17, 18));
}

TEST(DaceViews, OneThatReachesBetweenElementsIsRefused) {
  State state;
  const int seen = state.access("v");
  state.edge(state.access("a"), "", seen, "views", "a[0..3]").edge(seen, "", state.access("o"), "", "v[0..3]");
  EXPECT_THAT(
      [&] {
        imported(sdfg({array("a", "4", strides("2")), array("o", "4"), view("v", "4", "1")}, {state.json()}), {});
      },
      FailsWith("a view that reaches between the elements"));
}

/// Copies `a` into `t` element by element in order, and then `t` into `o`.
Program through_transient(const std::string& layout) {
  return imported(sdfg(
      {array("a", "M; N"), array("o", "M; N"), array("t", "M; N", joined({kTransient, strides(layout)}))},
      {loop("i = 0", "i < M", "i += 1", {mapped("j", "0..N - 1", "y = x", {{"x", "a[i; j]"}}, {{"y", "t[i; j]"}})}),
       mapped("i; j", "0..M - 1; 0..N - 1", "y = x", {{"x", "t[i; j]"}}, {{"y", "o[i; j]"}})}));
}

TEST(DaceTransients, ElementsWithOneAddressAreOne) {
  for (const std::string row_stride : {"0", "1", "2"}) {
    const Program expected = parse(fmt::format(R"(symbol M, N; in a: f64[M, N]; out o: f64[M, N]; tmp t: f64[2 * M + N]
      for i in 0:M, j in 0:N {{ t[{0} * i + j] = a[i, j] }}
      map i in 0:M, j in 0:N {{ o[i, j] = t[{0} * i + j] }})",
                                               row_stride));
    EXPECT_THAT(through_transient(row_stride + "; 1"), ComputesSameAs(expected, {{"M", 3}, {"N", 4}}));
  }
  for (const char* distinct : {"N + 3; 1", "1; M", "8 * int_ceil(N, 8); 1"})
    EXPECT_EQ(find_transient(through_transient(distinct), "t")->rank(), 2) << distinct;
}

std::string lifetime(const std::string& name) { return kTransient + R"(, "lifetime": )" + quote(name); }

/// `s += 1; o[k] = s` for three values of k, where `s` is marked setzero.
std::vector<double> counts_with(const std::string& properties, const Texts& afterwards = {}) {
  State state;
  const int tasklet = state.tasklet("y = 1");
  const int sum = state.access("s", R"("setzero": true)");
  state.edge(tasklet, "y", sum, "", "s[0]", wcr("lambda a, b: a + b"));
  state.edge(sum, "", state.access("o"), "", "s[0]", other_subset("k"));
  Texts blocks = {loop("k = 0", "k < 3", "k += 1", {state.json()})};
  blocks.insert(blocks.end(), afterwards.begin(), afterwards.end());
  const Program program = imported(sdfg({array("o", "3"), array("s", "1", properties)}, blocks));
  return interpreted(program, random_inputs(program)).arrays.at("o").to_doubles();
}

TEST(DaceTransients, SetzeroClearsEachAllocation) {
  EXPECT_THAT(counts_with(kTransient), ElementsAre(1, 1, 1));
  EXPECT_THAT(counts_with(lifetime("State")), ElementsAre(1, 1, 1));
  EXPECT_THAT(counts_with(lifetime("SDFG")), ElementsAre(1, 2, 3));
  EXPECT_THAT(counts_with(lifetime("Global")), ElementsAre(1, 2, 3));
  EXPECT_THAT(counts_with(kTransient, {compute("y = 0", {}, {{"y", "s[0]"}})}), ElementsAre(1, 2, 3));
}

TEST(DaceTransients, OneThatOutlivesAMapIsSharedByItsIterations) {
  const auto counts = [](const std::string& properties) {
    State state;
    const int entry =
        state.node("MapEntry", R"("schedule": "Sequential", "params": ["k"], "range": )" + subset("0..2"));
    const int tasklet = state.tasklet("y = 1");
    const int sum = state.access("s", R"("setzero": true)");
    const int exit = state.node("MapExit", "");
    state.edge(entry, "", tasklet, "", "").edge(tasklet, "y", sum, "", "s[0]", wcr("lambda a, b: a + b"));
    state.edge(sum, "", exit, "IN_o", "o[k]", other_subset("0")).edge(exit, "OUT_o", state.access("o"), "", "o[0..2]");
    const Program program = imported(sdfg({array("o", "3"), array("s", "1", properties)}, {state.json()}));
    return interpreted(program, random_inputs(program)).arrays.at("o").to_doubles();
  };
  EXPECT_THAT(counts(kTransient), ElementsAre(1, 1, 1));
  EXPECT_THAT(counts(lifetime("State")), ElementsAre(1, 2, 3));
  EXPECT_THAT(counts(lifetime("SDFG")), ElementsAre(1, 2, 3));
}

const Texts kWithState = {array("a", "N"), array("o", "N"), array("old", "N", lifetime("Persistent"))};
const std::string kRemember = mapped("i", "0..N - 1", "y = x", {{"x", "a[i]"}}, {{"y", "old[i]"}});
const std::string kRecall = mapped("i", "0..N - 1", "y = x", {{"x", "old[i]"}}, {{"y", "o[i]"}});

TEST(DaceTransients, APersistentOneIsAnArgumentOnlyIfItMayBeReadFirst) {
  EXPECT_NE(find_transient(imported(sdfg(kWithState, {kRemember, kRecall})), "old"), nullptr);
  EXPECT_THAT(warnings_of(sdfg(kWithState, {kRemember, kRecall})), testing::IsEmpty());
  EXPECT_THAT(to_text(imported(sdfg(kWithState, {when("M > 0", {kRemember}), kRecall}))), HasSubstr("inout old"));

  const std::string delay = sdfg(kWithState, {kRecall, kRemember});
  EXPECT_THAT(warnings_of(delay), ElementsAre(HasSubstr("'old' may keep values from one call for the next")));
  EXPECT_THAT(imported(delay), ComputesSameAs(parse(R"(symbol N; in a: f64[N]; out o: f64[N]; inout old: f64[N]
    map i in 0:N { o[i] = old[i]; old[i] = a[i] })")));
}

TEST(DaceTransients, StateBetweenCallsThatNoArgumentCanHoldIsRefused) {
  const std::string varying =
      sdfg({array("o", "N"), array("old", "k + 1", lifetime("Persistent"))},
           {loop("k = 0", "k < N", "k += 1",
                 {compute("y = x", {{"x", "old[k]"}}, {{"y", "o[k]"}}), compute("y = 1", {}, {{"y", "old[k]"}})})});
  EXPECT_THAT([&] { imported(varying); }, FailsWith("a persistent array of varying size that may be read before"));

  State state;
  const int entry = state.node("MapEntry", R"("schedule": "Sequential", "params": ["k"], "range": )" + subset("0..2"));
  const int inner = state.nested(sdfg({array("o", "N"), array("old", "N", lifetime("Persistent"))}, {kRecall}), {});
  const int exit = state.node("MapExit", "");
  state.edge(entry, "", inner, "", "").edge(inner, "o", exit, "IN_o", "o[0..N - 1]");
  state.edge(exit, "OUT_o", state.access("o"), "", "o[0..N - 1]");
  EXPECT_THAT([&] { imported(sdfg({array("o", "N")}, {state.json()})); },
              FailsWith("a persistent array inside a map that may be read before it is written ('old')"));
}

}  // namespace
}  // namespace sdfuse::core::sdfg_text
