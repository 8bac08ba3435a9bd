#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <fstream>
#include <utility>

#include "cli/request.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "sdfuse/sdfuse.h"

namespace sdfuse::cli {
namespace {

void print(Progress& progress, const std::string& text) {
  progress.hide();
  std::fwrite(text.data(), 1, text.size(), stdout);
}

void complain(Progress& progress, const std::string& message) {
  progress.hide();
  std::fputs(("sdfuse: " + without_controls(message)).c_str(), stderr);  // Unlike fmt::print, it may fail quietly.
}

constexpr std::size_t kMostListed = 10;

std::string joined(const std::vector<std::string>& words, const std::string& separator) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : separator) + word;
  return text;
}

std::string listed(std::vector<std::string> words) {
  const std::size_t count = words.size();
  words.resize(std::min(count, kMostListed));
  return joined(words, ", ") + (count > kMostListed ? fmt::format(" and {} more", count - kMostListed) : "");
}

std::string in_lower_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return text;
}

// Fortran's names have no case, and `record%member` is `record_member`, or just `member` if nothing else is.
void respell_for_fortran(const Program& program, Options& options) {
  std::vector<std::string> names = program.symbols();
  for (const Parameter& parameter : program.parameters()) names.push_back(parameter.name);
  const auto respell = [&]<typename Map>(Map& values) {
    for (const auto& [given, value] : std::exchange(values, Map{})) {
      std::string name = in_lower_case(given);
      const std::string member = name.substr(name.rfind('%') + 1);
      std::ranges::replace(name, '%', '_');
      values[std::ranges::count(names, name) > 0 ? name : member] = value;
    }
  };
  respell(options.defines);
  respell(options.sizes);
  for (std::string& text : options.assumptions) text = in_lower_case(text);
  for (std::string& text : options.independent) text = in_lower_case(text);
  for (const auto& [name, value] : options.defines) {
    if (std::ranges::count(names, name) == 0)
      throw Error(fmt::format("-D {}: '{}' reads no such variable; --macro defines a macro", name, program.name()));
  }
}

// One list of sizes often serves several programs, so a stray name is no error.
Program load(Request& request, Progress& progress, const char* next_activity) {
  if (request.file != "-") progress.show("reading");  // Someone may be typing there.
  const bool is_fortran = !request.fortran.files.empty();
  Program program =
      is_fortran ? load_fortran(request.fortran) : Program::load_as(request.file, request.source_language);
  if (is_fortran) respell_for_fortran(program, request.options);
  const std::vector<std::string>& warnings = program.warnings();
  for (std::size_t i = 0; i < std::min(warnings.size(), kMostListed); ++i)
    complain(progress, "warning: " + warnings[i] + "\n");
  if (warnings.size() > kMostListed)
    complain(progress, fmt::format("warning: and {} more\n", warnings.size() - kMostListed));
  const std::vector<Parameter> parameters = program.parameters();
  std::vector<std::string> stray;
  for (const auto& [name, size] : request.options.sizes) {
    if (std::ranges::count(program.symbols(), name) + std::ranges::count(parameters, name, &Parameter::name) == 0)
      stray.push_back(name);
  }
  if (!stray.empty()) {
    complain(progress, fmt::format("warning: --size {} is ignored: the symbols of '{}' are [{}]\n", listed(stray),
                                   program.name(), listed(program.symbols())));
  }
  for (const auto& [argument, other] : request.in_place) program = program.in_place(argument, other);
  progress.show(next_activity);
  return program;
}

Arguments inputs_for(const Program& program, const Request& request) {
  return request.input ? Arguments::load(program, *request.input, request.options)
                       : Arguments::generate(program, request.options);
}

void save_choices(const std::string& file, const std::string& choices) {
  if (!(std::ofstream(file, std::ios::binary) << choices << std::flush))
    throw Error(file + ": cannot write the choices");
}

std::string json_list(const std::vector<double>& numbers) {
  std::vector<std::string> words(numbers.size());
  std::ranges::transform(numbers, words.begin(), [](double number) { return fmt::format("{}", number); });
  return "[" + joined(words, ", ") + "]";
}

std::string describe_times(const Program& program, const Timings& timings, const Request& request) {
  const bool has_original = !timings.original.empty();
  if (request.json) {
    return fmt::format("{{\"seconds\": {}{}}}\n", json_list(timings.generated),
                       has_original ? ", \"original_seconds\": " + json_list(timings.original) : "");
  }
  const double best = std::ranges::min(timings.generated);
  const double original = has_original ? std::ranges::min(timings.original) : 0;
  return fmt::format(
      "{}: {:.3f} ms{}{}{}\n", without_controls(program.name()), 1e3 * best,
      has_original ? fmt::format(", {:.2f} times as fast as the original's {:.3f} ms", original / best, 1e3 * original)
                   : "",
      request.repeats > 1 ? fmt::format(", the best of {} runs", request.repeats) : "",
      request.options.target == Target::CudaEmulated ? " (emulated, so no guide to a GPU's time)" : "");
}

bool has_deferred(const Program& program, Arguments& results, const Request& request) {
  const std::vector<Parameter> parameters = program.parameters();
  const auto flag = std::ranges::find(parameters, "sdfuse_deferred", &Parameter::name);
  return !request.fortran.files.empty() && flag != parameters.end() &&
         *static_cast<const std::int32_t*>(results.view(flag->name).data) != 0;
}

}  // namespace

ExitStatus opt_command(Request& request, Progress& progress) {
  const Program program = optimize(load(request, progress, "optimizing"), request.options);
  if (request.output && request.output != "-") {
    program.save(*request.output);
  } else {
    print(progress, request.json ? program.to_json() : program.to_text());
  }
  return ExitStatus::Done;
}

ExitStatus emit_command(Request& request, Progress& progress) {
  const Code code = emit(load(request, progress, "generating code"), request.options);
  const std::filesystem::path folder = request.output.value_or(".");
  save(code, folder, request.with_fortran);
  std::string files =
      fmt::format("{}\n{}\n", (folder / code.source_name).string(), (folder / code.header_name).string());
  if (!code.replacement_name.empty()) files += (folder / code.replacement_name).string() + "\n";
  if (request.with_fortran) files += (folder / code.fortran_name).string() + "\n";
  if (const auto& file = request.saved_choices) {
    save_choices(*file, code.choices);
    files += *file + "\n";
  }
  print(progress, request.json ? to_json(code) : files);
  return ExitStatus::Done;
}

ExitStatus run_command(Request& request, Progress& progress) {
  const Program program = load(request, progress, "compiling");
  Arguments arguments = inputs_for(program, request);
  Timings timings;
  if (request.times_original) timings = time_with_original(program, arguments, request.options, request.repeats);
  if (!request.times_original || request.output) {
    const Executable executable(program, request.options);
    progress.show("running");
    explain_crashes();
    const std::vector<double> seconds = executable.time(arguments, request.times_original ? 1 : request.repeats);
    if (!request.times_original) timings.generated = seconds;
    timings.was_declined = timings.was_declined || has_deferred(program, arguments, request);
  }
  if (request.output) arguments.save(program, *request.output);
  if (timings.was_declined)
    complain(progress, "warning: on these inputs the generated code leaves the call to the original\n");
  print(progress, describe_times(program, timings, request));
  return ExitStatus::Done;
}

ExitStatus tune_command(Request& request, Progress& progress) {
  const Program program = load(request, progress, "tuning");
  const auto summary = [](const Tuning& tuning) {
    return fmt::format("{:.3f} ms to {:.3f} ms in {} trials", 1e3 * tuning.untuned_seconds, 1e3 * tuning.tuned_seconds,
                       tuning.trials);
  };
  explain_crashes();
  const Tuning tuning = tune(program, inputs_for(program, request), request.options, request.seconds,
                             [&](const Tuning& so_far) { progress.show("tuning, " + summary(so_far)); });
  save_choices(request.output.value_or(""), tuning.choices);
  print(progress, request.json
                      ? fmt::format(R"({{"untuned_seconds": {}, "tuned_seconds": {}, "trials": {}, "complete": {}}})"
                                    "\n",
                                    tuning.untuned_seconds, tuning.tuned_seconds, tuning.trials, tuning.is_complete)
                      : fmt::format("{}: {}{}\n", without_controls(program.name()), summary(tuning),
                                    tuning.is_complete ? "" : ", until the time ran out"));
  return ExitStatus::Done;
}

ExitStatus check_command(Request& request, Progress& progress) {
  const Program program = load(request, progress, "checking");
  const Options& options = request.options;
  const Verdict verdict = request.input ? check(program, Arguments::load(program, *request.input, options), options)
                                        : check(program, options);
  if (request.json) print(progress, to_json(verdict));
  if (!verdict.passed)
    complain(progress, (request.fortran.files.empty() ? request.file : program.name()) + ": " + to_text(verdict));
  if (verdict.passed && !request.json) print(progress, without_controls(program.name()) + ": " + to_text(verdict));
  return verdict.passed ? ExitStatus::Done : ExitStatus::Failed;
}

ExitStatus explain_command(Request& request, Progress& progress) {
  const Report report = explain(load(request, progress, "measuring"), request.options);
  print(progress, request.json ? to_json(report)
                               : to_text(report, {.color = takes_color(stdout), .complete = request.lists_all}));
  return ExitStatus::Done;
}

ExitStatus viz_command(Request& request, Progress& progress) {
  save_picture(load(request, progress, "drawing"), *request.output, request.options, request.picture);
  return ExitStatus::Done;
}

ExitStatus launch_command(Request& request, Progress& progress) {
  const Cubin cubin = Cubin::load(request.file);
  print(progress, request.json ? to_json(cubin) : to_text(cubin));
  ExitStatus status = ExitStatus::Done;
  for (const Kernel& kernel : cubin.kernels()) {
    if (kernel.refusal.empty()) continue;
    complain(progress,
             fmt::format("{}: kernel '{}' cannot be launched: {}\n", request.file, kernel.name, kernel.refusal));
    status = ExitStatus::Failed;
  }
  return status;
}

}  // namespace sdfuse::cli
