#pragma once

#include <optional>
#include <vector>

#include "api/algorithms/lower.h"
#include "runtime/loaded_entry.h"
#include "sdfuse/algorithms.h"

namespace sdfuse::core::arrays {

/// One structure, optimized and compiled for one target.
class CompiledPlan {
 public:
  /// `gpu` is that of a CUDA target, and must outlive the plan. Throws Error if the target's compiler fails.
  CompiledPlan(const Structure& structure, Inner inner, Target target, Options options, Gpu* gpu);

  /// What holds for every run.
  const algorithms::Plan& report() const { return report_; }

  std::size_t workspace_size(const Sizes& sizes) const;
  /// One pointer for each argument of lower()'s program. On a GPU it only enqueues the work.
  void run(const std::vector<void*>& arguments, const Sizes& sizes, void* workspace) const;

 private:
  Gpu* gpu_;
  Program optimized_;
  std::optional<LoadedEntry> entry_;  ///< Absent for the interpreter.
  algorithms::Plan report_;
};

}  // namespace sdfuse::core::arrays
