#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)
namespace sdfuse {

enum class Target : std::uint8_t {
  Cpu,           ///< C++ with OpenMP.
  Cuda,          ///< Running it needs a GPU.
  CudaEmulated,  ///< The same CUDA source, run and checked on the host. Its times mean nothing.
  Interpreter,   ///< The reference semantics. It needs no compiler.
};

enum class FpMode : std::uint8_t {
  Exact,    ///< The same bits as the unoptimized program on that target, for any thread count.
  Precise,  ///< No contraction and no reordering of ordered code.
  Fast,     ///< Also allows FMA and reassociation.
};

using Number = std::variant<std::int64_t, double>;

/// A fusion that the optimizer has proved legal and expects to pay.
struct Proposal {
  std::string rule;
  std::string message;
  std::vector<int> nodes;  ///< The loops or statements of the input that stand for its parts.
  double bytes = 0;        ///< The estimated traffic that it saves.
};

/// Set fields by name: later releases add to them.
struct Options {
  Target target = Target::Cpu;
  /// The CUDA architecture, such as `sm_80`. If empty, it is that of the GPU that runs the program. Without a GPU,
  /// and on the emulator, it is then `sm_90`.
  std::string arch;
  bool optimize = true;
  FpMode fp = FpMode::Precise;
  /// Symbols and scalar inputs fixed at compile time. They leave the generated interface.
  std::map<std::string, Number> defines;
  /// Values of symbols for the cost model, for reports, and for loading or generating arguments. The code stays valid
  /// for all sizes. Names that the program lacks are ignored.
  std::map<std::string, std::int64_t> sizes;
  /// Conditions on symbols, such as `N % 8 == 0`. The optimizer may rely on them, and each call checks them.
  std::vector<std::string> assumptions;
  /// Names from rules().
  std::set<std::string> disabled_rules;
  /// Threads per CUDA block along x, y and z, instead of the shape that occupancy suggests.
  std::optional<std::array<int, 3>> block_shape;
  /// For CUDA: compiles with NVRTC, and splits the packs and fusions that spill or lose too much occupancy.
  bool check_resources = false;
  /// Lets the C++ source that a program carries be emitted, compiled and run. It can do whatever this process can.
  bool allow_foreign_source = false;
  /// Returns true to forbid a fusion, a lift or a pack. It may be asked about one more than once.
  std::function<bool(const Proposal&)> veto;
  /// Told of each of the optimizer's passes after it has run. The names may change between releases.
  std::function<void(std::string_view pass, double seconds)> on_pass;
  /// The CPU to compile for, as `-march` names it, such as `znver3` or `x86-64-v3`.
  std::string cpu = "native";
  /// Further arguments for the compiler, which for Target::Cuda is nvcc. They follow sdfuse's own, and so override
  /// them.
  std::vector<std::string> flags;
  /// The linker arguments that give CBLAS, such as `-L/opt/blis/lib` and `-lblis`.
  std::vector<std::string> blas = {"-lblas"};
  /// Code::choices of an earlier run, perhaps edited. Their sizes count where `sizes` has none.
  std::string choices;
  /// Asserts that the iterations of these loops, each `INDEX` or `INDEX@LINE`, are independent, and that their scratch
  /// is private. Nothing proves it, but check() tests it.
  std::vector<std::string> independent;
  /// The most registers for a thread of any CUDA kernel, from 32 to 255. More warps then fit, but values may spill.
  std::optional<int> max_registers;
  /// The bytes of a core's own cache and of the last one, which size the CPU's tiles. Otherwise 512 KiB and 32 MiB.
  std::optional<std::array<std::int64_t, 2>> caches;
};

/// Sets an option from text, as a configuration file or a command line gives it. The keys are `target`, `arch`,
/// `optimize`, `fp`, `define`, `size`, `disable`, `assume`, `block`, `max-registers`, `check-resources`,
/// `allow-foreign-source`, `cpu`, `caches`, `choices`, `independent`, `flags` and `blas`. The last two take words with
/// a shell's quotes; `flags` adds to those before.
void set_option(Options& options, const std::string& key, const std::string& value);

struct Rule {
  std::string name;
  std::string summary;
};
/// The optimizer's rewrites.
std::vector<Rule> rules();

}  // namespace sdfuse
#pragma GCC visibility pop
