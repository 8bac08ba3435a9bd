#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "passes/options.h"
#include "runtime/arguments.h"
#include "runtime/executable.h"
#include "sdfuse/arguments.h"

// What joins the installed interface to the core.
namespace sdfuse {

struct Program::Data {
  core::Program graph;
  std::string file;
};

struct Arguments::Data {
  core::Arguments values;
};

struct Internals {
  static Program wrap(core::Program graph, std::string file);
  static const core::Program& graph(const Program& program) { return program.data_->graph; }
  static const std::string& file(const Program& program) { return program.data_->file; }
  static core::Arguments& values(const Arguments& arguments) { return arguments.data_->values; }
};

/// Returns `work()`. A core::Error leaves as an Error that names `file`.
template <typename Work>
auto at_boundary(const std::string& file, const Work& work) {
  try {
    return work();
  } catch (const core::Error& error) {
    const std::string message = error.what();
    throw Error(message.find(file) == std::string::npos ? file + ": " + message : message);
  }
}

/// Throws if the sizes and defines contradict each other or the program.
core::Options to_core(const Options& options, const core::Program& program);
std::map<std::string, core::Value> defines_of(const Options& options);
/// Nothing for the interpreter.
std::optional<core::Backend> backend_of(Target target);

/// Gives each name that is a symbol or a scalar input its value. Throws if it already has another.
void supply(const core::Program& program, const std::map<std::string, core::Value>& values, core::Arguments& arguments);
/// The same for the defines and sizes of `options`.
void supply(const core::Program& program, const Options& options, core::Arguments& arguments);

void make_folder(const std::filesystem::path& folder);

}  // namespace sdfuse
