#include "codegen/cpu/math.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/determinism.h"
#include "analysis/effects.h"
#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

constexpr std::string_view kVectorMathSupport = R"(
// The compiler calls sdf_exp by the name for its vector width, or by the plain one for a single value. All of them
// lead to one routine of the library, so that a result does not depend on its place in a loop.
#if defined(__x86_64__) && !defined(__clang__) && __GLIBC__ == 2
#define sdf_glibc __GLIBC_MINOR__
template <typename T, int Bytes>
using sdf_lanes [[gnu::vector_size(Bytes)]] = T;

#ifdef __AVX2__
#define sdf_native(n16, n32) "_ZGVdN" #n32
#define sdf_native_bytes 32
#else
#define sdf_native(n16, n32) "_ZGVbN" #n16
#define sdf_native_bytes 16
#endif

// The linker merges the copies of one name, which must then be for the same instructions.
#if defined(__AVX512F__)
#define sdf_symbol(f) "sdf_avx512_" #f
#elif defined(__AVX2__)
#define sdf_symbol(f) "sdf_avx2_" #f
#elif defined(__AVX__)
#define sdf_symbol(f) "sdf_avx_" #f
#else
#define sdf_symbol(f) "sdf_sse_" #f
#endif

template <typename T, typename V>
static inline sdf_lanes<T, sdf_native_bytes> sdf_native_part(V whole, size_t first) {
  T values[sizeof(V) / sizeof(T)];
  __builtin_memcpy(values, &whole, sizeof whole);
  sdf_lanes<T, sdf_native_bytes> part = {};
  for (size_t i = 0; i < sizeof part / sizeof(T); ++i) part[i] = values[(first + i) % (sizeof(V) / sizeof(T))];
  return part;
}

template <typename T, typename V, typename Routine, typename... Operands>
static inline V sdf_by_routine(Routine routine, Operands... operands) {
  if constexpr (sizeof(V) == sdf_native_bytes) return routine(operands...);
  V result;
  for (size_t at = 0; at < sizeof(V); at += sdf_native_bytes) {
    const auto part = routine(sdf_native_part<T>(operands, at / sizeof(T))...);
    __builtin_memcpy(reinterpret_cast<char*>(&result) + at, &part, sizeof(V) < sizeof part ? sizeof(V) : sizeof part);
  }
  return result;
}

#define sdf_parameters_v(...) __VA_ARGS__ x
#define sdf_parameters_vv(...) __VA_ARGS__ x, __VA_ARGS__ y
#define sdf_operands_v x
#define sdf_operands_vv x, y
#define sdf_form(T, f, v, form, symbol, ...)                                             \
  [[gnu::used, gnu::visibility("hidden")]] inline __VA_ARGS__ sdf_##f##form(             \
      sdf_parameters_##v(__VA_ARGS__)) __asm__(symbol);                                  \
  inline __VA_ARGS__ sdf_##f##form(sdf_parameters_##v(__VA_ARGS__)) {                    \
    return sdf_by_routine<T, __VA_ARGS__>(sdf_##f##_routine, sdf_operands_##v);          \
  }
#define sdf_vector_form(T, f, v, isa, n) \
  sdf_form(T, f, v, _##isa, "_ZGV" #isa "N" #n #v "_" sdf_symbol(f), sdf_lanes<T, n * sizeof(T)>)
#ifdef __AVX__
#define sdf_avx_forms(T, f, v, n) sdf_vector_form(T, f, v, c, n) sdf_vector_form(T, f, v, d, n)
#else
#define sdf_avx_forms(T, f, v, n)
#endif
#ifdef __AVX512F__
#define sdf_avx512_form(T, f, v, n) sdf_vector_form(T, f, v, e, n)
#else
#define sdf_avx512_form(T, f, v, n)
#endif
#define sdf_all_forms(T, f, v, n16, n32, n64)                                                                     \
  [[gnu::const, gnu::simd("notinbranch")]] T sdf_##f(sdf_parameters_##v(T)) noexcept __asm__(sdf_symbol(f));      \
  sdf_lanes<T, sdf_native_bytes> sdf_##f##_routine(sdf_parameters_##v(sdf_lanes<T, sdf_native_bytes>)) noexcept   \
      __asm__(sdf_native(n16, n32) #v "_" #f);                                                                    \
  sdf_form(T, f, v, _single, sdf_symbol(f), T) sdf_vector_form(T, f, v, b, n16) sdf_avx_forms(T, f, v, n32)       \
  sdf_avx512_form(T, f, v, n64)
#else
#define sdf_glibc 0
#endif
)";

// glibc has had vector forms of these since 2.22, and of the other math functions since 2.35.
int first_glibc_with_vectors(Op op) {
  return op == Op::Exp || op == Op::Log || op == Op::Pow || op == Op::Sin || op == Op::Cos ? 22 : 35;
}

// Whether nothing but sums passes from one iteration to the next. A single value is quicker through the scalar form.
bool may_run_in_lanes(const Loop& loop) {
  if (loop.is_map()) return true;
  const auto feeds_own_sum = [](const Site& read) {
    const auto* tasklet = read.node->as<Tasklet>();
    return tasklet != nullptr && tasklet->target == read.memlet && tasklet->value.is(Op::Add);
  };
  const Effects effects(make_node({}, loop));
  return !breaks_out(loop.body) && std::ranges::all_of(effects.storages(), [&](const StorageEffects& storage) {
    const auto is_in_place = [&](const Site& read) {
      return read.memlet == storage.writes.front().memlet && mentions(read.memlet, loop.index);
    };
    return storage.writes.empty() || std::ranges::all_of(storage.reads, feeds_own_sum) ||
           std::ranges::all_of(storage.reads, is_in_place);
  });
}

// Declared by hand: <math.h> would take longer to compile than most kernels, and offers vector forms only under
// -ffast-math.
void declare_scalar_form(Op op, Type type, Writer& out) {
  if (op == Op::LogGamma) {
    out.comment("Unlike the library's, this one sets no global variable.");
    out.line(fmt::format("extern \"C\" {0} {1}_r({0}, int*) noexcept;", c_type(type), c_function(op, type)));
    out.open(fmt::format("static inline {0} sdf_{1}({0} x)", c_type(type), c_function(op, type)));
    out.line("int sign;");
    out.line(fmt::format("return {}_r(x, &sign);", c_function(op, type)));
    return out.close();
  }
  out.line(fmt::format("extern \"C\" [[gnu::const]] {} {}({}) noexcept;", c_type(type), c_function(op, type),
                       joined(std::vector<std::string>(info(op).arity, std::string(c_type(type))))));
}

void declare_vector_forms(Op op, Type type, Writer& out) {
  const int lanes = 16 / size_of(type);
  out.directive(fmt::format("#if sdf_glibc >= {}", first_glibc_with_vectors(op)));
  out.line(fmt::format("sdf_all_forms({}, {}, {}, {}, {}, {})", c_type(type), c_function(op, type),
                       std::string(info(op).arity, 'v'), lanes, 2 * lanes, 4 * lanes));
  out.directive("#else");
  declare_scalar_form(op, type, out);
  out.directive(fmt::format("#define sdf_{0} {0}", c_function(op, type)));
  out.directive("#endif");
}

// The library's routine for each size of register, and one lane after another where it has none.
void declare_register_forms(Op op, Type type, Writer& out) {
  const std::string function = c_function(op, type);
  const bool is_binary = info(op).arity == 2;
  declare_scalar_form(op, type, out);
  out.line("template <typename V>");
  out.open(fmt::format("static inline V sdf_v_{}(V x{})", function, is_binary ? ", V y" : ""));
  out.line(fmt::format("for (size_t at = 0; at < sizeof x / sizeof x[0]; ++at) x[at] = {}(x[at]{});", function,
                       is_binary ? ", y[at]" : ""));
  out.line("return x;");
  out.close();
  for (const auto& [bytes, instructions] : {std::pair{16, 'b'}, {32, 'd'}, {64, 'e'}}) {
    const int lanes = bytes / size_of(type);
    const std::string vector = fmt::format("sdf_vec<{}, {}>", c_type(type), lanes);
    out.directive(fmt::format("#if sdf_x86_bytes >= {} && __GLIBC__ == 2 && __GLIBC_MINOR__ >= {}", bytes,
                              first_glibc_with_vectors(op)));
    out.directive(fmt::format("[[gnu::const]] {0} sdf_v_{1}({0}{2}) noexcept __asm__(\"_ZGV{3}N{4}{5}_{1}\");", vector,
                              function, is_binary ? ", " + vector : "", instructions, lanes, is_binary ? "vv" : "v"));
    out.directive("#endif");
  }
}

}  // namespace

void CpuMath::set_loop(const Loop* loop) {
  takes_vector_forms_ = mode_ != FpMode::Exact && loop != nullptr && may_run_in_lanes(*loop);
}

// Up to the fourth power, and halves up to 2.5, the error stays within that of the library's vector forms.
Expr CpuMath::as_arithmetic(const Expr& call) const {
  if (mode_ == FpMode::Exact || !call.is(Op::Pow) || !call.operand(1).is(Op::Constant)) return {};
  const Expr& base = call.operand(0);
  const double exponent = call.operand(1).value().as_real();
  const auto raised = [](const Expr& number, double power) {
    return Expr::make(Op::PowInt, {number, Expr::integer(static_cast<std::int64_t>(power))});
  };
  if (exponent == std::floor(exponent)) return exponent >= -1 && exponent <= 4 ? raised(base, exponent) : Expr();
  if (exponent != -0.5 && exponent != 0.5 && exponent != 1.5 && exponent != 2.5) return {};
  // Unlike a square root, the power is positive for -0 and for minus infinity.
  const auto number = [&](double value) { return Expr::real(value, call.type()); };
  const Expr root = Expr::make(Op::Select, {Expr::make(Op::Eq, {base, number(-HUGE_VAL)}), number(HUGE_VAL),
                                            Expr::make(Op::Abs, {Expr::make(Op::Sqrt, {base})})});
  if (exponent < 1) return exponent < 0 ? Expr::make(Op::Div, {number(1), root}) : root;
  return Expr::make(Op::Mul, {root, raised(Expr::make(Op::Abs, {base}), exponent)});
}

std::string CpuMath::on_vectors(const Expr& call) {
  if (mode_ == FpMode::Exact || !has_vector_form(call.op())) return "";
  on_registers_.emplace(call.op(), call.type());
  return "sdf_v_" + c_function(call.op(), call.type());
}

std::string CpuMath::print_call(const Expr& call, ExprPrinter& exprs) {
  if (const Expr plain = as_arithmetic(call)) return "(" + exprs.value(plain) + ")";
  const bool is_vector = takes_vector_forms_ && has_vector_form(call.op());
  (is_vector ? vector_ : scalar_).emplace(call.op(), call.type());
  std::vector<std::string> operands;
  for (const Expr& operand : call.operands()) operands.push_back(exprs.value(operand));
  return fmt::format("{}{}({})", is_vector || call.is(Op::LogGamma) ? "sdf_" : "", c_function(call.op(), call.type()),
                     joined(operands));
}

void CpuMath::declare(const ExprPrinter& exprs, Writer& out) const {
  for (const auto* functions : {&exprs.math_functions(), &scalar_}) {
    for (const auto& [op, type] : *functions) declare_scalar_form(op, type, out);
  }
  for (const auto& [op, type] : on_registers_) declare_register_forms(op, type, out);
  if (!vector_.empty()) out.append(kVectorMathSupport);
  for (const auto& [op, type] : vector_) declare_vector_forms(op, type, out);
  out.blank();
}

}  // namespace sdfuse::core
