#include <gmock/gmock.h>

#include <thread>

#include "sdfuse/c_api.h"
#include "sdfuse/sdfuse.h"
#include "tests/support/api_helpers.h"

namespace sdfuse {
namespace {

using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr const char* kReverse = R"(program reverse; symbol N; in gain: f64; inout a: f64[N]; tmp t: f64[N]
  map i in 0:N { t[i] = gain * a[i] }
  map i in 0:N { a[i] = t[N - 1 - i] })";

TEST(Builder, WritesWhatTheTextFormSays) {
  Builder builder("p");
  builder.symbol("N");
  builder.assume("N > 0");
  builder.argument(Role::InOut, "my array", Type::F32, {"N + 1"});
  builder.loop(
      "k", "N", "0",
      [&] {
        builder.branch("k % 2", [&] { builder.leave_loop(); }, [&] { builder.call("halo", {"k", "inout my array"}); });
      },
      -1);
  builder.map("i", "0", "N", [&] { builder.update("`my array`[N]", "max", "i"); });
  EXPECT_EQ(builder.finish().to_text(),
            Program::parse(R"(program p; symbol N; assume N > 0; inout `my array`: f32[N + 1]
    for k in N:0:-1 { if k % 2 { break } else { call halo(k, inout `my array`) } }
    map i in 0:N { `my array`[N] max= i })")
                .to_text());
}

TEST(Builder, NamesThePlaceOfAnErrorAndLosesNothing) {
  Builder builder("p");
  builder.argument(Role::Out, "b", Type::F64, {"4"});
  builder.assign("b[0]", "1");
  const std::string before = builder.finish().to_text();
  builder.at("host.cpp", 12);
  EXPECT_THAT([&] { builder.map("i", "0", "4", [&] { builder.assign("b[i]", "c[i]"); }); }, FailsWith("host.cpp:12"));
  EXPECT_THAT([&] { builder.assign("b[i]", "1"); }, FailsWith("'i'"));
  EXPECT_THAT([&] { builder.update("b[0]", "/", "1"); }, FailsWith("'/' is not one of"));
  EXPECT_THAT([&] { builder.symbol("b"); }, FailsWith("already declared"));
  EXPECT_EQ(builder.finish().to_text(), before);
  builder.leave_loop();
  EXPECT_THAT([&] { builder.finish(); }, FailsWith("host.cpp:12"));
}

TEST(Queries, GiveEffectsDependencesAndObstacles) {
  const Program program = Program::parse(R"(program p; symbol N; in a: f64[N]; inout b, c, d: f64[N]
    map i in 0:N { b[i] = a[i] }
    for i in 1:N { c[i] = c[i - 1] + b[i] }
    map i in 0:N { d[i] = b[N - 1 - i] + b[i] + c[0] }
    map i in 0:N { b[i] = c[N - 1] })");
  const std::vector<Loop> all = loops(program);
  ASSERT_EQ(all.size(), 4);
  const auto node = [&](int position) { return all[position].place.node; };
  EXPECT_FALSE(all[1].parallel);
  EXPECT_THAT(effects(program, node(0)), ElementsAre(Field(&Effect::text, "read a[i]"), Field(&Effect::writes, true)));
  EXPECT_THAT(dependences(program, node(0), node(0)), IsEmpty());
  EXPECT_THAT(dependences(program, node(1), node(1)),
              ElementsAre(Field(&Dependence::witness, HasSubstr("(i = 1) and (i = 2)"))));
  EXPECT_THAT(dependences(program, node(1), node(2)), IsEmpty());
  EXPECT_FALSE(why_not_fuse(program, node(0), node(1)));
  EXPECT_EQ(why_not_fuse(program, node(0), node(2)).value().container, "b");
  EXPECT_EQ(why_not_fuse(program, node(3), node(0)).value().reason, "path-through-third");
  EXPECT_THAT([&] { why_not_fuse(program, node(0), node(1) + 1); }, FailsWith("not in one sequence"));
  EXPECT_THAT([&] { effects(program, 99); }, FailsWith("no node 99"));
}

TEST(Options, AnAssumptionIsUsedAndChecked) {
  const Program program = Program::parse("program p; symbol N; inout a: f64[N]; if N > 2 { a[0] = 1.0 }");
  const Options options{.assumptions = {"N >= 4"}};
  EXPECT_THAT(optimize(program, options).to_text(), testing::Not(HasSubstr("if")));
  std::vector<double> a(2);
  Arguments arguments;
  arguments.bind("a", view_of(a));
  EXPECT_THAT([&] { Executable(program, options).run(arguments); }, FailsWith("N >= 4 is broken with N = 2"));
  EXPECT_THAT([&] { optimize(program, {.assumptions = {"M > 1"}}); }, FailsWith("'M'"));
}

TEST(CacheKey, FollowsTheProgramAndEachOption) {
  const Program program = Program::parse(kReverse, "a.sfg");
  EXPECT_EQ(cache_key(program), cache_key(Program::parse(std::string("\n") + kReverse, "b.sfg")));
  std::set<std::string> keys = {cache_key(program), cache_key(optimize(program, {.defines = {{"gain", 2.0}}}))};
  const std::map<std::string, std::string> settings = {
      {"target", "cuda"}, {"arch", "sm_80"},   {"optimize", "0"},   {"fp", "fast"},     {"define", "N=3"},
      {"size", "N=3"},    {"disable", "pack"}, {"assume", "N > 1"}, {"block", "32,2"},  {"check-resources", "1"},
      {"cpu", "znver3"},  {"flags", "-g"},     {"blas", "blis"},    {"caches", "1M,8M"}};
  for (const auto& [key, value] : settings) {
    Options options;
    set_option(options, key, value);
    EXPECT_TRUE(keys.insert(cache_key(program, options)).second) << key;
  }
}

TEST(Caches, SetWhereTheCodeForLargeDataBegins) {
  const Program program = Program::parse(R"(program p; symbol N; in a: f64[N]; out b: f64[N]
    map i in 0:N { b[i] = 2.0 * a[i] })");
  Options options;
  EXPECT_THAT(emit(program, options).source, testing::HasSubstr("33554432"));
  set_option(options, "caches", "256K,5M");
  EXPECT_THAT(emit(program, options).source, testing::HasSubstr("5242880"));
  EXPECT_THAT(emit(program, options).source, testing::Not(testing::HasSubstr("33554432")));
}

TEST(Caches, MustBeTwoSizesInOrder) {
  const Program program = Program::parse(kReverse);
  for (const char* text : {"1M", "1M,", "1G,2G", "a,b", "-1,1M", "0,0", "2M,1M", "1M,2000000M"}) {
    Options options;
    const auto use = [&] {
      set_option(options, "caches", text);
      emit(program, options);
    };
    EXPECT_THROW(use(), Error) << text;
  }
}

class EachTarget : public testing::TestWithParam<Target> {
 protected:
  Options options{.target = GetParam()};
  Arguments arguments;
};
INSTANTIATE_TEST_SUITE_P(, EachTarget, testing::Values(Target::Cpu, Target::CudaEmulated, Target::Interpreter));

TEST_P(EachTarget, TakesStridesAtRunTime) {
  const Program program = Program::parse(R"(program p; symbol M, N; in a: f64[M, N]; out b: f64[M, N]
    map i in 0:M, j in 0:N { b[i, j] = 10.0 * a[i, j] + j })");
  const Executable executable(program.with_layout("a", Layout::ColumnMajor).with_layout("b", Layout::Strided), options);
  std::vector<double> a = {1, 2, -1, 3, 4, -1};
  std::vector<double> b(7);
  arguments.bind("a", {a.data(), Type::F64, {2, 2}, {1, 3}});
  arguments.bind("b", {b.data(), Type::F64, {2, 2}, {4, 2}});
  executable.run(arguments);
  EXPECT_THAT(b, ElementsAre(10, 0, 31, 0, 20, 0, 41));
  arguments.bind("a", {a.data(), Type::F64, {2, 2}, {3, 1}});
  EXPECT_THAT([&] { executable.run(arguments); }, FailsWith("'a' has strides [3, 1]"));
  arguments.bind("a", {a.data(), Type::F64, {2, 2}, {1, 3}});
  arguments.bind("b", {b.data(), Type::F64, {2, 2}, {1, 1}});
  EXPECT_THAT([&] { executable.run(arguments); }, FailsWith("'b' is written, but with strides [1, 1]"));
}

TEST_P(EachTarget, CallsTheHostsFunctionsOnceEachAndInOrder) {
  const Executable executable(Program::parse(R"(program p; symbol N; inout a: f64[N]; tmp t: f64[N]
    for step in 0:2 {
      map i in 0:N { t[i] = a[i] + 1.0 }
      call visit(step, inout t)
      map i in 0:N { a[i] = t[i] * 2.0 }
    })"),
                              options);
  std::vector<double> a = {1, 2};
  arguments.bind("a", view_of(a));
  EXPECT_THAT([&] { executable.run(arguments); }, FailsWith("calls 'visit', and no such function"));
  std::vector<std::int64_t> steps;
  arguments.set_function("visit", [&](const std::vector<ArrayView>& given) {
    steps.push_back(*static_cast<std::int64_t*>(given[0].data));
    static_cast<double*>(given[1].data)[given[1].shape.at(0) - 1] = 0;
  });
  executable.run(arguments);
  EXPECT_THAT(steps, ElementsAre(0, 1));
  EXPECT_THAT(a, ElementsAre(10, 0));
  arguments.set_function("visit", [](const std::vector<ArrayView>&) { throw std::domain_error("stop"); });
  EXPECT_THROW(executable.run(arguments), std::domain_error);
}

TEST_P(EachTarget, AFunctionCannotDisturbItsOwnCall) {
  const Executable executable(Program::parse("program p; inout a: f64[1]; call visit(in a)"), options);
  std::vector<double> a(1);
  arguments.bind("a", view_of(a));
  int visits = 0;
  arguments.set_function("visit", [&](const std::vector<ArrayView>& given) {
    ++visits;
    EXPECT_TRUE(given.at(0).read_only);
    EXPECT_THAT([&] { arguments.bind("a", {}); }, FailsWith("in use"));
    EXPECT_THAT([&] { executable.run(arguments); }, FailsWith("in use"));
  });
  executable.run(arguments);
  executable.run(arguments);
  EXPECT_EQ(visits, 2);
}

TEST(Arguments, TheNameAtFaultIsTheOneReported) {
  const Executable executable(Program::parse(kReverse), {.target = Target::Interpreter});
  std::vector<double> a(4);
  const auto run_with = [&](const std::function<void(Arguments&)>& give) {
    return [&, give] {
      Arguments arguments;
      arguments.set("gain", 1.0);
      give(arguments);
      executable.run(arguments);
    };
  };
  EXPECT_THAT(run_with([](Arguments&) {}), FailsWith("'a' is missing"));
  EXPECT_THAT(run_with([&](Arguments& to) { to.bind("a", {a.data(), Type::F64, {2, 2}}); }),
              FailsWith("'a' has shape [2, 2]"));
  EXPECT_THAT(run_with([&](Arguments& to) { to.bind("a", {a.data(), Type::F64, {4}, {}, false, true}); }),
              FailsWith("'a' is written, but is read-only"));
  EXPECT_THAT(run_with([&](Arguments& to) { to.bind("N", {a.data()}); }), FailsWith("the symbol 'N' is set"));
  EXPECT_THAT(run_with([](Arguments& to) { to.set("Gain", 2.0); }), FailsWith("no argument 'Gain'"));
  EXPECT_THAT(run_with([](Arguments& to) { to.set_function("f", [](const auto&) {}); }), FailsWith("never calls 'f'"));
}

TEST(Layouts, ALaterOneReplacesAnEarlierOne) {
  const Program program = Program::parse("program p; symbol N; out b: f64[N, 3]; b[0, 0] = 1.0");
  const Program twice = program.with_layout("b", Layout::RowMajor).with_layout("b", Layout::ColumnMajor);
  EXPECT_EQ(twice.to_text(), program.with_layout("b", Layout::ColumnMajor).to_text());
  Arguments sizes;
  sizes.set("N", 5);
  EXPECT_THAT(Executable(twice, {.target = Target::Interpreter}).layout_of("b", sizes).strides, ElementsAre(1, 5));
}

TEST(Emit, TheHeaderDeclaresWhatTheHostMustDefine) {
  EXPECT_THAT(emit(Program::parse("program p; in a: f32[2]; call halo(1, in a)")).header,
              HasSubstr("void halo(int64_t, const float*);"));
}

TEST(Arguments, EveryChangeBetweenCallsIsSeenAndChecked) {
  const Executable executable(
      Program::parse(R"(program p; symbol N; in gain: f32; in shift: u8; in x: f64[N]; out y: f64[N]
    map i in 0:N { y[i] = gain * x[i] + shift })"));
  std::vector<double> x = {1, 2};
  std::vector<double> y(2);
  std::vector<double> z(2);
  Arguments arguments;
  const auto run = [&] { executable.run(arguments); };
  arguments.bind("x", view_of(x));
  arguments.bind("y", view_of(y));
  arguments.set("gain", 2);
  arguments.set("shift", 0);
  run();
  arguments.set("gain", 0.5);
  arguments.bind("y", view_of(z));
  run();
  EXPECT_THAT(y, ElementsAre(2, 4));
  EXPECT_THAT(z, ElementsAre(0.5, 1));
  arguments.set("shift", 3);
  run();
  EXPECT_THAT(z, ElementsAre(3.5, 4));
  std::vector<double> shared(3);
  arguments.bind("x", {shared.data(), Type::F64, {2}});
  arguments.bind("y", {shared.data() + 1, Type::F64, {2}});
  EXPECT_THAT(run, FailsWith("overlap"));
  EXPECT_THAT(run, FailsWith("overlap"));
  arguments.bind("x", view_of(x));
  arguments.bind("y", {z.data(), Type::F64, {2}, {}, true});
  EXPECT_THAT(run, FailsWith("'y' is on a device"));
  arguments.bind("y", view_of(y));
  arguments.set("shift", 256);
  EXPECT_THAT(run, FailsWith("'shift' is u8, which cannot hold 256"));
  EXPECT_THAT(x, ElementsAre(1, 2));
}

TEST(Arguments, TheWorkspaceMayBeTheCallers) {
  const Executable executable(Program::parse(kReverse));
  std::vector<double> a(100, 1);
  Arguments arguments;
  EXPECT_THAT([&] { executable.workspace_size(arguments); }, FailsWith("'N' needs a value"));
  arguments.set("gain", 3.0);
  arguments.bind("a", view_of(a));
  EXPECT_THAT(executable.layout_of("a", arguments).shape, ElementsAre(100));
  std::vector<double> memory(executable.workspace_size(arguments) / sizeof(double));
  const auto run = [&] { executable.run(arguments); };
  arguments.set_workspace(memory.data(), 8);
  EXPECT_THAT(run, FailsWith("the workspace has 8 bytes"));
  arguments.set_workspace(a.data(), memory.size() * sizeof(double));
  EXPECT_THAT(run, FailsWith("the workspace overlaps"));
  arguments.set_workspace(memory.data(), memory.size() * sizeof(double));
  run();
  EXPECT_EQ(a[0], 3);
  EXPECT_EQ(memory[99], 3);
  arguments.set_workspace(nullptr, 0);
  run();
  EXPECT_EQ(memory[99], 3);
}

TEST(Threads, OptimizeCompileAndCallAtOnce) {
  const Program program = Program::parse(kReverse);
  const Executable shared(program);
  const std::string expected = optimize(program).to_text();
  std::vector<std::jthread> threads;
  for (const Target target : {Target::Cpu, Target::Cpu, Target::Interpreter, Target::Interpreter}) {
    threads.emplace_back([&, target] {
      EXPECT_EQ(optimize(program).to_text(), expected);
      EXPECT_EQ(explain(program, {.target = Target::Cuda}).after.kernels, 2);
      const Executable own(program, {.target = target});
      std::vector<double> a = {1, 2, 3};
      Arguments arguments;
      arguments.bind("a", view_of(a));
      arguments.set("gain", -1.0);
      for (int call = 0; call < 101; ++call) (call % 3 == 0 ? own : shared).run(arguments);
      EXPECT_THAT(a, ElementsAre(-3, -2, -1));
    });
  }
}

std::string taken(char* text) {
  const std::unique_ptr<char, void (*)(char*)> owner(text, sdfuse_text_free);
  return text != nullptr ? text : "";
}

TEST(CInterface, TurnsEveryFailureIntoAStatusAndAMessage) {
  sdfuse_program* program = nullptr;
  EXPECT_EQ(sdfuse_program_load("no such file", &program), SDFUSE_ERROR);
  EXPECT_THAT(sdfuse_last_error(), HasSubstr("no such file"));
  EXPECT_EQ(program, nullptr);
  EXPECT_EQ(sdfuse_program_load(nullptr, &program), SDFUSE_ERROR);
  EXPECT_EQ(sdfuse_optimize(nullptr, nullptr, &program), SDFUSE_ERROR);
  EXPECT_STREQ(sdfuse_last_error(), "the program is NULL");
  EXPECT_EQ(sdfuse_run(nullptr, nullptr), SDFUSE_ERROR);

  sdfuse_arguments* arguments = nullptr;
  ASSERT_EQ(sdfuse_arguments_create(&arguments), SDFUSE_OK);
  for (const sdfuse_array& array : {sdfuse_array{.rank = 2}, sdfuse_array{.rank = -1}, sdfuse_array{.type = 99}}) {
    EXPECT_EQ(sdfuse_arguments_bind(arguments, "a", &array), SDFUSE_ERROR);
    EXPECT_THAT(sdfuse_last_error(), HasSubstr("'a'"));
  }
  sdfuse_arguments_destroy(arguments);
}

TEST(CInterface, AsksTheVetoAndCallsFunctions) {
  const std::string text = R"(program p; symbol N; inout a, b: f64[N]
    map i in 0:N { a[i] = 1.0 }; map i in 0:N { b[i] = a[i] }; call done(N))";
  sdfuse_program* program = nullptr;
  sdfuse_options* options = nullptr;
  ASSERT_EQ(sdfuse_program_parse(text.data(), text.size(), &program), SDFUSE_OK);
  ASSERT_EQ(sdfuse_options_create(&options), SDFUSE_OK);
  EXPECT_EQ(sdfuse_options_set(options, "target", "gpu"), SDFUSE_ERROR);
  EXPECT_EQ(sdfuse_options_set(options, "target", "interp"), SDFUSE_OK);
  int asked = 0;
  sdfuse_options_set_veto(
      options, [](void* count, const sdfuse_proposal*) { return ++*static_cast<int*>(count); }, &asked);
  char* json = nullptr;
  EXPECT_EQ(sdfuse_explain(program, options, &json), SDFUSE_OK);
  EXPECT_THAT(taken(json), HasSubstr("\"vetoed\""));
  EXPECT_EQ(sdfuse_why_not_fuse(program, 1, 3, nullptr, &json), SDFUSE_OK);
  EXPECT_EQ(taken(json), "null\n");

  sdfuse_executable* executable = nullptr;
  sdfuse_arguments* arguments = nullptr;
  ASSERT_EQ(sdfuse_compile(program, options, &executable), SDFUSE_OK);
  ASSERT_EQ(sdfuse_arguments_create(&arguments), SDFUSE_OK);
  const std::int64_t length = 1;
  std::array<double, 2> values{};
  for (int i = 0; i < 2; ++i) {
    const sdfuse_array array{&values.at(i), &length, nullptr, 1, SDFUSE_F64};
    sdfuse_arguments_bind(arguments, i == 0 ? "a" : "b", &array);
  }
  sdfuse_arguments_set_function(
      arguments, "done", [](void*, const sdfuse_array*, int count) { return 6 + count; }, nullptr);
  EXPECT_EQ(sdfuse_run(executable, arguments), SDFUSE_ERROR);
  EXPECT_STREQ(sdfuse_last_error(), "the function 'done' has returned 7");
  sdfuse_arguments_destroy(arguments);
  sdfuse_executable_destroy(executable);
  sdfuse_options_destroy(options);
  sdfuse_program_destroy(program);
}

}  // namespace
}  // namespace sdfuse
