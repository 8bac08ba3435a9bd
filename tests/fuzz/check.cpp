#include "tests/fuzz/check.h"

#include <fmt/core.h>

#include <algorithm>

#include "graph/traverse.h"
#include "graph/validate.h"
#include "io/json/json.h"
#include "io/text/text.h"
#include "passes/schedule/schedule.h"
#include "runtime/compare.h"
#include "runtime/executable.h"
#include "runtime/interpreter.h"

namespace sdfuse::core::fuzz {
namespace {

// A run of the unoptimized program that is longer than this is left out. A rewritten one that takes a hundred times
// as long has gone wrong.
constexpr std::int64_t kMostIterations = 100'000;

constexpr int kMostRewrites = 2000;

struct Mismatch {
  std::string message;
};

/// A call, and what the unoptimized program makes of it.
struct Run {
  Arguments inputs;
  Arguments expected;
};

Program unoptimized(const Trial& trial) {
  Options options = trial.options;
  options.optimize = false;
  return optimize(trial.program, options).program;
}

std::vector<Run> reference_runs(const Trial& trial) {
  const Program reference = unoptimized(trial);
  std::vector<Run> runs;
  for (const Sizes& sizes : trial.sizes) {
    Run run{inputs_for(trial, sizes), inputs_for(trial, sizes)};
    try {
      interpret(reference, run.expected, {.iteration_limit = kMostIterations});
      runs.push_back(std::move(run));
    } catch (const Error& error) {
      if (std::string_view(error.what()).find("iterations") == std::string_view::npos) throw;
    }
  }
  return runs;
}

void expect_same(const Trial& trial, const std::vector<Run>& runs, const std::function<void(Arguments&)>& execute) {
  // Whole numbers do not round, but a reordered sum may give the other zero.
  constexpr Tolerance kEitherZero{1e-30, 1e-300};
  for (const Run& run : runs) {
    Arguments actual = run.inputs;
    execute(actual);
    const Tolerance tolerance = trial.options.fp == FpMode::Exact ? Tolerance{} : kEitherZero;
    if (const auto difference = first_difference(trial.program, run.expected, actual, tolerance)) {
      throw Mismatch{to_string(*difference)};
    }
  }
}

void expect_interprets_same(const Trial& trial, const std::vector<Run>& runs, const Program& program) {
  validate(program);
  expect_same(trial, runs, [&](Arguments& arguments) {
    interpret(program, arguments, {.shuffle_seed = trial.seed, .iteration_limit = 100 * kMostIterations});
  });
}

void expect_round_trips(const Program& program) {
  const std::string text = to_text(program);
  if (to_text(parse_text(text)) != text) throw Mismatch{"the text form reads back as another program"};
  const std::string json = to_json(program);
  const Program read = parse_json(json, "random.json");
  if (to_json(read) != json || to_text(read) != text) throw Mismatch{"the JSON reads back as another program"};
}

/// Their last bits differ between the interpreter and compiled code.
bool has_math_function(const Program& program) {
  bool found = false;
  for_each_node(program.body, [&](const Node& node) {
    for_each_expr(node, [&](const Expr& expr, Use) {
      found = found || any_part(expr, [](const Expr& part) { return is_math_function(part.op()); });
    });
  });
  return found;
}

/// Each transient starts with this value everywhere.
Body prefilled(const Body& body, double value) {
  Body result{body.locals, {}};
  for (const ContainerPtr& local : body.locals) {
    std::vector<Expr> indices(local->rank());
    for (std::size_t d = 0; d < indices.size(); ++d) indices[d] = Expr::variable(fmt::format("fill{}", d));
    NodePtr node = make_node({}, Tasklet{Expr::load(local, indices), converted(local->type, Expr::real(value))});
    for (std::size_t d = 0; d < indices.size(); ++d) {
      node = make_node(
          {},
          Loop{.index = indices[d].name(), .begin = Expr::integer(0), .end = local->shape[d], .body = {{}, {node}}});
    }
    result.nodes.push_back(node);
  }
  for (const NodePtr& node : body.nodes) {
    result.nodes.push_back(map_bodies(node, [&](const Body& inner) { return prefilled(inner, value); }));
  }
  return result;
}

void note_applied(const Optimized& result, std::set<Rule>& applied) {
  for (const Remark& remark : result.remarks) {
    if (!remark.refusal) applied.insert(remark.rule);
  }
}

}  // namespace

const std::map<std::string, Check>& checks_by_name() {
  static const std::map<std::string, Check> names = {
      {"result", Check::Result},     {"round-trip", Check::RoundTrip}, {"determinism", Check::Determinism},
      {"fixpoint", Check::Fixpoint}, {"schedule", Check::Schedule},    {"compiled", Check::Compiled}};
  return names;
}

Verdict run_checks(const Trial& trial, const std::set<Check>& checks, const Optimizer& optimizer) {
  Verdict verdict;
  Check current = Check::Result;
  const auto starts = [&](Check check) { return checks.contains(check) && (current = check, true); };
  try {
    const std::vector<Run> runs = reference_runs(trial);
    Options limited = trial.options;
    limited.rewrite_limit = kMostRewrites;
    const Optimized result = optimizer(trial.program, limited);
    if (std::ssize(result.remarks) >= kMostRewrites) throw Mismatch{"the rewrites do not end"};
    const Program& program = result.program;
    note_applied(result, verdict.applied);
    if (starts(Check::Result)) expect_interprets_same(trial, runs, program);
    if (starts(Check::RoundTrip)) expect_round_trips(program);
    if (starts(Check::Determinism) && to_json(optimizer(trial.program, trial.options).program) != to_json(program)) {
      throw Mismatch{"optimizing twice gives two programs"};
    }
    Options bound = trial.options;
    bound.defines.clear();
    if (starts(Check::Fixpoint) && to_text(optimizer(program, bound).program) != to_text(program)) {
      throw Mismatch{"optimizing the result changes it"};
    }
    if (!starts(Check::Schedule) && !starts(Check::Compiled)) return verdict;
    const Optimized scheduled = schedule_within(trial.program, program, trial.options);
    note_applied(scheduled, verdict.applied);
    if (starts(Check::Schedule)) expect_interprets_same(trial, runs, scheduled.program);
    if (starts(Check::Compiled) && !has_math_function(program)) {
      const Backend backend = trial.options.device == Device::Cpu ? Backend::Cpu : Backend::CudaEmu;
      const auto executable = make_executable(scheduled.program, trial.options, backend);
      expect_same(trial, runs, [&](Arguments& arguments) { executable->run(arguments); });
    }
  } catch (const Mismatch& mismatch) {
    verdict.failure = {current, false, mismatch.message};
  } catch (const std::exception& error) {
    verdict.failure = {current, true, error.what()};
  }
  return verdict;
}

std::optional<std::string> find_flaw(const Trial& trial) {
  try {
    validate(trial.program);
    const std::vector<Run> runs = reference_runs(trial);
    if (runs.empty()) return "it runs too long";
    Trial variant = trial;
    for (const double value : {0.0, 7.0}) {
      Program program = unoptimized(trial);
      program.body = prefilled(program.body, value);
      expect_interprets_same(variant, runs, program);
      ++variant.seed;
    }
    return std::nullopt;
  } catch (const Mismatch& mismatch) {
    return "it has a race or reads what is unwritten: " + mismatch.message;
  } catch (const std::exception& error) {
    return error.what();
  }
}

std::string report(const Trial& trial, const Failure& failure) {
  const auto named = std::ranges::find(checks_by_name(), failure.check, [](const auto& entry) { return entry.second; });
  std::string text = "# " + named->first + ": ";
  for (const char letter : failure.message) text += letter == '\n' ? std::string("\n# ") : std::string(1, letter);
  return text + "\n" + to_string(trial);
}

}  // namespace sdfuse::core::fuzz
