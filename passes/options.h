#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/target.h"
#include "graph/program.h"
#include "graph/remark.h"

namespace sdfuse::core {

enum class FpMode : std::uint8_t {
  Exact,    ///< The same bits as the unoptimized program, for any thread count.
  Precise,  ///< No contraction and no reordering of ordered code.
  Fast,     ///< Also allows FMA and reassociation.
};

/// What a schedule has chosen for each kernel: by the number of its node and the name of the choice, the value for each
/// time that it came up. The last value stands for any further times.
using Choices = std::map<std::int64_t, std::map<std::string, std::vector<std::int64_t>>>;

struct Options {
  Device device = Device::Cpu;
  std::string arch = "sm_90";
  bool optimize = true;  ///< False for -O0.
  FpMode fp = FpMode::Precise;
  /// Symbols and scalar inputs fixed at compile time. They leave the program's interface.
  std::map<std::string, Value> defines;
  /// Expected values of symbols. They steer choices; the result stays valid for all sizes.
  Sizes hints;
  /// Conditions on the program's symbols, to add to its own assumptions.
  std::vector<Expr> assumptions;
  std::set<Rule> disabled;
  /// Loops that the user asserts to be independent, as `INDEX` or `INDEX@LINE`.
  std::vector<std::string> independent;
  /// The size of the CPU's last cache. Data beyond it is prefetched and streamed, and smaller blocks follow from it.
  std::int64_t cache_bytes = CpuFigures::kLastCacheBytes;
  std::int64_t core_cache_bytes = CpuFigures::kCoreCacheBytes;
  /// Threads per CUDA block along x, y and z, instead of the shape that occupancy suggests.
  std::optional<std::array<int, 3>> block_shape;
  /// The most registers for a thread of any CUDA kernel, and of single kernels by the number of their node.
  std::optional<int> max_registers;
  std::map<int, int> max_registers_of;
  /// The schedule takes these instead of its own.
  Choices choices;
  /// How the generated code is built: for which `-march`, with which further flags, and against which CBLAS.
  std::string cpu = "native";
  std::vector<std::string> flags;
  std::vector<std::string> blas = {"-lblas"};
  /// Lets Program::foreign reach a compiler.
  bool allow_foreign_source = false;
  /// Asked before each fusion, lift and pack, perhaps more than once. It forbids one by returning why.
  std::function<std::optional<std::string>(const Remark& proposal)> veto;
  /// Told of each pass after it has run.
  std::function<void(std::string_view pass, double seconds)> on_pass;
  /// Stops optimizing after this many applied rewrites, so that a bisection can find a faulty one.
  std::optional<int> rewrite_limit;
  /// The rounds after which the optimizer gives up on a fixpoint. By default, far more than any program has needed.
  std::optional<std::int64_t> most_rounds;
  /// Validates the graph after every pass.
  bool verify_each = false;
};

}  // namespace sdfuse::core
