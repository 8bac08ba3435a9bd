#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cstdio>
#include <fstream>
#include <sstream>

#include "cli/request.h"
#include "sdfuse/sdfuse.h"

namespace sdfuse::cli {
namespace {

template <typename T>
std::optional<T> number_in(std::string_view text) {
  T number{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  return status == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// These readers throw the usage error that CLI11 completes with the option's name.
[[noreturn]] void reject(const std::string& text, std::string_view wanted) {
  throw CLI::ValidationError(fmt::format("'{}' is not {}", text, wanted));
}

int read_count(const std::string& text) {
  const int count = number_in<int>(text).value_or(0);
  if (count < 1) reject(text, "a count of 1 or more");
  return count;
}

SourceLanguage read_language(const std::string& text) {
  if (text != "python" && text != "fortran") reject(text, "python or fortran");
  return text == "python" ? SourceLanguage::Python : SourceLanguage::Fortran;
}

std::pair<std::string, std::string> read_pair(const std::string& text) {
  const std::size_t sign = text.find('=');
  if (sign == std::string::npos) reject(text, "two names with = between them");
  return {text.substr(0, sign), text.substr(sign + 1)};
}

std::string rule_list() {
  std::string text = "Rules, for --disable:";
  for (const Rule& rule : rules()) text += fmt::format("\n  {:<14}{}", rule.name, rule.summary);
  return text;
}

// An option with one value, which may be repeated.
CLI::Option* add_option(CLI::App& command, const std::string& names, const std::string& value, const std::string& help,
                        const std::function<void(const std::string&)>& read) {
  return command.add_option(names, help)
      ->type_name(value)
      ->each(read)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

void add_shared_options(CLI::App& command, Options& options) {
  const auto add = [&](const char* flag, const char* key, const char* value, const char* help) {
    add_option(command, flag, value, help,
               [&options, key, emits = command.get_name() == "emit"](const std::string& text) {
                 try {
                   set_option(options, key, text);
                 } catch (const Error& error) {
                   throw CLI::ValidationError(error.what());
                 }
                 if (emits && options.target == Target::Interpreter) reject(text, "a target with code");
               });
  };
  add("--target", "target", "TARGET", "cpu (default), cuda, cuda-emu (CUDA checked on the host) or interp");
  add("--arch", "arch", "ARCH", "The CUDA architecture (default the GPU's, or sm_90 without one)");
  add("--cpu", "cpu", "CPU", "The CPU to compile for, as -march names it (default native)");
  add("--caches", "caches", "CORE,LAST", "The sizes of a core's cache and the last one, or native (default 512K,32M)");
  add("--flags", "flags", "WORDS", "Further arguments for the compiler, such as '-g -mtune=znver3'");
  add("--blas", "blas", "WORDS", "The CBLAS to link: a name such as openblas, or linker arguments (default -lblas)");
  add("-O", "optimize", "LEVEL", "-O0 turns optimization off; -O1 is the default");
  add("--fp", "fp", "MODE", "exact (the bits of -O0), precise (default) or fast (FMA, reassociation)");
  add("-D", "define", "NAME=VALUE", "Fix a symbol or a scalar input at compile time");
  add("--size", "size", "NAME=VALUE", "A symbol's value for this run or report; the code suits all sizes");
  add("--assume", "assume", "CONDITION", "What holds of the symbols in every call, such as 'N >= 4'");
  add("--independent", "independent", "INDEX[@LINE]",
      "Assert that these loops are parallel, with private scratch; check tests it");
  add("--disable", "disable", "RULE", "Switch off one of the rules below");
  add("--block", "block", "X,Y,Z", "Threads per CUDA block, instead of what occupancy suggests");
  add("--max-registers", "max-registers", "COUNT", "The most registers for a CUDA thread, so that more warps fit");
  add_option(command, "--choices", "FILE", "Schedule each kernel as this file from --save-choices says",
             [&](const std::string& file) {
               std::ostringstream text;
               if (!(text << std::ifstream(file, std::ios::binary).rdbuf()))
                 reject(file, "a file with choices that can be read");
               options.choices = text.str();
             });
  command.add_flag_callback(
      "--check-resources", [&] { options.check_resources = true; },
      "Compile with NVRTC, and split or cap CUDA kernels that spill or lose occupancy");
  command.add_flag_callback(
      "--allow-foreign-source", [&] { options.allow_foreign_source = true; },
      "Trust the C++ that the graph carries: emit, compile and run it");
}

void add_fortran_options(CLI::App& command, FortranSources& sources) {
  const auto add = [&](const char* names, const char* value, const char* help,
                       const std::function<void(const std::string&)>& read) {
    add_option(command, names, value, help, read)->group("Fortran");
  };
  add("--entry", "NAME", "The routine to read; needless if it alone is called by no other",
      [&](const std::string& text) { sources.entry = text; });
  add("-I", "DIR", "A folder with include files or compiled modules",
      [&](const std::string& text) { sources.include_folders.emplace_back(text); });
  add("--macro", "NAME[=VALUE]", "Define a macro for the preprocessor",
      [&](const std::string& text) { sources.macros.push_back(text); });
  add("--fortran-flags", "WORDS", "Further arguments for gfortran, such as -fdefault-real-8",
      [&](const std::string& text) {
        Options split;
        try {
          set_option(split, "flags", text);
        } catch (const Error& error) {
          throw CLI::ValidationError(error.what());
        }
        sources.flags.insert(sources.flags.end(), split.flags.begin(), split.flags.end());
      });
}

void read_stage(const std::string& text, PictureOptions& picture) {
  if (const auto rewrites = number_in<int>(text); rewrites && *rewrites >= 0) {
    picture.rewrites = rewrites;
    return;
  }
  const std::map<std::string, Stage> stages = {
      {"input", Stage::Input}, {"optimized", Stage::Optimized}, {"scheduled", Stage::Scheduled}};
  if (!stages.contains(text)) reject(text, "input, optimized, scheduled or a number of rewrites");
  picture.stage = stages.at(text);
}

void add_picture_options(CLI::App& command, PictureOptions& picture) {
  add_option(command, "--stage", "STAGE",
             "input, optimized (default), scheduled, or a number of rewrites to stop after",
             [&](const std::string& text) { read_stage(text, picture); });
  command.add_flag_callback(
      "--compare", [&] { picture.compare = true; }, "Draw the input beside it, as a page always does");
  command.add_flag_callback("--unfold", [&] { picture.unfold = true; }, "Open every scope, however large the graph is");
  add_option(command, "--source-dir", "DIR", "Look here first for the source files that the graph names",
             [&](const std::string& text) { picture.source_folders.emplace_back(text); });
  command.add_flag_callback("--no-source", [&] { picture.quote_source = false; }, "Quote no source lines in the page");
}

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", fmt::format("sdfuse {}", version()));
    app_.require_subcommand(0, 1);
    add_commands();
    app_.footer(
        "Run 'sdfuse COMMAND --help' for a command's options. For example:\n"
        "  sdfuse explain model.sdfgz --size N=4096\n"
        "  sdfuse emit model.sdfgz --target cuda -o generated\n"
        "Exit status: 0 done, 1 bad input or a failed check, 2 bad usage.");
  }

  std::variant<Request, ExitStatus> parse(int count, const char* const* words) {
    try {
      app_.parse(count, words);
      sort_files();
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() == 0) {
        app_.exit(error);
        return ExitStatus::Done;
      }
      const auto chosen = app_.get_subcommands();
      std::fprintf(stderr, "sdfuse: %s\nRun 'sdfuse %s--help' for the usage.\n", error.what(),
                   (chosen.empty() ? "" : chosen.front()->get_name() + " ").c_str());
      return ExitStatus::BadUsage;
    }
    if (request_.command != nullptr) return request_;
    std::fputs(app_.help().c_str(), stderr);
    return ExitStatus::BadUsage;
  }

 private:
  using Command = ExitStatus (*)(Request&, Progress&);

  void sort_files() {
    if (files_.empty()) return;
    FortranSources& fortran = request_.fortran;
    request_.file = files_.back();
    const auto other = std::ranges::find_if_not(files_, [](const std::string& file) { return is_fortran_file(file); });
    if (other == files_.end()) {
      fortran.files.assign(files_.begin(), files_.end());
      if (!request_.in_place.empty())
        throw CLI::ValidationError("--in-place is not for Fortran, whose arguments may not overlap");
    } else if (files_.size() > 1) {
      reject(*other, "named as Fortran, and only Fortran comes in several files");
    } else if (!fortran.entry.empty() || !fortran.include_folders.empty() || !fortran.macros.empty() ||
               !fortran.flags.empty() || request_.times_original) {
      reject(*other, "named as Fortran, which --entry, -I, --macro, --fortran-flags and --original are for");
    }
  }

  void add_commands() {
    CLI::App& opt =
        add_command("opt", "Optimize a program and print or save it; with -O0, only convert it", opt_command);
    add_path(opt, "-o,--out", "OUT", "A .sfg, .json or .sdfg file (default: text on standard output)", request_.output);

    CLI::App& emit = add_command(
        "emit", "Write C++ or CUDA source, its C header, and for Fortran the file that calls it", emit_command);
    add_path(emit, "-o,--out", "DIR", "The folder to write them to", request_.output)->required();
    emit.add_flag_callback(
        "--fortran", [this] { request_.with_fortran = true; }, "Also write a Fortran module for them");
    add_path(emit, "--save-choices", "FILE", "Also write what was chosen for each kernel, for --choices",
             request_.saved_choices);

    CLI::App& run = add_command("run", "Compile a program, run it and time it", run_command);
    add_path(run, "--in", "DIR", "A folder with <argument>.npy for each input (default: random inputs)",
             request_.input);
    add_path(run, "-o,--out", "DIR", "The folder for each argument that the program may write", request_.output);
    add_option(run, "--repeat", "N", "Time N calls, each on fresh inputs",
               [this](const std::string& text) { request_.repeats = read_count(text); });

    run.add_flag_callback(
        "--original", [this] { request_.times_original = true; }, "Also time the Fortran, compiled with -O3");

    CLI::App& tune = add_command("tune", "Time the choices of each kernel, and save the fastest", tune_command);
    add_path(tune, "--in", "DIR", "A folder with <argument>.npy for each input (default: random inputs)",
             request_.input);
    add_path(tune, "-o,--out", "FILE", "The file for them, which --choices takes", request_.output)->required();
    add_option(tune, "--seconds", "N", "Start no trial after this time (default 60)",
               [this](const std::string& text) { request_.seconds = read_count(text); });

    CLI::App& check =
        add_command("check", "Compare optimized and unoptimized results, and find the rewrite at fault", check_command);
    add_path(check, "--in", "DIR", "A folder with <argument>.npy for each input (default: random inputs)",
             request_.input);

    CLI::App& explain = add_command("explain", "Say what was fused, what was not, and why", explain_command);
    explain.add_flag_callback("--all", [this] { request_.lists_all = true; }, "List every rewrite and every refusal");

    CLI::App& viz = add_command("viz", "Draw a program before and after optimization", viz_command);
    viz.remove_option(viz.get_option("--json"));
    add_path(viz, "-o,--out", "OUT", "An .html page, an .svg picture, a Graphviz .dot file, or the dataflow as .json",
             request_.output)
        ->required();
    add_picture_options(viz, request_.picture);

    CLI::App& launch =
        add_command("launch", "Give the resources and limits of each compiled CUDA kernel", launch_command);
    launch.add_option("CUBIN", request_.file, "From nvcc -cubin or NVRTC; - is standard input")
        ->type_name("")
        ->required();

    for (CLI::App* command : {&opt, &emit, &run, &tune, &check, &explain, &viz}) {
      command
          ->add_option("FILE", files_,
                       "sdfuse text or JSON, or a DaCe SDFG, plain or gzipped (- is standard input); or Fortran files")
          ->type_name("")
          ->required();
      add_option(*command, "--source-language", "LANGUAGE", "python or fortran, for a DaCe graph that does not show it",
                 [this](const std::string& text) { request_.source_language = read_language(text); });
      add_option(*command, "--in-place", "NAME=OTHER", "One array is both arguments; OTHER leaves the interface",
                 [this](const std::string& text) { request_.in_place.push_back(read_pair(text)); });
      add_fortran_options(*command, request_.fortran);
      add_shared_options(*command, request_.options);
      command->add_flag_callback(
          "--time-passes", [this] { request_.times_passes = true; }, "Print the time of each pass on standard error");
      command->footer(rule_list());
    }
  }

  CLI::App& add_command(const std::string& name, const std::string& summary, Command command) {
    CLI::App& added = *app_.add_subcommand(name, summary);
    added.add_flag_callback("--json", [this] { request_.json = true; }, "Print JSON");
    added.callback([this, command] { request_.command = command; });
    return added;
  }

  static CLI::Option* add_path(CLI::App& command, const std::string& names, const std::string& value,
                               const std::string& help, std::optional<std::string>& path) {
    return add_option(command, names, value, help, [&path](const std::string& text) { path = text; });
  }

  CLI::App app_{"sdfuse fuses the loops of a dataflow graph and generates CUDA or OpenMP code.", "sdfuse"};
  Request request_;
  std::vector<std::string> files_;
};

}  // namespace

std::variant<Request, ExitStatus> parse_command_line(int count, const char* const* words) {
  return Parser().parse(count, words);
}

}  // namespace sdfuse::cli
