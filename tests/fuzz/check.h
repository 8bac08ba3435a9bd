#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "passes/optimize.h"
#include "tests/fuzz/trial.h"

namespace sdfuse::core::fuzz {

enum class Check : std::uint8_t {
  Result,       ///< The optimized program is valid and computes the same in the interpreter, with maps shuffled.
  RoundTrip,    ///< It reads back unchanged from text and from JSON.
  Determinism,  ///< Optimizing twice gives the same bytes.
  Fixpoint,     ///< Optimizing the result changes nothing.
  Schedule,     ///< The scheduled program is valid and computes the same in the interpreter.
  Compiled,     ///< So does the generated code, on cpu or cuda-emu.
};
const std::map<std::string, Check>& checks_by_name();

using Optimizer = std::function<Optimized(const Program&, const Options&)>;

struct Failure {
  Check check = Check::Result;
  bool threw = false;
  std::string message;
};

struct Verdict {
  std::optional<Failure> failure;
  std::set<Rule> applied;
};

/// Stops at the first check that fails.
Verdict run_checks(const Trial& trial, const std::set<Check>& checks, const Optimizer& optimizer = optimize);

/// Why the trial's own program is not valid, as far as running it in several orders and with several values in its
/// unwritten transients can show.
std::optional<std::string> find_flaw(const Trial& trial);

/// A small trial that fails in the same way, with its failure.
std::pair<Trial, Failure> shrink(Trial trial, Failure failure, const Optimizer& optimizer = optimize);

/// The trial as a file that sdfuse reads, with the failure in a comment.
std::string report(const Trial& trial, const Failure& failure);

}  // namespace sdfuse::core::fuzz
