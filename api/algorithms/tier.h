#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/algorithms/compiled_plan.h"

namespace sdfuse::core::arrays {

/// One target of a preference list, with its device, its plans and the memory that they share.
class Tier {
 public:
  /// A submission that is ready to run.
  struct Launch {
    const CompiledPlan* plan = nullptr;
    bool was_cached = false;
    std::size_t workspace_bytes = 0;
    std::vector<void*> arrays;  ///< For each operand, where this target finds it.
  };

  Tier(Target target, const algorithms::Settings& settings);

  /// Opens the device, compiles, and brings the arrays over. Throws Error if the target cannot run the submission, and
  /// has then changed no element.
  Launch prepare(const Submission& submission);
  /// Views and results have their new values when this returns.
  void run(const Submission& submission, const Launch& launch);

  /// As the command line spells it.
  std::string_view name() const;

 private:
  struct Plans {
    CompiledPlan general;
    std::optional<CompiledPlan> for_rows;  ///< Made at the same time, so that no later size compiles anything.
  };

  void open_gpu();
  const Plans& compile(const Structure& structure);
  void* place(Storage& array, const Structure::Operand& use, std::size_t number);

  Target target_;
  Options options_;
  std::unique_ptr<Gpu> gpu_;
  std::map<Structure, Plans> plans_;
  // Failures are kept, so that a list which starts with a missing target costs little for each call.
  std::string why_closed_;
  std::map<Structure, std::string> refusals_;
  Buffer workspace_;
  std::vector<Buffer> copies_;  ///< Of views and results on the GPU, by operand.
};

std::string_view name_of(Target target);

}  // namespace sdfuse::core::arrays
