#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/process.h"

namespace sdfuse::core::fortran {

/// $SDFUSE_FC, else gfortran. Throws Error if there is none.
std::string fortran_compiler();

/// A new folder, in which commands run with messages in English.
class Workshop {
 public:
  Workshop();

  const std::filesystem::path& path() const { return folder_.path(); }
  /// gfortran takes modules from its working folder before any other, so that must not be the user's.
  ProcessResult run(const std::string& program, const std::vector<std::string>& arguments) const;
  void write(const std::string& name, const std::string& content) const;
  std::string read(const std::string& name) const;

 private:
  ScratchFolder folder_;
};

}  // namespace sdfuse::core::fortran
