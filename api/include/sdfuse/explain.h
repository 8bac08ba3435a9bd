#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sdfuse/determinism.h"
#include "sdfuse/program.h"

#pragma GCC visibility push(default)
namespace sdfuse {

/// A node of the input, and where its source is. Line 0 means unknown.
struct Place {
  int node = 0;
  std::string file;
  int line = 0;
  int column = 0;
  std::string source;  ///< The text of that line, if the file is at hand.
};

/// Why a rule was not applied.
struct Refusal {
  struct Access {
    std::string text;  ///< Such as `write t[i + 1]`.
    Place place;
  };
  std::string reason;  ///< A fixed word, such as `dependence`.
  std::string container;
  std::vector<Access> accesses;
  std::string witness;  ///< An offending pair of iterations.
  std::string remedy;   ///< What would lift the refusal.
};

struct Remark {
  std::string rule;
  std::string message;
  std::vector<Place> places;
  std::optional<Refusal> refusal;  ///< Absent if the rule was applied.
  double bytes = 0;                ///< The estimated traffic saved, or that a refusal leaves.
};

struct Figures {
  std::int64_t kernels = 0;          ///< Launch sites: a loop's body once, a pack once, library calls and copies too.
  std::int64_t temporary_bytes = 0;  ///< The workspace.
  double traffic_bytes = 0;          ///< The cost model's estimate of the bytes moved to and from memory.
};

/// One place where the generated code launches a kernel. Where its launches differ, the figures are their means.
struct KernelLaunch {
  std::string kernel;  ///< As a profiler shows it.
  std::int64_t blocks = 0;
  int threads = 0;         ///< Of one block.
  std::int64_t times = 0;  ///< In one call of the program.
  double bytes = 0;        ///< The estimated traffic of one launch.
  bool guessed = false;    ///< Data decide the blocks or the times.
  Place place;
  std::optional<int> max_registers;  ///< Of a thread, if the options or their check of resources cap them.
};

/// Something that will keep a large GPU from its speed.
struct GpuWarning {
  /// `narrow-grid`, `one-thread`, `wait-in-loop`, `many-launches`, `uncoalesced` or `indirect`.
  std::string kind;
  std::string kernel;  ///< Empty where the host's code is at fault.
  std::string message;
  std::string cause;
  Place place;
};

/// What one call of the optimized program does on a GPU.
struct GpuReport {
  std::vector<KernelLaunch> launches;  ///< Those that happen at the report's sizes.
  std::int64_t waits = 0;              ///< How often the host waits for the device.
  std::int64_t library_calls = 0;      ///< Matrix products in cuBLAS.
  std::vector<GpuWarning> warnings;
};

struct Report {
  std::string program;
  std::map<std::string, std::int64_t> sizes;  ///< At which the figures hold. A symbol without a size counts as 1024.
  Figures before;                             ///< Without optimization.
  Figures after;
  std::vector<Remark> remarks;
  Determinism determinism;
  std::vector<std::string> guessed_sizes;  ///< The symbols without a size.
  int guessed_loops = 0;                   ///< Loops whose length data decide, and on which the traffic rests.
  std::optional<GpuReport> gpu;            ///< For the CUDA targets.
};

/// What optimizing does to the program, and what it leaves undone.
Report explain(const Program& program, const Options& options = {});

/// Set fields by name: later releases add to them.
struct TextStyle {
  bool color = false;     ///< With the escape sequences of a terminal.
  bool complete = false;  ///< Lists every remark, instead of the costliest refusals.
};

/// For people: the figures, then what was left undone, costliest first.
std::string to_text(const Report& report, const TextStyle& style = {});
/// All of it but the text of source lines.
std::string to_json(const Report& report);

}  // namespace sdfuse
#pragma GCC visibility pop
