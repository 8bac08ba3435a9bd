#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "tests/cpu/cpu_support.h"

namespace sdfuse::core {
namespace {

/// Row `n` of `o` holds call `n` on `x` and `y`.
Program calling(const std::vector<std::string>& calls, Type type) {
  std::string text = fmt::format("symbol N; in x, y: {0}[N]; out o: {0}[{1}, N]\n", name_of(type), calls.size());
  for (std::size_t n = 0; n < calls.size(); ++n) text += fmt::format("map i in 0:N {{ o[{}, i] = {} }}\n", n, calls[n]);
  return parse(text);
}

std::vector<std::string> all_math_calls() {
  std::vector<std::string> calls;
  for (auto op = static_cast<int>(Op::Pow); op <= static_cast<int>(Op::Atanh); ++op) {
    const OpInfo& function = info(static_cast<Op>(op));
    calls.push_back(fmt::format("{}(x[i]{})", function.spelling, function.arity == 2 ? ", y[i]" : ""));
  }
  for (const char* exponent : {"0.5", "-0.5", "0.0", "1.0", "-1.0", "2.0", "3.0", "4.0", "1.5", "2.5", "0.25"}) {
    calls.push_back(fmt::format("pow(x[i], {})", exponent));
  }
  calls.emplace_back("pow(2.0, x[i])");
  return calls;
}

template <typename T>
std::vector<double> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<double> values{Limits::quiet_NaN()};
  for (const T value : {T{0}, T{0.5}, T{1}, T{2}, T{3}, T{90}, T{720}, static_cast<T>(1e22), Limits::denorm_min(),
                        Limits::min() / 4, Limits::min(), Limits::max(), Limits::infinity()}) {
    values.insert(values.end(), {value, -value});
  }
  return values;
}

template <typename T>
bool is_close(double actual, double expected) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::signbit(actual) != std::signbit(expected)) return false;
  if (std::isinf(expected) || expected == 0) return actual == expected;
  using Limits = std::numeric_limits<T>;
  return std::abs(actual - expected) <=
         8 * std::max<double>(std::abs(expected) * Limits::epsilon(), Limits::denorm_min());
}

// An odd number of values puts each in every lane, and some in the loop's remainder.
template <typename T>
void expect_special_values_right(Type type) {
  const std::vector<std::string> calls = all_math_calls();
  const Program program = calling(calls, type);
  const std::vector<double> values = special_values<T>();
  const std::int64_t count = std::ssize(values);
  Arguments inputs = random_inputs(program, {{"N", count * count}});
  for (std::int64_t i = 0; i < count * count; ++i) {
    inputs.arrays.at("x").set(i, Value::real(values[i % count], type));
    inputs.arrays.at("y").set(i, Value::real(values[i / count], type));
  }
  const Arguments expected = interpreted(program, inputs);
  for (const std::int64_t masks : {0, 1}) {
    const Arguments actual = compiled_run(program, inputs, choosing("masks", masks, program));
    for (std::int64_t at = 0; at < expected.arrays.at("o").size(); ++at) {
      ASSERT_PRED2(is_close<T>, actual.arrays.at("o").get(at).as_real(), expected.arrays.at("o").get(at).as_real())
          << calls[at / count / count] << " of " << values[at % count] << " and " << values[at / count % count];
    }
  }
}

TEST(CpuMath, SpecialValuesAreRightInEveryLane) {
  expect_special_values_right<float>(Type::F32);
  expect_special_values_right<double>(Type::F64);
}

TEST(CpuMath, AnExponentThatOnlyTheCompilerKnowsKeepsItsSpecialCases) {
  const Program program =
      parse("symbol N; in x: f64[N]; out o: f64[N]; map i in 0:N { tmp e: f64; e = 0.5; o[i] = pow(x[i], e) }");
  Arguments inputs = random_inputs(program, {{"N", 19}});
  for (int i = 0; i < 19; ++i) inputs.arrays.at("x").set(i, Value::real(i % 2 == 0 ? -HUGE_VAL : -0.0));
  EXPECT_EQ(first_difference(program, interpreted(program, inputs), compiled_run(program, inputs), {}), std::nullopt);
}

// Streamed stores cut a loop where its target crosses a cache line, and each row starts elsewhere in one.
TEST(CpuMath, BitsDependNeitherOnAddressesNorOnThePlaceInALoop) {
  constexpr std::int64_t kPeriod = 13;
  for (const Type type : {Type::F32, Type::F64}) {
    const std::vector<std::string> calls = all_math_calls();
    const Program program = calling(calls, type);
    for (const Options& options : {Options{.optimize = false}, Options{.fp = FpMode::Fast, .cache_bytes = 0}}) {
      const std::int64_t length = 80 * kPeriod + 3;
      Arguments inputs = random_inputs(program, {{"N", length}});
      for (const char* name : {"x", "y"}) {
        Array& array = inputs.arrays.at(name);
        for (std::int64_t i = kPeriod; i < length; ++i) array.set(i, array.get(i - kPeriod));
      }
      const Arguments results = compiled_run(program, inputs, options);
      const Array& o = results.arrays.at("o");
      for (std::int64_t at = 0; at < o.size(); ++at) {
        const Value first = o.get(at / length * length + at % length % kPeriod);
        ASSERT_TRUE(o.get(at) == first || (std::isnan(first.as_real()) && std::isnan(o.get(at).as_real())))
            << calls[at / length] << " at " << at % length;
      }
    }
  }
}

TEST(CpuMath, LogGammaLeavesTheGlobalSignAlone) {
  const Program program = calling({"lgamma(x[i] * 0.0 - 0.5)"}, Type::F64);
  const Arguments inputs = random_inputs(program, {{"N", 9}});
  signgam = 7;
  EXPECT_NEAR(compiled_run(program, inputs).arrays.at("o").get(8).as_real(), 1.2655121234846454, 1e-14);
  EXPECT_EQ(signgam, 7);
}

}  // namespace
}  // namespace sdfuse::core
