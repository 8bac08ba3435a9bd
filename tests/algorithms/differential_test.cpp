// Every function on every target, against the interpreter.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <map>
#include <set>

#include "runtime/compiler.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/random.h"
#include "sdfuse/compile.h"
#include "sdfuse/determinism.h"
#include "tests/algorithms/helpers.h"

namespace sdfuse::algorithms {
namespace {

using Numbers = std::vector<double>;  // Which hold every f32 and u32 exactly.

constexpr std::size_t kFunctionCount = 43;

struct Trial {
  Type type = Type::F32;
  std::int64_t length = 0;
  std::int64_t axis = 1;
  std::int64_t inner = 1;
  bool is_finite = false;

  auto operator<=>(const Trial&) const = default;
};

// NaN and the infinities swamp a sum, so each length is also tried without them.
std::vector<Trial> trials(Type type) {
  std::vector<Trial> list;
  for (const bool is_finite : {false, true}) {
    list.insert(list.end(), {{type, 0, 3, 2, is_finite},
                             {type, 1, 1, 1, is_finite},
                             {type, 255, 17, 5, is_finite},
                             {type, 256, 16, 1, is_finite},
                             {type, 257, 1, 257, is_finite},
                             {type, 5200, 4, 650, is_finite},
                             {type, 65537, 65537, 1, is_finite}});
  }
  return list;
}

template <typename T>
std::vector<T> awkward_values(const Trial& trial, std::uint64_t seed) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> special{T(0), Limits::denorm_min(), Limits::min() / 3, Limits::min(), T(0.5), T(2.5), T(0.01), T(1)};
  if (!trial.is_finite) special.insert(special.end(), {Limits::quiet_NaN(), Limits::infinity(), Limits::max(), T(100)});
  core::Random random(seed);
  std::vector<T> values(static_cast<std::size_t>(trial.length));
  for (T& value : values) {
    const bool is_special = random.below(3) == 0;
    value = is_special ? special[random.below(std::ssize(special))]
                       : static_cast<T>(std::ldexp(random.fraction(), static_cast<int>(random.below(14)) - 9));
    if (random.below(2) == 0) value = -value;
  }
  return values;
}

enum Input : std::uint8_t { kX, kY, kMatrix, kWords };

/// The inputs of a trial, on the host.
class Inputs {
 public:
  explicit Inputs(const Trial& trial) : type_(trial.type), words_(static_cast<std::size_t>(trial.length)) {
    for (const Input input : {kX, kY, kMatrix}) {
      if (type_ == Type::F32) floats_[input] = awkward_values<float>(trial, input);
      if (type_ == Type::F64) doubles_[input] = awkward_values<double>(trial, input);
    }
    core::Random random(kWords);
    for (std::uint32_t& word : words_) word = random.below(2) == 0 ? 0 : static_cast<std::uint32_t>(random.next());
  }

  Array copy_of(Input input, Context& context) const {
    if (input == kWords) return context.array(words_);
    return type_ == Type::F32 ? context.array(floats_[input]) : context.array(doubles_[input]);
  }

 private:
  Type type_;
  std::array<Floats, kWords> floats_;
  std::array<Numbers, kWords> doubles_;
  Words words_;
};

// Sevens, so that an element which is not written shows.
Array output(Context& context, Type type, std::int64_t length) {
  const auto count = static_cast<std::size_t>(length);
  if (type == Type::U32) return context.array(Words(count, 7));
  return type == Type::F32 ? context.array(Floats(count, 7)) : context.array(Numbers(count, 7));
}

Numbers numbers_of(const Array& array) {
  const auto widened = [](const auto& values) { return Numbers(values.begin(), values.end()); };
  if (array.type() == Type::U32) return widened(array.to_vector<std::uint32_t>());
  return array.type() == Type::F32 ? widened(array.to_vector<float>()) : array.to_vector<double>();
}

using Operands = std::vector<Array>;

struct Case {
  std::string name;
  Type out_type;
  std::int64_t out_length;
  std::vector<Input> inputs;
  std::function<std::optional<Scalar>(const Array& out, const Operands& in)> call;
};

auto without_result(const std::function<void(const Array&, const Operands&)>& call) {
  return [=](const Array& out, const Operands& in) {
    call(out, in);
    return std::optional<Scalar>();
  };
}

std::vector<Case> map_cases(const Trial& trial) {
  std::vector<Case> cases;
  const auto map = [&](const char* name, const std::vector<Input>& inputs, auto call) {
    cases.push_back({name, trial.type, trial.length, inputs, without_result(call)});
  };
  using Unary = std::pair<const char*, void (*)(const Array&, const Array&)>;
  for (const Unary& each : std::initializer_list<Unary>{{"copy", copy},
                                                        {"abs", abs},
                                                        {"neg", neg},
                                                        {"sign", sign},
                                                        {"relu", relu},
                                                        {"floor", floor},
                                                        {"ceil", ceil},
                                                        {"sqrt", sqrt},
                                                        {"round", round},
                                                        {"rsqrt", rsqrt},
                                                        {"exp", exp},
                                                        {"expm1", expm1},
                                                        {"log", log},
                                                        {"log1p", log1p},
                                                        {"sin", sin},
                                                        {"cos", cos},
                                                        {"tan", tan},
                                                        {"tanh", tanh},
                                                        {"sigmoid", sigmoid}}) {
    map(each.first, {kX}, [=](auto& out, auto& in) { each.second(out, in[0]); });
  }
  for (const auto& each : {std::pair{"add", &add}, {"sub", &sub}, {"mul", &mul}, {"div", &div}}) {
    map(each.first, {kX, kY}, [=](auto& out, auto& in) { each.second(out, in[0], in[1]); });
  }
  const bool is_finite = trial.is_finite;
  map("scale", {kX}, [](auto& out, auto& in) { scale(out, in[0], 0.3); });
  map("clip", {kX}, [=](auto& out, auto& in) { clip(out, in[0], is_finite ? -0.0 : -0.7, is_finite ? 0.7 : 0.0); });
  map("fill", {}, [=](auto& out, auto&) { fill(out, is_finite ? 1e-42 : -0.0); });
  map("sequence", {}, [](auto& out, auto&) { sequence(out, -3.3, 0.1); });
  map("fill_uniform", {}, [](auto& out, auto&) { fill_uniform(out, 0xfedcba98); });
  return cases;
}

std::vector<Case> all_cases(const Trial& trial) {
  std::vector<Case> cases = map_cases(trial);
  const auto writes = [&](const char* name, Type type, std::int64_t length, const std::vector<Input>& inputs,
                          auto call) { cases.push_back({name, type, length, inputs, without_result(call)}); };
  for (const auto& each : {std::pair{"sum", &sum}, {"max", &max}, {"min", &min}}) {
    cases.push_back({each.first, trial.type, 0, {kX}, [=](auto&, auto& in) { return each.second(in[0]); }});
  }
  for (const auto& each : {std::pair{"sum_axis", &sum_axis},
                           {"prod_axis", &prod_axis},
                           {"mean_axis", &mean_axis},
                           {"max_axis", &max_axis},
                           {"min_axis", &min_axis},
                           {"argmax_axis", &argmax_axis},
                           {"argmin_axis", &argmin_axis}}) {
    writes(each.first, trial.type, trial.length / trial.axis, {kMatrix},
           [=](auto& out, auto& in) { each.second(out, in[0], trial.axis, trial.inner); });
  }
  const std::int64_t bins = trial.is_finite ? 5000 : 10;
  writes("histogram", Type::U32, bins, {kX}, [](auto& out, auto& in) { histogram(out, in[0], -1.1, 2.5); });
  const std::int64_t room = trial.is_finite ? trial.length / 3 : trial.length + 2;
  cases.push_back(
      {"compact", trial.type, room, {kY, kWords}, [](auto& out, auto& in) { return compact(out, in[0], in[1]); }});

  if (trial.type == Type::F64) return cases;  // The rest have no float type.
  writes("fill_words", Type::U32, trial.length, {}, [](auto& out, auto&) { fill_words(out, 99); });
  for (const auto& each : {std::pair{"inclusive_scan", &inclusive_scan}, {"exclusive_scan", &exclusive_scan}}) {
    writes(each.first, Type::U32, trial.length, {kWords}, [=](auto& out, auto& in) { each.second(out, in[0]); });
  }
  return cases;
}

enum class Layout : std::uint8_t {
  Fused,  // The calls share their inputs, and so their loops.
  Apart,  // Each has its own, so none fuses. One scope still compiles them all at once.
};

struct Outcome {
  Plan plan;
  std::map<std::string, Numbers> results;
};

Outcome run(Context& context, const Trial& trial, Layout layout, const std::vector<Case>& cases) {
  const Inputs inputs(trial);
  std::map<Input, Array> latest;
  std::vector<Operands> operands;
  Operands outs;
  for (const Case& each : cases) {
    if (layout == Layout::Apart) latest.clear();
    Operands& own = operands.emplace_back();
    for (const Input input : each.inputs) {
      if (!latest.contains(input)) latest.emplace(input, inputs.copy_of(input, context));
      own.push_back(latest.at(input));
    }
    outs.push_back(output(context, each.out_type, each.out_length));
  }
  std::vector<std::optional<Scalar>> scalars;
  Outcome outcome{context.fuse([&] {
    for (std::size_t i = 0; i < cases.size(); ++i) scalars.push_back(cases[i].call(outs[i], operands[i]));
  })};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    Numbers& result = outcome.results[cases[i].name] = numbers_of(outs[i]);
    if (const std::optional<Scalar>& scalar = scalars[i]) result.push_back(scalar->value());
  }
  return outcome;
}

Outcome run(Context& context, const Trial& trial, Layout layout) {
  return run(context, trial, layout, all_cases(trial));
}

/// The first position from `start` on where the bits differ, or the size. Any NaN is like any other.
std::size_t first_unlike(const Numbers& a, const Numbers& b, std::size_t start) {
  const std::size_t size = a.size();
  if (start == size || std::memcmp(&a[start], &b[start], (size - start) * sizeof(double)) == 0) return size;
  const auto is_like = [](double x, double y) {
    return x == y ? std::signbit(x) == std::signbit(y) : std::isnan(x) && std::isnan(y);
  };
  while (start < size && is_like(a[start], b[start])) ++start;
  return start;
}

/// Judges results by the interpreter's, and by the determinism report of each function alone.
class Gate {
 public:
  explicit Gate(Type type) : type_(type) {
    const Trial empty{type};
    for (const Case& each : all_cases(empty)) {
      const Plan plan = run(context_, empty, Layout::Apart, {each}).plan;
      for (const Variation& row : determinism(plan.program.value(), {.fp = FpMode::Exact}).variations) {
        ulps_[each.name] += row.ulps.value();
      }
    }
  }

  const std::map<std::string, int>& ulps() const { return ulps_; }

  /// The first difference of each function that fails.
  std::vector<std::string> failures(const Trial& trial, const Outcome& outcome) {
    if (!expected_.contains(trial)) expected_[trial] = run(context_, trial, Layout::Fused);
    std::vector<std::string> found;
    for (const auto& [name, expected] : expected_[trial].results) {
      const Numbers& actual = outcome.results.at(name);
      const int ulps = ulps_.contains(name) ? ulps_.at(name) : 0;
      for (std::size_t i = 0; (i = first_unlike(expected, actual, i)) < expected.size(); ++i) {
        if (std::abs(actual[i] - expected[i]) < allowed(name, expected[i], ulps)) continue;
        found.push_back(fmt::format("{}[{}] of {} is {}, expected {}", name, i, trial.length, actual[i], expected[i]));
        break;
      }
    }
    return found;
  }

 private:
  // The bound is on the math function's own result, which two of the formulas go on to use.
  double allowed(const std::string& name, double expected, int ulps) const {
    if (ulps == 0 || expected == 0 || !std::isfinite(expected)) return 0;
    const bool is_f32 = type_ == Type::F32;
    double magnitude = std::abs(expected);
    if (name == "expm1" && is_f32) magnitude = 2 * std::max(magnitude, expected + 1);
    if (name == "sigmoid") magnitude *= 4;
    const int exponent = std::max(std::ilogb(magnitude), is_f32 ? -126 : -1022);
    return std::ldexp(ulps + 0.5, exponent - (is_f32 ? 23 : 52));
  }

  Type type_;
  Context context_ = reference_context();
  std::map<std::string, int> ulps_;
  std::map<Trial, Outcome> expected_;
};

/// Sets the number of OpenMP threads, in the runtime that generated code links, for as long as it lives.
class Threads {
 public:
  explicit Threads(int count) { library_.function<void(int)>("set_threads")(count); }
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads() { library_.function<void(int)>("set_threads")(usual_); }

 private:
  core::Library library_{core::compile({core::host_compiler(), {"-shared", "-fPIC", "-fopenmp"}, {"threads.cpp", R"(
    #include <omp.h>
    extern "C" int threads() { return omp_get_max_threads(); }
    extern "C" void set_threads(int count) { omp_set_num_threads(count); })"}})};
  int usual_ = library_.function<int()>("threads")();
};

class Differential : public testing::TestWithParam<Type> {
 protected:
  static void TearDownTestSuite() { gates.clear(); }
  static Gate& gate() { return gates.try_emplace(GetParam(), GetParam()).first->second; }

  static void expect_to_pass(Context& context) {
    for (const Trial& trial : trials(GetParam())) {
      EXPECT_THAT(gate().failures(trial, run(context, trial, Layout::Fused)), testing::IsEmpty()) << "fused";
      EXPECT_THAT(gate().failures(trial, run(context, trial, Layout::Apart)), testing::IsEmpty()) << "apart";
    }
  }

 private:
  static inline std::map<Type, Gate> gates;  // The interpreter is slow, so the tests share its results.
};

TEST_P(Differential, TheCpuAgreesOnAnyNumberOfThreads) {
  Context context = context_on(Target::Cpu);
  const Trial large{GetParam(), 3 * 7 * 14'287, 7, 14'287, true};  // Even a copy is worth threads.
  std::optional<Outcome> alone;
  for (const int count : {1, 2, 7}) {
    SCOPED_TRACE(fmt::format("{} threads", count));
    const Threads threads(count);
    expect_to_pass(context);
    for (const Layout layout : {Layout::Fused, Layout::Apart}) {
      const Outcome outcome = run(context, large, layout);
      if (!alone) alone = outcome;
      for (const auto& [name, result] : outcome.results) {
        const Numbers& first = alone->results.at(name);
        EXPECT_EQ(first_unlike(first, result, 0), first.size()) << name;
      }
    }
  }
}

TEST_P(Differential, TheEmulatorAgrees) {
  Context context = context_on(Target::CudaEmulated);
  expect_to_pass(context);
}

TEST_P(Differential, AGpuAgrees) {
  if (const auto reason = core::why_no_gpu()) GTEST_SKIP() << "no GPU: " << *reason;
  Context context = context_on(Target::Cuda);
  expect_to_pass(context);
}

TEST_P(Differential, NvrtcCompilesEveryFunction) {
  if (!core::has_nvrtc()) GTEST_SKIP() << "no NVRTC";
  Context context = context_on(Target::CudaEmulated);
  const Plan plan = run(context, {GetParam()}, Layout::Fused).plan;
  const Code code = emit(plan.program.value(), {.target = Target::Cuda, .fp = FpMode::Exact});
  EXPECT_THAT(core::compile_to_cubin({code.source_name, code.source}, "sm_90", {"-std=c++17"}),
              testing::StartsWith("\177ELF"));
}

TEST_P(Differential, OnlyTheMathFunctionsHaveARow) {
  using testing::Key;
  EXPECT_THAT(gate().ulps(), testing::ElementsAre(Key("cos"), Key("exp"), Key("expm1"), Key("log"), Key("log1p"),
                                                  Key("sigmoid"), Key("sin"), Key("tan"), Key("tanh")));
}

INSTANTIATE_TEST_SUITE_P(Types, Differential, testing::Values(Type::F32, Type::F64),
                         [](const auto& info) { return info.param == Type::F32 ? "f32" : "f64"; });

TEST(Gate, CoversEveryFunctionBothFusedAndApart) {
  Context context = context_on(Target::Interpreter);
  const Plan apart = run(context, {}, Layout::Apart).plan;
  EXPECT_EQ(std::set(apart.calls.begin(), apart.calls.end()).size(), kFunctionCount);
  EXPECT_EQ(apart.groups.size(), kFunctionCount);
  const Plan fused = run(context, {}, Layout::Fused).plan;
  EXPECT_THAT(fused.groups, testing::Contains(testing::SizeIs(testing::Ge(29)))) << to_text(fused);
}

TEST(Gate, CatchesOneWrongBitAndAnErrorBeyondTheBound) {
  Gate gate(Type::F32);
  Context context = reference_context();
  const Trial trial{Type::F32, 255, 17, 5, true};
  const Outcome right = run(context, trial, Layout::Apart);
  const auto failures_if_off_by = [&](const std::string& name, int ulps) {
    Outcome wrong = right;
    double& value = wrong.results.at(name).back();
    value = std::bit_cast<float>(std::bit_cast<int>(static_cast<float>(value)) + ulps);
    return gate.failures(trial, wrong).size();
  };
  EXPECT_EQ(failures_if_off_by("sum", 0), 0);
  EXPECT_EQ(failures_if_off_by("sum", 1), 1);
  EXPECT_EQ(failures_if_off_by("div", 1), 1);
  EXPECT_EQ(failures_if_off_by("exp", gate.ulps().at("exp")), 0);
  EXPECT_EQ(failures_if_off_by("exp", gate.ulps().at("exp") + 1), 1);

  Outcome other_zero = right;
  *std::ranges::find(other_zero.results.at("relu"), 0.0) = -0.0;
  EXPECT_EQ(gate.failures(trial, other_zero).size(), 1);
}

}  // namespace
}  // namespace sdfuse::algorithms
