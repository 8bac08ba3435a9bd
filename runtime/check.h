#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "passes/schedule/schedule.h"
#include "runtime/executable.h"

namespace sdfuse::core {

struct CheckResult {
  std::int64_t compared = 0;      ///< Elements of written arguments.
  std::int64_t not_a_number = 0;  ///< Those of them that are NaN without optimization.
  double tolerance = 0;
  std::string difference;  ///< Empty if the check passed.
  std::string cause;
};

/// The stages under test, which a test of the check itself replaces by faulty ones.
struct Stages {
  std::function<Optimized(const Program&, const Options&)> optimize = core::optimize;
  std::function<Optimized(const Program&, const Options&)> schedule = core::schedule;
  std::function<std::unique_ptr<Executable>(const Program&, const Options&, Backend)> compile = make_executable;
};

/// Runs the program with and without optimization on each set of inputs: on `backend`, or else in the interpreter with
/// maps shuffled. On a difference it bisects Options::rewrite_limit for the first rewrite that causes it.
/// Throws Error if the program itself fails in the interpreter, so that compiled code never runs out of bounds.
CheckResult check_optimization(const Program& program, std::span<const Arguments> inputs, const Options& options,
                               std::optional<Backend> backend, const Stages& stages = {});

/// The relative difference that floats may show under this mode.
double tolerance_of(const Program& program, FpMode mode);

}  // namespace sdfuse::core
