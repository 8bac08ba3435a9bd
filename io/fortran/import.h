#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "graph/routine.h"
#include "io/fortran/units.h"

namespace sdfuse::core::fortran {

struct Imported {
  Program program;
  Routine routine;
  std::vector<std::string> warnings;
};

struct Request {
  std::vector<std::filesystem::path> files;  ///< In any order.
  std::string compiler;
  std::vector<std::string> flags;  ///< Paths among them are absolute.
  std::filesystem::path scratch;   ///< An empty folder.
  /// Runs the compiler in that folder with these arguments. Returns whether it succeeded, and all that it printed.
  std::function<std::pair<bool, std::string>(const std::vector<std::string>&)> run;
};

/// By its extension.
bool is_source_name(const std::filesystem::path& file);

/// Lowers an entry with all that it calls.
using Importer = std::function<Imported(const std::string& entry)>;
/// Has gfortran resolve the files. The result needs neither the compiler nor its folder.
Importer read_files(const Request& request);
/// The part of an Importer that needs no compiler. It leaves out the routine's files. `name` stands for them.
Imported lower_units(Units& units, const std::string& entry, const std::string& name);

}  // namespace sdfuse::core::fortran
