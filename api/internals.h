#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "graph/routine.h"
#include "passes/options.h"
#include "runtime/arguments.h"
#include "runtime/executable.h"
#include "sdfuse/arguments.h"
#include "sdfuse/explain.h"

// What joins the installed interface to the core.
namespace sdfuse {

struct Program::Data {
  core::Program graph;
  std::string file;
  std::vector<std::string> warnings;
  std::shared_ptr<const core::fortran::Routine> routine;
};

/// A call that has passed its checks, as the entry of one executable takes it.
struct PreparedCall {
  std::shared_ptr<void> executable;  ///< The variant for these arrays.
  std::shared_ptr<const void> chosen_by;
  core::Arguments values;            ///< With the inferred sizes, and the numbers as scalars.
  std::vector<core::Array*> arrays;  ///< For each argument of the entry: in `values`, or among those bound.
  std::vector<void*> pointers;       ///< Empty until the addresses have been checked.
  std::vector<std::int64_t> sizes;
  std::size_t workspace_bytes = 0;
  bool on_device = false;
  int device = 0;               ///< Valid with the pointers.
  bool reads_a_define = false;  ///< One that is bound by its address may change unseen.
};

struct Arguments::Data {
  core::Arguments values;
  std::map<std::string, Number> numbers;
  std::map<std::string, int> on_device;  ///< With ArrayView::device.
  std::set<std::string> read_only;
  std::map<std::string, Function> functions;
  std::optional<std::span<std::byte>> workspace;
  core::Array own_workspace;
  void* stream = nullptr;
  void* blas = nullptr;
  std::optional<PreparedCall> prepared;
  bool is_running = false;

  /// A function that the program calls must not pull the call's own data from under it.
  void require_idle() const {
    if (is_running) throw Error("these arguments are in use by the call that is running");
  }
};

struct Internals {
  [[gnu::visibility("hidden")]] static Program wrap(core::Program graph, std::string file,
                                                    std::vector<std::string> warnings = {},
                                                    std::shared_ptr<const core::fortran::Routine> routine = {});
  /// Null unless the program was read from Fortran.
  static const core::fortran::Routine* routine(const Program& program) { return program.data_->routine.get(); }
  static const core::Program& graph(const Program& program) { return program.data_->graph; }
  static const std::string& file(const Program& program) { return program.data_->file; }
  static core::Arguments& values(const Arguments& arguments) { return arguments.data_->values; }
  static Arguments::Data& data(const Arguments& arguments) { return *arguments.data_; }
  using ArgumentsData = Arguments::Data;
};

/// Returns `work()`. A core::Error leaves as an Error that names `file`.
template <typename Work>
auto at_boundary(const std::string& file, const Work& work) {
  try {
    return work();
  } catch (const core::Error& error) {
    const std::string message = error.what();
    const bool names_it = message.starts_with(file + ":") || message.find("'" + file + "'") != std::string::npos;
    throw Error(names_it ? message : file + ": " + message);
  }
}

/// The one named, or else that of the current GPU, or else the usual one.
std::string arch_of(const Options& options);
/// Throws if the sizes and defines contradict each other or the program.
core::Options to_core(const Options& options, const core::Program& program);
/// The same, and for a program from Fortran with hints for all symbols, which follow from those that are given.
core::Options settings_for(const Options& options, const Program& program);
std::map<std::string, core::Value> defines_of(const Options& options);
/// Nothing for the interpreter.
std::optional<core::Backend> backend_of(Target target);

/// Gives each name that is a symbol or a scalar input its value. Throws if it already has another.
void supply(const core::Program& program, const std::map<std::string, core::Value>& values, core::Arguments& arguments);
/// The same for the defines and sizes of `options`.
void supply(const core::Program& program, const Options& options, core::Arguments& arguments);

/// The same for the numbers that were set. Throws if one does not suit its type.
void supply(const core::Program& program, const std::map<std::string, Number>& numbers, core::Arguments& arguments);

/// Complete, and in memory of its own. The inputs must be on the host.
core::Arguments copy_of(const core::Program& graph, const Arguments& inputs, const Options& options);

/// The defines and sizes of `options`, and for Fortran the values that make random inputs worth running.
core::Arguments before_random_values(const Program& program, const Options& options);

Place place_of(const core::Origin& origin);

void make_folder(const std::filesystem::path& folder);

}  // namespace sdfuse
