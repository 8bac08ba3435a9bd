#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "io/fortran/import.h"
#include "runtime/compiler.h"
#include "runtime/fortran/gfortran.h"
#include "tests/io/scratch.h"

namespace sdfuse::core::fortran {

inline const std::filesystem::path kSources = "tests/fortran/sources";

/// Skips the test if there is no gfortran.
class WithCompiler : public WithFolder {
 protected:
  void SetUp() override;
};

/// Reads one file, with one run of the compiler for all its routines.
Importer importer_of(const std::filesystem::path& file);

/// A file whose module `cases` holds routines with the dummies of arguments.inc, both as read and as compiled.
class Cases {
 public:
  explicit Cases(const std::filesystem::path& file);

  /// How the routine's results differ from the compiler's, as it was read or optimized for either device. Empty if
  /// they do not.
  std::string difference(const std::string& name, std::uint64_t seed, bool optimizes) const;

 private:
  Workshop workshop_;
  Importer import_;
  Library compiled_;
};

}  // namespace sdfuse::core::fortran
