#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <fstream>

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

// One list of sizes often serves several programs, so a stray name is no error.
Program load(const Request& request, Progress& progress, const char* next_activity) {
  if (request.file != "-") progress.show("reading");  // Someone may be typing there.
  Program program = Program::load_as(request.file, request.source_language);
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

}  // namespace

ExitStatus opt_command(const Request& request, Progress& progress) {
  const Program program = optimize(load(request, progress, "optimizing"), request.options);
  if (request.output && request.output != "-") {
    program.save(*request.output);
  } else {
    print(progress, request.json ? program.to_json() : program.to_text());
  }
  return ExitStatus::Done;
}

ExitStatus emit_command(const Request& request, Progress& progress) {
  const Code code = emit(load(request, progress, "generating code"), request.options);
  const std::filesystem::path folder = request.output.value_or(".");
  save(code, folder, request.with_fortran);
  std::string files =
      fmt::format("{}\n{}\n", (folder / code.source_name).string(), (folder / code.header_name).string());
  if (request.with_fortran) files += (folder / code.fortran_name).string() + "\n";
  if (const auto& file = request.saved_choices) {
    save_choices(*file, code.choices);
    files += *file + "\n";
  }
  print(progress, request.json ? to_json(code) : files);
  return ExitStatus::Done;
}

ExitStatus run_command(const Request& request, Progress& progress) {
  const Program program = load(request, progress, "compiling");
  Arguments arguments = inputs_for(program, request);
  const Executable executable(program, request.options);
  progress.show("running");
  explain_crashes();
  const std::vector<double> seconds = executable.time(arguments, request.repeats);
  if (request.output) arguments.save(program, *request.output);
  if (request.json) {
    std::vector<std::string> numbers(seconds.size());
    std::ranges::transform(seconds, numbers.begin(), [](double number) { return fmt::format("{}", number); });
    print(progress, fmt::format("{{\"seconds\": [{}]}}\n", joined(numbers, ", ")));
  } else {
    print(
        progress,
        fmt::format("{}: {:.3f} ms{}{}\n", without_controls(program.name()), 1e3 * std::ranges::min(seconds),
                    seconds.size() > 1 ? fmt::format(", the best of {} runs", seconds.size()) : "",
                    request.options.target == Target::CudaEmulated ? " (emulated, so no guide to a GPU's time)" : ""));
  }
  return ExitStatus::Done;
}

ExitStatus tune_command(const Request& request, Progress& progress) {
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

ExitStatus check_command(const Request& request, Progress& progress) {
  const Program program = load(request, progress, "checking");
  const Options& options = request.options;
  const Verdict verdict = request.input ? check(program, Arguments::load(program, *request.input, options), options)
                                        : check(program, options);
  if (request.json) print(progress, to_json(verdict));
  if (!verdict.passed) complain(progress, request.file + ": " + to_text(verdict));
  if (verdict.passed && !request.json) print(progress, without_controls(program.name()) + ": " + to_text(verdict));
  return verdict.passed ? ExitStatus::Done : ExitStatus::Failed;
}

ExitStatus explain_command(const Request& request, Progress& progress) {
  const Report report = explain(load(request, progress, "measuring"), request.options);
  print(progress, request.json ? to_json(report)
                               : to_text(report, {.color = takes_color(stdout), .complete = request.lists_all}));
  return ExitStatus::Done;
}

ExitStatus viz_command(const Request& request, Progress& progress) {
  save_picture(load(request, progress, "drawing"), *request.output, request.options, request.picture);
  return ExitStatus::Done;
}

ExitStatus launch_command(const Request& request, Progress& progress) {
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
