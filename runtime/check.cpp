#include "runtime/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "graph/traverse.h"
#include "graph/validate.h"
#include "passes/context.h"
#include "passes/normalize/independent.h"
#include "runtime/compare.h"
#include "runtime/foreign_source.h"
#include "runtime/independence.h"
#include "runtime/interpreter.h"

namespace sdfuse::core {
namespace {

void count_results(const Program& program, const Arguments& results, CheckResult& counts) {
  for (const ContainerPtr& argument : program.arguments) {
    if (argument->role == Role::In) continue;
    const Array& array = results.arrays.at(argument->name);
    counts.compared += array.size();
    for (std::int64_t position = 0; is_float(array.type()) && position < array.size(); ++position) {
      counts.not_a_number += std::isnan(array.get(position).as_real()) ? 1 : 0;
    }
  }
}

// One set of inputs, and what the unoptimized program makes of it in the interpreter.
class Trial {
 public:
  Trial(const Program& plain, const Arguments& inputs, const InterpreterOptions& settings, double tolerance)
      : plain_(plain),
        inputs_(inputs),
        settings_(settings),
        expected_(inputs.clone()),
        tolerance_{tolerance, tolerance} {
    interpret(plain, expected_, settings);
  }

  const Arguments& expected() const { return expected_; }

  /// How the program, interpreted with its maps shuffled, departs from the expected results. Empty if it does not.
  std::string interpreted_difference(const Program& program) const {
    return difference(expected_, [&](Arguments& arguments) {
      validate(program);
      interpret(program, arguments, {.shuffle_seed = 1, .functions = settings_.functions});
    });
  }

  std::string compiled_difference(Executable& plain, Executable& optimized) const {
    Arguments expected = inputs_.clone();
    plain.run(expected);
    return difference(expected, [&](Arguments& arguments) { optimized.run(arguments); });
  }

 private:
  std::string difference(const Arguments& expected, const std::function<void(Arguments&)>& run) const {
    Arguments actual = inputs_.clone();
    try {
      run(actual);
    } catch (const Error& error) {
      return error.what();
    }
    const std::optional<Difference> first = first_difference(plain_, expected, actual, tolerance_);
    return first ? to_string(*first) : "";
  }

  const Program& plain_;
  const Arguments& inputs_;
  const InterpreterOptions& settings_;
  Arguments expected_;
  Tolerance tolerance_;
};

std::string first_bad_rewrite(const Program& program, const Optimized& optimized, const Trial& trial, Options options,
                              const Stages& stages) {
  std::vector<Remark> applied = optimized.remarks;
  std::erase_if(applied, [](const Remark& remark) { return remark.refusal.has_value(); });
  const auto limits = std::views::iota(0, static_cast<int>(applied.size()) + 1);
  const auto first_bad = std::ranges::partition_point(limits, [&](int limit) {
    options.rewrite_limit = limit;
    return trial.interpreted_difference(stages.optimize(program, options).program).empty();
  });
  if (first_bad == limits.begin() || first_bad == limits.end()) return "the optimizer, outside its counted rewrites";
  return fmt::format("rewrite {} of {}: {}", *first_bad, applied.size(),
                     to_string(applied[static_cast<std::size_t>(*first_bad - 1)]));
}

// With and without optimization an asserted loop is a map, so only its run in order can show a false assertion.
bool find_false_assertion(const Program& spelled_out, const Arguments& inputs, InterpreterOptions settings,
                          CheckResult& result) {
  if (!any_node(spelled_out.body, is_asserted)) return false;
  settings.tests_independence = true;
  Arguments arguments = inputs.clone();
  try {
    interpret(spelled_out, arguments, settings);
    return false;
  } catch (const FalseAssertion& found) {
    result.difference = found.what;
    result.cause = fmt::format("the assertion that {} is independent, which is false", describe(*found.loop));
    return true;
  }
}

}  // namespace

// Single precision anywhere limits the accuracy of every result that it may reach.
double tolerance_of(const Program& program, FpMode mode) {
  if (mode == FpMode::Exact) return 0;
  bool has_single = false;
  for_each_node(program.body, [&](const Node& node) {
    for_each_expr(node, [&](const Expr& expr, Use /*unused*/) {
      has_single = has_single || any_part(expr, [](const Expr& part) {
                     // A whole number that passes through single precision comes out the same each time.
                     return part.type() == Type::F32 && !(part.is(Op::Cast) && is_integer(part.operand(0).type()));
                   });
    });
  });
  return has_single ? kRoundingTolerance.f32 : kRoundingTolerance.f64;
}

CheckResult check_optimization(const Program& program, std::span<const Arguments> inputs, const Options& options,
                               std::optional<Backend> backend, const Stages& stages) {
  const InterpreterOptions settings{.functions = load_foreign_source(program, options)};
  Options plain_options = options;
  plain_options.optimize = false;
  const Program plain = stages.optimize(program, plain_options).program;
  const Optimized optimized = stages.optimize(program, options);
  const Program scheduled = backend ? stages.schedule(optimized.program, options).program : optimized.program;
  const auto plain_code =
      backend ? stages.compile(stages.schedule(plain, plain_options).program, plain_options, *backend) : nullptr;
  const auto optimized_code = backend ? stages.compile(scheduled, options, *backend) : nullptr;

  CheckResult result{.tolerance = tolerance_of(program, options.fp)};
  const Program spelled_out = with_assertions_spelled_out(with_loops_marked(program, options.independent));
  for (const Arguments& set : inputs) {
    if (find_false_assertion(spelled_out, set, settings, result)) break;
    const Trial trial(plain, set, settings, result.tolerance);
    count_results(plain, trial.expected(), result);
    result.difference =
        backend ? trial.compiled_difference(*plain_code, *optimized_code) : trial.interpreted_difference(scheduled);
    if (result.difference.empty()) continue;
    if (!trial.interpreted_difference(plain).empty()) {
      result.cause = "the program itself, whose result depends on the order of a map's iterations";
    } else if (!trial.interpreted_difference(optimized.program).empty()) {
      result.cause = first_bad_rewrite(program, optimized, trial, options, stages);
    } else if (!trial.interpreted_difference(scheduled).empty()) {
      result.cause = "the schedule, since the optimized program is right in the interpreter until it is scheduled";
    } else {
      result.cause = "code generation, since the scheduled program is right in the interpreter";
    }
    break;
  }
  return result;
}

}  // namespace sdfuse::core
