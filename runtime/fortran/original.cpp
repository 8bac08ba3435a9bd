#include "runtime/fortran/original.h"

#include <fmt/core.h>

#include <algorithm>
#include <cfenv>
#include <cstdlib>
#include <set>

#include "codegen/fortran/replacement.h"
#include "runtime/compare.h"
#include "runtime/interpreter.h"

namespace sdfuse::core::fortran {
namespace {

constexpr std::size_t kLongestOutput = 2000;

std::string excerpt(const std::string& output) {
  const std::string shown = output.substr(0, std::min(output.find_last_not_of(" \n") + 1, kLongestOutput));
  return shown.empty() ? "" : ":\n" + shown;
}

/// Without the program's own outputs, which the Fortran does not have.
Program numbers_only(const Routine& routine, const Program& program) {
  Program interface{.arguments = program.arguments};
  std::erase_if(interface.arguments, [&](const ContainerPtr& argument) {
    return std::ranges::none_of(
        routine.shared, [&](const Shared& shared) { return shared.name == argument->name && !shared.is_text(); });
  });
  return interface;
}

}  // namespace

Original::Original(const Routine& routine, const Program& program, std::vector<std::string> optimization)
    : routine_(routine), program_(program), flags_(std::move(optimization)), driver_(driver_of(routine, program)) {
  // The linker drops what is never called, and with it the need for whatever that calls.
  flags_.insert(flags_.end(), {"-ffunction-sections", "-fdata-sections"});
  flags_.insert(flags_.end(), routine.flags.begin(), routine.flags.end());
  for (std::size_t i = 0; i < routine.files.size(); ++i)
    objects_.push_back(
        compile(routine.files[i], with_insertions(routine.files[i], driver_.insertions[i]), fmt::format("file{}", i)));
  if (!driver_.procedures.empty()) objects_.push_back(compile({}, driver_.procedures, "driver"));
  link("original", objects_, "");
}

std::string Original::compile(const SourceFile& file, const std::string& text, const std::string& stem) const {
  workshop_.write(stem + ".f90", text);
  std::vector<std::string> words = flags_for(file, flags_);
  if (file.path.empty()) words.insert(words.end(), {"-ffree-form", "-nocpp"});
  words.insert(words.end(), {"-c", stem + ".f90"});
  const ProcessResult result = workshop_.run(routine_.compiler, words);
  if (result.status == 0) return stem + ".o";
  throw Error(fmt::format("{} cannot compile {} for the comparison{}", routine_.compiler,
                          file.path.empty() ? "the driver" : file.path.string(), excerpt(result.output)));
}

/// For what the routine names but no file defines: room for the variables of compiled modules, and procedures that
/// stop.
std::string Original::stand_ins(const std::string& messages) const {
  constexpr std::string_view kMissing = "undefined reference to `";
  std::set<std::string> names;
  for (std::size_t at = 0; (at = messages.find(kMissing, at)) != std::string::npos;) {
    at += kMissing.size();
    names.insert(messages.substr(at, messages.find('\'', at) - at));
  }
  std::string variables;
  std::string procedures;
  int number = 0;
  for (const std::string& name : names) {
    const bool is_variable = std::ranges::any_of(routine_.shared, [&](const Shared& shared) {
      return name == fmt::format("__{}_MOD_{}", shared.module, shared.path.front().name);
    });
    if (is_variable) variables += fmt::format("real(8), bind(c, name='{}') :: v{}(2**21)\n", name, ++number);
    if (!is_variable)
      procedures +=
          fmt::format("subroutine p{}() bind(c, name='{}')\nerror stop 'it calls {}, which was not given'\nend\n",
                      ++number, name, name);
  }
  return fmt::format("module sdfuse_stand_ins\n{}end\n{}", variables, procedures);
}

void Original::link(const std::string& name, std::vector<std::string> objects, const std::string& counter) const {
  // First, so that it is the one that runs if the files hold a main program too.
  objects.insert(objects.begin(), compile({}, main_program(counter), "main"));
  const auto attempt = [&] {
    std::vector<std::string> words = objects;
    words.insert(words.end(), {"-Wl,--gc-sections,--allow-multiple-definition", "-o", name});
    words.insert(words.end(), flags_.begin(), flags_.end());
    return workshop_.run(routine_.compiler, words);
  };
  ProcessResult result = attempt();
  if (result.status != 0) {
    objects.push_back(compile({}, stand_ins(result.output), "stand_ins"));
    result = attempt();
  }
  if (result.status != 0)
    throw Error(fmt::format("cannot link the {} for the comparison{}", name, excerpt(result.output)));
}

void Original::add_replacement(const Options& options) {
  const Program scheduled = schedule(optimize(program_, options).program, options).program;
  const std::string entry = entry_name(scheduled, Device::Cpu);
  Insertions insertions = driver_.insertions[routine_.home];
  insertions.emplace_back(routine_.head, head_of(routine_, program_, entry, Device::Cpu));
  const SourceFile& home = routine_.files[routine_.home];
  std::vector<std::string> objects = objects_;
  objects[routine_.home] = compile(home, with_insertions(home, insertions), "replaced");
  GeneratedCode code = generate(scheduled, options);
  code.source += bridge_of(routine_, program_, scheduled, options);
  objects.push_back(core::compile(host_job(std::move(code))).string());
  link("replacement", objects, entry + "_fortran_served");
}

Results Original::run_program(const std::string& name, const Arguments& inputs, int timed_calls) const {
  const int repeats = std::max(timed_calls, 1);
  workshop_.write(kInputFile, input_bytes(routine_, inputs, repeats));
  workshop_.write(kOutputFile, "");
  const ProcessResult process = timed_calls > 0 && std::getenv("OMP_NUM_THREADS") == nullptr
                                    ? workshop_.run("env", {"OMP_NUM_THREADS=1", "./" + name})
                                    : workshop_.run("./" + name, {});
  try {
    if (process.status != 0) throw Error("it ends with " + describe_status(process.status));
    Results results = results_in(workshop_.read(kOutputFile), routine_, program_, inputs, repeats);
    results.printed = process.output;
    return results;
  } catch (const Error& error) {
    throw Error(fmt::format("the {} fails on these inputs: {}{}", name, error.what(), excerpt(process.output)));
  }
}

OriginalCheck check_against_original(const Routine& routine, const Program& program, std::span<const Arguments> inputs,
                                     const Options& options, std::optional<Backend> backend) {
  // On the CPU the replacement tests the generated code, so it need not be compiled twice.
  const bool runs_replacement = backend == Backend::Cpu && can_replace(routine);
  OriginalCheck check{check_optimization(program, inputs, options, runs_replacement ? std::nullopt : backend)};
  CheckResult& result = check.result;
  if (!result.difference.empty()) return check;
  Original original(routine, program, {"-O1", "-ffp-contract=off"});
  if (runs_replacement) original.add_replacement(options);
  // Even in exact mode: gfortran has its own ways with powers and with constant arguments of functions.
  result.tolerance = tolerance_of(program, FpMode::Precise);
  const Program compared = numbers_only(routine, program);
  for (const Arguments& set : inputs) {
    const Results expected = original.run(set);
    const auto differs = [&](const Arguments& actual, const char* cause) {
      const auto first = first_difference(compared, expected.values, actual, {result.tolerance, result.tolerance});
      if (first) result.difference = to_string(*first) + " from the original";
      if (first) result.cause = cause;
      return first.has_value();
    };
    Arguments interpreted = set.clone();
    std::feclearexcept(FE_INVALID);
    interpret(program, interpreted);
    const bool is_invalid = std::fetestexcept(FE_INVALID) != 0;
    // An earlier set of random inputs has shown what can be shown.
    if (is_invalid && &set != inputs.data()) continue;
    const bool is_deferred = !routine.deferred.empty() && interpreted.arrays.at(routine.deferred).get(0).as_bool();
    check.was_declined = check.was_declined || is_deferred;
    const char* cause = is_invalid
                            ? "probably the inputs, which lead to a NaN: Fortran leaves its min and max undefined"
                            : "the reading of the Fortran, or a result that Fortran leaves undefined, such as that of "
                              "a variable without a value";
    if (!is_deferred && differs(interpreted, cause)) break;
    if (!runs_replacement) continue;
    const Results replaced = original.run_replacement(set);
    check.was_declined = check.was_declined || !replaced.was_served;
    if (differs(replaced.values, is_invalid ? cause : "the replacement")) {
      const CheckResult compiled = check_optimization(program, inputs, options, backend);
      if (!compiled.cause.empty()) result.cause = compiled.cause;
      break;
    }
    if (replaced.texts == expected.texts && replaced.printed == expected.printed) continue;
    result.difference = "a message is not the original's";
    result.cause = "the replacement";
    break;
  }
  return check;
}

}  // namespace sdfuse::core::fortran
