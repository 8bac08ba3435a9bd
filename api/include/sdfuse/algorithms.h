#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "sdfuse/program.h"

// Array operations that record a graph and run it fused. docs/algorithms.md gives each one's exact meaning.
// Every function checks its arguments first, and throws Error before anything has run.
#pragma GCC visibility push(default)
namespace sdfuse::algorithms {

template <typename T>
concept Element = std::is_same_v<T, float> || std::is_same_v<T, double> || std::is_same_v<T, std::uint32_t>;

template <Element T>
constexpr Type kTypeOf = std::is_same_v<T, float>    ? Type::F32
                         : std::is_same_v<T, double> ? Type::F64
                                                     : Type::U32;

/// A handle to a flat array of F32, F64 or U32, which a Context makes. Copies name the same elements.
class Array {
 public:
  Type type() const;
  std::int64_t size() const;
  /// Whether the elements now lie in the memory of a GPU, real or emulated.
  bool is_on_device() const;

  /// Copies all elements to the host, or from it. `type` and `size` must be the array's. Not inside a scope.
  void read(void* target, Type type, std::int64_t size) const;
  void write(const void* source, Type type, std::int64_t size) const;

  template <Element T>
  std::vector<T> to_vector() const {
    std::vector<T> values(static_cast<std::size_t>(size()));
    read(values.data(), kTypeOf<T>, size());
    return values;
  }

 private:
  friend struct Access;
  struct Data;
  explicit Array(std::shared_ptr<Data> data);

  std::shared_ptr<Data> data_;
};

/// What a reduction returns. Inside a scope it has no value yet.
class Scalar {
 public:
  Type type() const;
  /// A double holds each value of each type exactly. Throws Error unless the call has run.
  double value() const;

 private:
  friend struct Access;
  explicit Scalar(Array element);

  Array element_;
};

/// Why two groups of calls did not become one.
struct Split {
  int first = 0;       ///< A call of one group.
  int second = 0;      ///< A later call, of the other.
  std::string reason;  ///< A fixed word, such as `dependence`.
  std::string message;
};

/// How a scope ran. Calls are numbered from 1.
struct Plan {
  Target target = Target::Cpu;
  std::vector<std::string> passed_over;  ///< For each target earlier in the list, why it could not run the scope.
  bool cached = false;                   ///< The context had the plan, so it optimized and compiled nothing.
  std::vector<std::string> calls;        ///< The functions' names.
  std::vector<std::vector<int>> groups;  ///< The calls that share loops. One whose result nothing needs is in none.
  std::vector<Split> splits;
  std::int64_t kernels = 0;          ///< Launch sites. A scan or a whole reduction has several; small groups share one.
  std::int64_t temporary_bytes = 0;  ///< The scratch arrays that fusion has left, and the library's own.
  std::optional<Program> program;    ///< The calls as a graph, before optimization. Absent if nothing ran.
};

std::string to_text(const Plan& plan);

/// Set fields by name: later releases add to them.
struct Settings {
  /// A call or a scope runs on the first of these that can run it.
  std::vector<Target> targets = {Target::Cuda, Target::Cpu};
  FpMode fp = FpMode::Exact;
  /// Such as `sm_80`. Empty means the GPU's own, and `sm_90` on the emulator.
  std::string arch;
  bool optimize = true;
};

/// Owns the devices and the plans. One thread at a time may use a context and its arrays, which may outlive it.
/// Separate contexts share nothing.
class Context {
 public:
  explicit Context(const Settings& settings = {});
  Context(Context&& other) noexcept;
  Context& operator=(Context&& other) noexcept;
  ~Context();

  /// Zeros. The elements move to the target that runs a call on them, and stay there.
  Array array(Type type, std::int64_t size);
  /// Such an array, with a copy of `values`.
  template <std::ranges::contiguous_range Values>
  Array array(const Values& values) {
    constexpr Type kType = kTypeOf<std::ranges::range_value_t<Values>>;
    Array result = array(kType, std::ranges::ssize(values));
    result.write(std::ranges::data(values), kType, result.size());
    return result;
  }

  /// For use inside scopes only. It is zeros at the start of each, and takes no memory if fusion removes it.
  Array scratch(Type type, std::int64_t size);

  /// The caller's host memory, which must stay valid until the calls on it have run. A GPU works on a copy, made and
  /// written back for each submission. A view of const memory cannot be written.
  Array view(void* data, Type type, std::int64_t size);
  Array view(const void* data, Type type, std::int64_t size);
  template <std::ranges::contiguous_range Values>
    requires std::ranges::borrowed_range<Values>
  Array view(Values&& values) {
    return view(std::ranges::data(values), kTypeOf<std::ranges::range_value_t<Values>>, std::ranges::ssize(values));
  }

  /// Records the calls that `body` makes, and runs them as one plan. If it throws, none of them runs.
  template <typename Body>
  Plan fuse(Body&& body) {
    begin();
    try {
      std::forward<Body>(body)();
    } catch (...) {
      discard();
      throw;
    }
    return submit();
  }

  /// The parts of fuse(). Each begin() is closed by one submit() or discard(), even if that throws. A nested scope
  /// joins the one around it, so its submit() runs nothing and returns an empty plan.
  void begin();
  Plan submit();
  void discard();

 private:
  struct Data;

  std::unique_ptr<Data> data_;
};

// Each function writes all of `out`. Its arrays have one context, and unless noted one length and one float type, to
// which the scalars are rounded. A map or a scan may write one of its inputs.

void copy(const Array& out, const Array& x);  ///< Also U32.
void fill(const Array& out, double value);    ///< Also U32.
void sequence(const Array& out, double start, double step);
/// Hashes of the key and the index: floats in [0, 1), and U32.
void fill_uniform(const Array& out, std::uint32_t key);
void fill_words(const Array& out, std::uint32_t key);

void add(const Array& out, const Array& a, const Array& b);
void sub(const Array& out, const Array& a, const Array& b);
void mul(const Array& out, const Array& a, const Array& b);
void div(const Array& out, const Array& a, const Array& b);
void scale(const Array& out, const Array& x, double factor);
void clip(const Array& out, const Array& x, double lo, double hi);

void abs(const Array& out, const Array& x);
void neg(const Array& out, const Array& x);
void sign(const Array& out, const Array& x);
void relu(const Array& out, const Array& x);
void floor(const Array& out, const Array& x);
void ceil(const Array& out, const Array& x);
void round(const Array& out, const Array& x);
void sqrt(const Array& out, const Array& x);
void rsqrt(const Array& out, const Array& x);
void exp(const Array& out, const Array& x);
void expm1(const Array& out, const Array& x);
void log(const Array& out, const Array& x);
void log1p(const Array& out, const Array& x);
void sin(const Array& out, const Array& x);
void cos(const Array& out, const Array& x);
void tan(const Array& out, const Array& x);
void tanh(const Array& out, const Array& x);
void sigmoid(const Array& out, const Array& x);

// In one fixed tree order, on every target and for any number of threads.
Scalar sum(const Array& x);
Scalar max(const Array& x);
Scalar min(const Array& x);

// `out[o * inner + n]` folds `x[(o * axis + k) * inner + n]` for ascending k. `axis` is a length, at least 1.
void sum_axis(const Array& out, const Array& x, std::int64_t axis, std::int64_t inner = 1);
void prod_axis(const Array& out, const Array& x, std::int64_t axis, std::int64_t inner = 1);
void mean_axis(const Array& out, const Array& x, std::int64_t axis, std::int64_t inner = 1);
void max_axis(const Array& out, const Array& x, std::int64_t axis, std::int64_t inner = 1);
void min_axis(const Array& out, const Array& x, std::int64_t axis, std::int64_t inner = 1);
void argmax_axis(const Array& out, const Array& x, std::int64_t axis, std::int64_t inner = 1);
void argmin_axis(const Array& out, const Array& x, std::int64_t axis, std::int64_t inner = 1);

// On U32. The sums wrap around.
void inclusive_scan(const Array& out, const Array& x);
void exclusive_scan(const Array& out, const Array& x);

/// Copies, in order, the elements of `x` whose U32 flag is not 0, as far as `out` has room, and fills the rest of it
/// with zeros. Returns the number of such flags. Also for U32.
Scalar compact(const Array& out, const Array& x, const Array& flags);

/// Adds to U32 `bins`, which divide [lo, hi) evenly. The first also counts what is below and NaN, the last what is
/// above.
void histogram(const Array& bins, const Array& x, double lo, double hi);

}  // namespace sdfuse::algorithms
#pragma GCC visibility pop
