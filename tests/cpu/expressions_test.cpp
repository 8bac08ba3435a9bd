#include <cmath>
#include <limits>

#include "codegen/c/expressions.h"
#include "graph/print.h"
#include "runtime/loaded_entry.h"
#include "tests/cpu/cpu_support.h"

namespace sdfuse::core {
namespace {

std::vector<Value> edge_values(Type type) {
  if (type == Type::Bool) return {Value::boolean(false), Value::boolean(true)};
  std::vector<Value> values{Value::lowest(type), Value::highest(type)};
  for (const int small : {0, 1, -1, 2, -3, 7, 8, 64}) values.push_back(convert(Value::integer(small), type));
  if (!is_float(type)) return values;
  for (const double real : {-0.0, 0.1, 2.5, -3.5, 1e-44, 1e30, std::numeric_limits<double>::quiet_NaN()}) {
    values.push_back(Value::real(real, type));
  }
  return values;
}

std::optional<Expr> if_well_typed(Op op, std::vector<Expr> operands) {
  try {
    return Expr::make(op, std::move(operands));
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Every operation on `a` and `b`, with constant second operands where the emitter treats those specially.
std::vector<Expr> all_operations(const Expr& a, const Expr& b) {
  std::vector<Expr> exprs;
  const auto add = [&](Op op, std::vector<Expr> operands) {
    if (auto expr = if_well_typed(op, std::move(operands))) exprs.push_back(*expr);
  };
  for (auto code = static_cast<int>(Op::Not); code <= static_cast<int>(Op::Atanh); ++code) {
    const auto op = static_cast<Op>(code);
    add(op, info(op).arity == 1 ? std::vector{a} : std::vector{a, b});
    if (op == Op::FloorDiv || op == Op::Mod || op == Op::Sub || op == Op::Lt || op == Op::BitAnd) {
      for (const Value value : edge_values(a.type())) add(op, {a, Expr::constant(value)});
    }
  }
  for (const int exponent : {0, 1, 2, 5, -3, 2000}) add(Op::PowInt, {a, Expr::integer(exponent)});
  add(Op::PowInt, {a, Expr::make(Op::Select, {Expr::cast(Type::Bool, b), Expr::integer(3), Expr::integer(-2)})});
  for (const Type type : {Type::Bool, Type::I8, Type::U16, Type::I32, Type::U64, Type::F32, Type::F64}) {
    const bool may_be_out_of_range = is_float(a.type()) && is_integer(type);
    if (!may_be_out_of_range && type != a.type()) exprs.push_back(Expr::cast(type, a));
  }
  // A division of a widened value is narrowed again.
  for (const std::int64_t divisor : {std::int64_t{7}, std::int64_t{-7}, std::int64_t{300}, std::int64_t{3} << 31}) {
    if (!is_integer(a.type()) || a.type() == Type::I64) break;
    for (const Op op : {Op::FloorDiv, Op::Mod}) add(op, {Expr::cast(Type::I64, a), Expr::integer(divisor)});
  }
  // Results used again, where C would have promoted them.
  for (const Op inner : {Op::Add, Op::Neg, Op::BitNot, Op::BitXor, Op::Not}) {
    const auto part = if_well_typed(inner, info(inner).arity == 1 ? std::vector{a} : std::vector{a, b});
    if (!part) continue;
    for (const Op outer : {Op::Lt, Op::Sub, Op::Mul, Op::BitAnd}) add(outer, {*part, b});
    add(Op::Sub, {b, *part});
    add(Op::Neg, {*part});
  }
  return exprs;
}

void expect_interpreters_bits(Type of_operands, bool under_masks) {
  const std::vector<Value> values = edge_values(of_operands);
  const auto count = static_cast<std::int64_t>(values.size());
  Program program{.name = "operations", .symbols = {"N"}};
  const Expr i = Expr::variable("i");
  const auto argument = [&](const std::string& name, Type type, Role role) {
    return Expr::load(program.arguments.emplace_back(make_container({name, type, {Expr::variable("N")}, role})), {i});
  };
  const Expr a = argument("a", of_operands, Role::In);
  const Expr b = argument("b", of_operands, Role::In);
  Loop loop{under_masks ? LoopKind::Map : LoopKind::For, "i", Expr::integer(0), Expr::variable("N")};
  for (const Expr& expr : all_operations(a, b)) {
    loop.body.nodes.push_back(make_node(
        {},
        Tasklet{argument("r" + std::to_string(loop.body.nodes.size()) + " " + to_string(expr), expr.type(), Role::Out),
                expr}));
  }
  program.body.nodes = {make_node({}, loop)};

  Arguments inputs = random_inputs(program, {{"N", count * count}});
  for (std::int64_t n = 0; n < count * count; ++n) {
    inputs.arrays.at("a").set(n, values[static_cast<std::size_t>(n / count)]);
    inputs.arrays.at("b").set(n, values[static_cast<std::size_t>(n % count)]);
  }
  const Options exact = choosing("masks", 1, program, {.fp = FpMode::Exact});
  const Program after = scheduled(program, exact);
  const GeneratedCode code = generate(after, exact);
  EXPECT_EQ(code.source.find("sdf_v::store") != std::string::npos, under_masks);
  std::vector<std::string> flags{"-O1", "-Wall", "-Wextra", "-Werror"};
  // The sanitizer traps where the code leans on undefined behaviour.
  if (!under_masks) flags.insert(flags.end(), {"-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"});
  const LoadedEntry entry(after, Device::Cpu, library_job(code, flags));
  Arguments actual = inputs.clone();
  std::vector<void*> pointers;
  pointers.reserve(program.arguments.size());
  for (const ContainerPtr& each : program.arguments) pointers.push_back(actual.arrays.at(each->name).data());
  ASSERT_EQ(entry.run(pointers, inputs.sizes, nullptr), 0);
  EXPECT_EQ(first_difference(program, interpreted(program, inputs), actual), std::nullopt);
}

class Operations : public testing::TestWithParam<Type> {};

TEST_P(Operations, GiveTheInterpretersBitsWithoutWarnings) { expect_interpreters_bits(GetParam(), false); }

INSTANTIATE_TEST_SUITE_P(Types, Operations,
                         testing::Values(Type::Bool, Type::I8, Type::I32, Type::I64, Type::U8, Type::U16, Type::U32,
                                         Type::U64, Type::F32, Type::F64),
                         [](const auto& type) { return std::string(name_of(type.param)); });

TEST(Expressions, GiveTheInterpretersBitsUnderMasks) {
  for (const Type type : {Type::Bool, Type::I8, Type::U32, Type::I64, Type::F32, Type::F64}) {
    SCOPED_TRACE(name_of(type));
    expect_interpreters_bits(type, true);
  }
}

TEST(Expressions, LiteralsAreShortAndExact) {
  EXPECT_EQ(c_literal(Value::real(0.1, Type::F32)), "0.1f");
  EXPECT_EQ(c_literal(Value::real(0.1 + 0.2)), "0.30000000000000004");
  EXPECT_EQ(c_literal(Value::real(-0.0)), "-0.0");
  EXPECT_EQ(c_literal(Value::lowest(Type::I64)), "(-9223372036854775807 - 1)");
}

TEST(Expressions, IndexValuesWrapAndUnchosenArmsAreNotEvaluated) {
  const Program program = parse(R"(symbol N; in a: i64[N]; out r, q: i64[N]
    map i in 0:N {
      r[i] = i * 6364136223846793005 // 1000003 + (100000 if i > 2 else 1) * 100000
      q[i] = a[(i * 6364136223846793005) % N] + (a[i - 1000000000000] if i < 0 else 0)
    })");
  const Arguments inputs = random_inputs(program, {{"N", 37}});
  EXPECT_EQ(first_difference(program, interpreted(program, inputs), compiled_run(program, inputs)), std::nullopt);
}

void expect_same_without_avx512(const Program& program, const Arguments& inputs, const std::string& helper) {
  const Program after = scheduled(program);
  const GeneratedCode code = generate(after, {});
  EXPECT_THAT(code.source, testing::HasSubstr(helper));
  const LoadedEntry entry(after, Device::Cpu, library_job(code, {"-U__AVX512DQ__"}));
  Arguments actual = inputs.clone();
  run_entry(entry, program, actual);
  EXPECT_EQ(first_difference(program, interpreted(program, inputs), actual), std::nullopt);
}

TEST(Expressions, VectorLoopsRoundLongIntegersOnce) {
  const Program program = parse(R"(symbol N; in a: i64[N]; out narrow: f32[N]; out wide: f64[N]
    map i in 0:N { narrow[i] = f32(a[i]); wide[i] = f64(a[i]) })");
  std::vector<std::uint64_t> values;  // Around each power of two, and the ties above it in both types.
  for (int exponent = 0; exponent < 64; ++exponent) {
    const std::uint64_t power = std::uint64_t{1} << exponent;
    for (const std::uint64_t tie : {power >> 24, 3 * (power >> 24), power >> 53, 3 * (power >> 53), power}) {
      for (const int step : {-1, 0, 1}) values.insert(values.end(), {power + tie + step, 0 - (power + tie + step)});
    }
  }
  Arguments inputs = random_inputs(program, {{"N", std::ssize(values)}});
  for (std::int64_t n = 0; n < std::ssize(values); ++n) {
    inputs.arrays.at("a").set(n, Value::integer(static_cast<std::int64_t>(values[n])));
  }
  expect_same_without_avx512(program, inputs, "sdf_real<float>(");
}

TEST(Expressions, VectorLoopsTruncateFloatsToLongIntegers) {
  const Program program = parse("symbol N; in a: f64[N]; out r: i64[N]; map i in 0:N { r[i] = i64(a[i]) }");
  std::vector<double> values{-0.0, -0x1p63};
  for (int exponent = -2; exponent < 63; ++exponent) {
    const double power = std::ldexp(1.0, exponent);
    for (const double value : {power, power + 0.5, 1.7 * power, std::nextafter(2 * power, 0.0)}) {
      values.insert(values.end(), {value, -value});
    }
  }
  Arguments inputs = random_inputs(program, {{"N", std::ssize(values)}});
  for (std::int64_t n = 0; n < std::ssize(values); ++n) inputs.arrays.at("a").set(n, Value::real(values[n]));
  expect_same_without_avx512(program, inputs, "sdf_whole<int64_t>(");
}

TEST(Expressions, ExactLeavesMathCallsToTheLibrary) {
  const Program program = parse(R"(symbol N; in a: f64[N]; out r, q: f64[N]
    map i in 0:N { r[i] = exp(a[i]) + pow(a[i], 2.0) + sin(a[i]) * cos(a[i]); q[i] = cbrt(0.3) + tanh(0.7) + erfc(1.9) })");
  const Arguments inputs = random_inputs(program, {{"N", 5000}});
  EXPECT_EQ(
      first_difference(program, interpreted(program, inputs), compiled_run(program, inputs, {.fp = FpMode::Exact})),
      std::nullopt);
}

}  // namespace
}  // namespace sdfuse::core
