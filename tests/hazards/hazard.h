#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "passes/optimize.h"
#include "tests/support/support.h"

namespace sdfuse::core {

/// A program that tempts an optimizer into a wrong answer. It may call `sort(in from, inout to)`, and `observe(...)`,
/// whose calls and arguments count as results.
class Hazard {
 public:
  /// Changes the random inputs before a run.
  using Prepare = std::function<void(Arguments&)>;

  /// Expects every argument to end as it does without optimization, before and after the schedule, with maps shuffled.
  /// It tries both devices, `exact` and `precise`, each way of fusing by itself, and all sizes that the assumptions
  /// allow among 0, 1, 2, a prime and a large one, which is 137 for the levels `K`.
  explicit Hazard(std::string_view text, Prepare prepare = {});

  const Program& before() const { return before_; }
  /// With the default options.
  const Program& after() const { return optimized_.program; }
  const std::vector<Remark>& remarks() const { return optimized_.remarks; }
  Optimized without(std::set<Rule> rules) const;

  /// What the optimized program leaves in an argument.
  std::vector<double> result(const std::string& name, const Sizes& sizes) const;
  /// How often the optimized program executes things.
  Counts counts(const Sizes& sizes) const;
  /// Expects the interpreter's results from the generated code too, on the CPU and on emulated CUDA.
  void expect_same_when_compiled(const std::vector<Sizes>& sizes) const;

 private:
  Arguments inputs(const Sizes& sizes) const;
  void expect_same_results(FpMode fp) const;

  Program before_;
  Prepare prepare_;
  Optimized optimized_;
};

/// The transients whose shape mentions `symbol`, by the names that they had in the input.
std::set<std::string> arrays_over(const std::string& symbol, const Program& program);
/// The loops, at any depth, whose bounds mention `symbol`.
int loops_over(const std::string& symbol, const Program& program);

/// Among remarks: a refusal for one of these reasons that names the container and two accesses with their lines.
testing::Matcher<const std::vector<Remark>&> Refuses(const std::string& container, const std::set<Reason>& reasons);

void PrintTo(const Remark& remark, std::ostream* out);

}  // namespace sdfuse::core
