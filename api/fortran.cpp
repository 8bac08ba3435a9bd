#include "sdfuse/fortran.h"

#include <algorithm>

#include "api/internals.h"
#include "codegen/fortran/replacement.h"
#include "io/file.h"
#include "io/fortran/import.h"
#include "runtime/fortran/inputs.h"
#include "runtime/fortran/original.h"
#include "sdfuse/compile.h"

namespace sdfuse {
namespace {

// A model gives a scheme about a hundred levels, and all its columns if that runs on a GPU.
constexpr core::fortran::Lengths kCpuLengths{.columns = 1024, .others = 100};
constexpr core::fortran::Lengths kGpuLengths{.columns = 65536, .others = 100};

/// The compiler runs in a folder of its own, so each path among the flags becomes absolute.
std::vector<std::string> compiler_flags(const FortranSources& sources) {
  std::vector<std::string> flags;
  flags.reserve(sources.include_folders.size() + sources.macros.size() + sources.flags.size() + 1);
  const auto absolute = [](const std::filesystem::path& path) {
    return (std::filesystem::current_path() / path).lexically_normal().string();
  };
  for (const std::filesystem::path& folder : sources.include_folders) flags.push_back("-I" + absolute(folder));
  for (const std::string& macro : sources.macros) {
    if (macro.empty()) throw core::Error("a macro has no name");
    flags.push_back("-D" + macro);
  }
  for (auto flag = sources.flags.begin(); flag != sources.flags.end(); ++flag) {
    const std::string start = flag->substr(0, 2);
    std::error_code ignored;
    if (start == "-I" || start == "-L" || start == "-J") {
      const bool is_apart = flag->size() == 2 && std::next(flag) != sources.flags.end();
      // The modules that are compiled here are no concern of the user's build.
      flags.push_back((start == "-J" ? "-I" : start) + absolute(is_apart ? *++flag : flag->substr(2)));
    } else {
      flags.push_back(!flag->starts_with('-') && std::filesystem::exists(*flag, ignored) ? absolute(*flag) : *flag);
    }
  }
  flags.push_back("-I" + absolute("."));
  return flags;
}

}  // namespace

core::Options settings_for(const Options& options, const Program& program) {
  const core::Program& graph = Internals::graph(program);
  core::Options settings = to_core(options, graph);
  if (const core::fortran::Routine* routine = Internals::routine(program)) {
    // So that the Fortran compiler can link the code, without the C++ library.
    if (settings.device == core::Device::Cpu) settings.flags.insert(settings.flags.begin(), "-fno-exceptions");
    core::Arguments given{.sizes = settings.hints};
    supply(graph, options, given);
    settings.hints =
        likely_sizes(*routine, graph, given.sizes, settings.device == core::Device::Cuda ? kGpuLengths : kCpuLengths);
  }
  return settings;
}

Program load_fortran(const FortranSources& sources) {
  if (sources.files.empty()) throw Error("no Fortran file is named");
  try {
    const core::fortran::Workshop workshop;
    const std::string compiler = core::fortran::fortran_compiler();
    const auto run = [&](const std::vector<std::string>& arguments) {
      core::ProcessResult result = workshop.run(compiler, arguments);
      return std::pair(result.status == 0, std::move(result.output));
    };
    auto [program, routine, warnings] = core::fortran::read_files(
        {sources.files, compiler, compiler_flags(sources), workshop.path(), run})(sources.entry);
    const auto home =
        std::ranges::find(sources.files, routine.files[routine.home].path,
                          [](const std::filesystem::path& file) { return absolute(file).lexically_normal(); });
    return Internals::wrap(std::move(program), core::display_name(*home), std::move(warnings),
                           std::make_shared<const core::fortran::Routine>(std::move(routine)));
  } catch (const core::Error& error) {
    throw Error(error.what());
  }
}

bool is_fortran_file(const std::filesystem::path& file) { return core::fortran::is_source_name(file); }

Timings time_with_original(const Program& program, const Arguments& inputs, const Options& options, int repeats) {
  const core::fortran::Routine* routine = Internals::routine(program);
  if (routine == nullptr)
    throw Error(Internals::file(program) + ": only a program that was read from Fortran has an original");
  if (repeats < 1) throw Error("the number of calls must be 1 or more");
  return at_boundary(Internals::file(program), [&] {
    const core::Program& graph = Internals::graph(program);
    const core::Arguments given = copy_of(graph, inputs, options);
    core::fortran::Original original(*routine, graph, {"-O3", "-march=" + options.cpu});
    Timings timings;
    if (options.target != Target::Cpu || !can_replace(*routine)) {
      Arguments copy;
      Internals::values(copy) = given.clone();
      timings.generated = Executable(program, options).time(copy, repeats);
    } else {
      original.add_replacement(settings_for(options, program));
      const core::fortran::Results results = original.time_replacement(given, repeats);
      timings.generated = results.seconds;
      timings.was_declined = !results.was_served;
    }
    timings.original = original.time(given, repeats).seconds;
    return timings;
  });
}

}  // namespace sdfuse
