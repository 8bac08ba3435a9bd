#pragma once

#include <vector>

#include "codegen/generate.h"
#include "passes/optimize.h"
#include "sdfuse/explain.h"

namespace sdfuse {

/// A program at each stage of one compilation.
struct Stages {
  core::Program optimized;
  core::Program scheduled;
  core::GeneratedCode code;
  std::vector<core::Remark> remarks;  ///< The optimizer's, then the schedule's.
  Figures figures;
};

/// The value of every symbol in a report: the one given, or the cost model's default.
core::Sizes report_sizes(const core::Program& program, const Options& options, const core::Sizes& hints);
/// The symbols for which that is a guess.
std::vector<std::string> guessed_sizes(const core::Program& program, const Options& options);

Stages compile_stages(const core::Program& program, const core::Options& options, const core::Sizes& sizes);

}  // namespace sdfuse
