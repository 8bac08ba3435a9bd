#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "cli/request.h"
#include "sdfuse/sdfuse.h"

namespace sdfuse::cli {
namespace {

void print(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stdout); }

std::string joined(const std::vector<std::string>& words, const std::string& separator) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : separator) + word;
  return text;
}

// One list of sizes often serves several programs, so a stray name is no error.
Program load(const Request& request) {
  Program program = Program::load(request.file);
  const std::vector<Parameter> parameters = program.parameters();
  for (const auto& [name, size] : request.options.sizes) {
    if (std::ranges::count(program.symbols(), name) + std::ranges::count(parameters, name, &Parameter::name) > 0)
      continue;
    fmt::print(stderr, "sdfuse: warning: --size {} is ignored: the symbols of '{}' are [{}]\n", name, program.name(),
               joined(program.symbols(), ", "));
  }
  return program;
}

}  // namespace

ExitStatus opt_command(const Request& request) {
  const Program program = optimize(load(request), request.options);
  if (request.output && request.output != "-") {
    program.save(*request.output);
  } else {
    print(request.json ? program.to_json() : program.to_text());
  }
  return ExitStatus::Done;
}

ExitStatus emit_command(const Request& request) {
  const Code code = emit(load(request), request.options);
  const std::filesystem::path folder = request.output.value_or(".");
  save(code, folder);
  print(request.json
            ? to_json(code)
            : fmt::format("{}\n{}\n", (folder / code.source_name).string(), (folder / code.header_name).string()));
  return ExitStatus::Done;
}

ExitStatus run_command(const Request& request) {
  const Program program = load(request);
  Arguments arguments = request.input ? Arguments::load(program, *request.input, request.options)
                                      : Arguments::generate(program, request.options);
  const std::vector<double> seconds = Executable(program, request.options).time(arguments, request.repeats);
  if (request.output) arguments.save(program, *request.output);
  if (request.json) {
    std::vector<std::string> numbers(seconds.size());
    std::ranges::transform(seconds, numbers.begin(), [](double number) { return fmt::format("{}", number); });
    print(fmt::format("{{\"seconds\": [{}]}}\n", joined(numbers, ", ")));
  } else {
    print(
        fmt::format("{}: {:.3f} ms{}{}\n", program.name(), 1e3 * std::ranges::min(seconds),
                    seconds.size() > 1 ? fmt::format(", the best of {} runs", seconds.size()) : "",
                    request.options.target == Target::CudaEmulated ? " (emulated, so no guide to a GPU's time)" : ""));
  }
  return ExitStatus::Done;
}

ExitStatus check_command(const Request& request) {
  const Program program = load(request);
  const Options& options = request.options;
  const Verdict verdict = request.input ? check(program, Arguments::load(program, *request.input, options), options)
                                        : check(program, options);
  if (request.json) print(to_json(verdict));
  if (!verdict.passed) fmt::print(stderr, "sdfuse: {}: {}", request.file, to_text(verdict));
  if (verdict.passed && !request.json) print(program.name() + ": " + to_text(verdict));
  return verdict.passed ? ExitStatus::Done : ExitStatus::Failed;
}

ExitStatus explain_command(const Request& request) {
  const Report report = explain(load(request), request.options);
  print(request.json ? to_json(report) : to_text(report));
  return ExitStatus::Done;
}

ExitStatus launch_command(const Request& request) {
  const Cubin cubin = Cubin::load(request.file);
  print(request.json ? to_json(cubin) : to_text(cubin));
  ExitStatus status = ExitStatus::Done;
  for (const Kernel& kernel : cubin.kernels()) {
    if (kernel.refusal.empty()) continue;
    fmt::print(stderr, "sdfuse: {}: kernel '{}' cannot be launched: {}\n", request.file, kernel.name, kernel.refusal);
    status = ExitStatus::Failed;
  }
  return status;
}

}  // namespace sdfuse::cli
