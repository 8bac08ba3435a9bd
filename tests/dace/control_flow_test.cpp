#include "runtime/random.h"
#include "tests/dace/sdfg_text.h"

namespace sdfuse::core::sdfg_text {
namespace {

const Texts kVector = {array("a", "N")};
const std::string kBreak = typed("BreakBlock", "");
std::string set(const std::string& subscript, const std::string& value) {
  return compute("y = " + value, {}, {{"y", "a[" + subscript + "]"}});
}
Program on_vector(const std::string& body) { return parse("symbol N; inout a: f64[N]\n" + body); }

TEST(DaceLoops, ACycleThatCountsIsAFor) {
  const auto counted = [](const std::string& first, const std::string& condition, const std::string& next) {
    return imported(sdfg(kVector, {kEmpty, kEmpty, set("i", "1.0"), kEmpty},
                         {go(0, 1, "", {{"i", first}}), go(1, 3, "not (" + condition + ")"), go(1, 2, condition),
                          go(2, 1, "", {{"i", next}})}));
  };
  EXPECT_THAT(counted("0", "i < N", "i + 1"), HasBody("for i in 0:N { a[i] = 1.0 }"));
  EXPECT_THAT(counted("1", "N >= i + 2", "2 + i"), HasBody("for i in 1:N - 1:2 { a[i] = 1.0 }"));
  EXPECT_THAT(counted("N - 1", "i > (- 1)", "i + (- 1)"), HasBody("for i in N - 1:-1:-1 { a[i] = 1.0 }"));
  EXPECT_THAT(counted("1", "i < N", "2 * i"), HasBody("tmp i: i64; i = 1; while i < N { a[i] = 1.0; i = 2 * i }"));
  EXPECT_THAT(counted("0", "i < N", "i + M"),
              HasBody("for i in 0:(N + max(M, 1) - 1) // max(M, 1) { a[M * i] = 1.0 }"));
}

TEST(DaceLoops, BoundsThatAreLoadedAreAffineInTheLoads) {
  EXPECT_THAT(imported(sdfg({array("a", "N"), data("Scalar", "k", "int32", "1")},
                            {loop("i = k - 1", "i < k + k", "i += 1", {set("i", "1.0")})})),
              HasBody("for i in i64(k) - 1:2 * i64(k) { a[i] = 1.0 }"));
}

TEST(DaceLoops, ABoundThatTheBodyChangesMakesAWhile) {
  const Program program =
      imported(sdfg({data("Array", "a", "int64", "N")}, {loop("i = 0", "i < a[0]", "i = i + 1", {set("0", "2")})}));
  EXPECT_THAT(program, HasBody("tmp i: i64; i = 0; while i < a[0] { a[0] = 2; i = i + 1 }"));
}

TEST(DaceLoops, TheCounterKeepsItsValueAfterTheLoop) {
  const Program program =
      imported(sdfg(kVector, {loop("i = 2", "i < N", "i = i + 3", {when("a[i] > 0.5", {kBreak})}), set("0", "i")}));
  const Program expected =
      on_vector("tmp i: i64; i = 2; while i < N { if a[i] > 0.5 { break }; i = i + 3 }; a[0] = f64(i)");
  EXPECT_EQ(count_loops(program), 1);
  for (int size = 1; size < 16; ++size) EXPECT_THAT(program, ComputesSameAs(expected, {{"N", size}}));
}

TEST(DaceLoops, ContinueAndReturnSkipTheRest) {
  const Program program = imported(sdfg(kVector, {loop("i = 0", "i < N", "i = i + 1",
                                                       {when("a[i] < 0", {typed("ContinueBlock", "")}),
                                                        when("a[i] > 0.8", {typed("ReturnBlock", "")}), set("i", "i")}),
                                                  set("0", "7.0")}));
  const Program expected = on_vector(R"(tmp done: bool; done = False
    for i in 0:N { if a[i] > 0.8 { done = True; break }; if a[i] >= 0.0 { a[i] = f64(i) } }
    if not done { a[0] = 7.0 })");
  EXPECT_EQ(count_loops(program), 1);
  for (const int size : {1, 2, 3, 30}) EXPECT_THAT(program, ComputesSameAs(expected, {{"N", size}}));
}

TEST(DaceLoops, AnInvertedLoopRunsAtLeastOnce) {
  const auto inverted = [](const std::string& more) {
    return imported(sdfg(kVector, {loop("i = 0", "i < N - 3", "i = i + 1", {set("i", "1.0")}, more)}));
  };
  for (const int size : {2, 6}) {
    EXPECT_THAT(inverted(R"("inverted": true)"),
                ComputesSameAs(on_vector("for i in 0:max(N - 3, 1) { a[i] = 1.0 }"), {{"N", size}}));
    EXPECT_THAT(inverted(R"("inverted": true, "update_before_condition": false)"),
                ComputesSameAs(on_vector("for i in 0:max(N - 2, 1) { a[i] = 1.0 }"), {{"N", size}}));
  }
}

TEST(DaceBranches, AForkIsABranchAndAGraphEndsWhereNoConditionHolds) {
  const auto forked = [](const std::string& second) {
    return imported(sdfg(kVector, {kEmpty, set("0", "1.0"), set("0", "2.0"), set("1", "3.0")},
                         {go(0, 1, "a[0] < 0"), go(0, 2, second), go(1, 3), go(2, 3)}));
  };
  EXPECT_THAT(forked("not (a[0] < 0)"), HasBody("if a[0] < 0.0 { a[0] = 1.0 } else { a[0] = 2.0 }; a[1] = 3.0"));
  EXPECT_THAT(forked("a[0] > 5"), ComputesSameAs(on_vector("if a[0] < 0.0 { a[0] = 1.0; a[1] = 3.0 }"), {{"N", 2}}));
}

TEST(DaceSymbols, OneThatIsReadBeforeItIsAssignedIsAlsoAnInput) {
  const Program program = imported(sdfg(kVector, {set("0", "M"), set("1", "M")}, {go(0, 1, "", {{"M", "M + N"}})}));
  EXPECT_THAT(program, ComputesSameAs(parse("symbol M, N; out a: f64[N]; a[0] = f64(M); a[1] = f64(M + N)"),
                                      {{"M", 5}, {"N", 3}}));
}

TEST(DaceStateMachines, ALongChainNeedsNoDeepStack) {
  EXPECT_EQ(imported(sdfg(kVector, Texts(5000, set("0", "1.0")))).body.nodes.size(), 5000);
}

/// States that fold their number and the counter `i` into a hash, which the conditions test.
class RandomMachine {
 public:
  explicit RandomMachine(std::uint64_t seed) : random_(seed), exits_(3 + random_.below(7)) {
    exits_[0].push_back({1, Test::Always, Action::Reset});
    for (int state = 1; state < std::ssize(exits_); ++state) {
      const auto test = static_cast<Test>(random_.below(3));
      add_exit(state, test);
      if (test != Test::Always && random_.below(8) > 0)
        add_exit(state, test == Test::Hash ? Test::NotHash : Test::NotCounter);
    }
  }

  std::string json() const {
    Texts states;
    Texts transitions;
    for (int state = 0; state < std::ssize(exits_); ++state) {
      const std::string text = fmt::format("y = (x * 31 + {} + i) % 1009", state);
      states.push_back(is_empty(state) ? kEmpty : compute(text, {{"x", "h[0]"}}, {{"y", "h[0]"}}));
      for (const auto& [target, test, action] : exits_[state]) {
        const Texts conditions = {"", "h[0] % 3 == 0", "i < 3", "not (h[0] % 3 == 0)", "i >= 3"};
        const std::vector<Table> actions = {{}, {{"i", "0"}}, {{"i", "i + 1"}}};
        transitions.push_back(go(state, target, conditions[static_cast<int>(test)], actions[static_cast<int>(action)]));
      }
    }
    std::string text = sdfg({data("Array", "h", "int64", "1")}, states, transitions);
    return text.insert(1, R"("start_block": 0, )");
  }

  /// The final hash, unless the machine runs on and on.
  std::optional<std::int64_t> run(std::int64_t hash) const {
    std::int64_t i = 0;
    for (int state = 0, steps = 0; steps < 200; ++steps) {
      if (!is_empty(state)) hash = (hash * 31 + state + i) % 1009;
      const std::vector<bool> holds = {true, hash % 3 == 0, i < 3, hash % 3 != 0, i >= 3};
      const auto exit =
          std::ranges::find_if(exits_[state], [&](const Exit& e) { return holds[static_cast<int>(e.test)]; });
      if (exit == exits_[state].end()) return hash;
      if (exit->action != Action::None) i = exit->action == Action::Reset ? 0 : i + 1;
      state = exit->target;
    }
    return std::nullopt;
  }

 private:
  enum class Test : std::uint8_t { Always, Hash, Counter, NotHash, NotCounter };
  enum class Action : std::uint8_t { None, Reset, Increment };
  struct Exit {
    int target;
    Test test;
    Action action;
  };

  bool is_empty(int state) const {
    return state == 0 || (!exits_[state].empty() && exits_[state][0].test == Test::Counter);
  }

  void add_exit(int state, Test test) {
    const bool goes_back = random_.below(4) == 0;
    const auto target = static_cast<int>(goes_back ? 1 + random_.below(state) : state + 1 + random_.below(3));
    const Action action =
        goes_back ? Action::Increment : static_cast<Action>(random_.below(8) % 6 % 3 * random_.below(2));
    if (target < std::ssize(exits_)) exits_[state].push_back({target, test, action});
  }

  Random random_;
  std::vector<std::vector<Exit>> exits_;
};

TEST(DaceStateMachines, RandomOnesRunAsTheirGraphsSay) {
  int runs = 0;
  int with_counted_loops = 0;
  for (std::uint64_t seed = 0; seed < 1500; ++seed) {
    const RandomMachine machine(seed);
    const Program program = imported(machine.json());
    with_counted_loops += count_loops(program) > 0 ? 1 : 0;
    for (int start = 0; start < 6; ++start) {
      const std::optional<std::int64_t> expected = machine.run(start);
      if (!expected) continue;
      const Arguments inputs{{}, {{"h", Array::of(Type::I64, {1}, {static_cast<double>(start)})}}};
      ASSERT_EQ(interpreted(program, inputs, {.iteration_limit = 1000}).arrays.at("h").get(0).as_int(), *expected)
          << seed << "\n"
          << to_text(program);
      ++runs;
    }
  }
  EXPECT_GT(runs, 5000);
  EXPECT_GT(with_counted_loops, 20);
}

TEST(DaceControl, EveryReturnEndsTheProgram) {
  const auto leave_if = [](const std::string& condition, const std::string& value) {
    return when(condition, {set("0", value), typed("ReturnBlock", "")});
  };
  const Program program = imported(sdfg(kVector, {leave_if("N == 1", "1.0"), leave_if("N == 2", "2.0"),
                                                  loop("i = 0", "i < N", "i += 1", {leave_if("i == 5", "3.0")}),
                                                  leave_if("N == 3", "4.0"), set("0", "5.0")}));
  const Program expected =
      on_vector("a[0] = 1.0 if N == 1 else 2.0 if N == 2 else 3.0 if N > 5 else 4.0 if N == 3 else 5.0");
  for (int size = 1; size < 8; ++size) EXPECT_THAT(program, ComputesSameAs(expected, {{"N", size}}));
}

TEST(DaceControl, ALoopMayHaveTwoEntries) {
  const std::string cycle = region("UnstructuredControlFlow", "", {kEmpty, set("i", "1.0"), set("i", "2.0")},
                                   {go(0, 1, "N % 2 == 0", {{"i", "0"}}), go(0, 2, "N % 2 == 1", {{"i", "1"}}),
                                    go(1, 2, "i + 1 < N", {{"i", "i + 1"}}), go(2, 1, "i + 1 < N", {{"i", "i + 1"}})});
  const Program program = imported(sdfg(kVector, {cycle, set("1", "7.0")}));
  const Program expected = on_vector("for i in N % 2:N { a[i] = f64(1 + i % 2) }; a[1] = 7.0");
  for (int size = 2; size < 7; ++size) EXPECT_THAT(program, ComputesSameAs(expected, {{"N", size}}));
}

TEST(DaceControl, AMapWithAStepOfEitherSignStopsBeforeItsEnd) {
  // As DaCe saves dace.map[5:2:M] and dace.map[5:9:M].
  for (const int stop : {2, 9}) {
    const Program program =
        imported(sdfg(kVector, {mapped("i", fmt::format("5..{}..M", stop - 1), "y = 1.0", {}, {{"y", "a[i]"}})}));
    for (const int step : {-3, -2, -1, 1, 2, 4}) {
      const Program expected =
          parse(fmt::format("symbol M, N; inout a: f64[N]; map i in 5:{}:{} {{ a[i] = 1.0 }}", stop, step));
      EXPECT_THAT(program, ComputesSameAs(expected, {{"M", step}, {"N", 10}}));
    }
  }
}

TEST(DaceControl, SoDoesALoopOverARangeButNotAWhile) {
  const auto labelled = [](std::string block, const std::string& label) {
    return block.replace(block.rfind(R"("label": ")") + 10, 1, label);
  };
  const auto region_loop = [&](const std::string& label) {
    std::string json = loop("i = 7", "i < 2", "i = i + M", {set("i", "1.0")});
    return imported(sdfg(kVector, {json.replace(json.find(R"("label": "r")") + 10, 1, label)}));
  };
  const auto state_loop = [&](const std::string& label) {
    return imported(sdfg(kVector, {kEmpty, labelled(kEmpty, label), set("i", "1.0")},
                         {go(0, 1, "", {{"i", "7"}}), go(1, 2, "i < 2"), go(2, 1, "", {{"i", "i + M"}})}));
  };
  const Sizes sizes = {{"M", -2}, {"N", 10}};
  const Program falling = parse("symbol M, N; inout a: f64[N]; for i in 7:2:-2 { a[i] = 1.0 }");
  const Program idle = parse("symbol M, N; inout a: f64[N]");
  EXPECT_THAT(region_loop("for_4"), ComputesSameAs(falling, sizes));
  EXPECT_THAT(state_loop("while_3_for_4_guard"), ComputesSameAs(falling, sizes));
  EXPECT_THAT(region_loop("while_4"), ComputesSameAs(idle, sizes));
  EXPECT_THAT(state_loop("for_3_while_4_guard"), ComputesSameAs(idle, sizes));
}

}  // namespace
}  // namespace sdfuse::core::sdfg_text
