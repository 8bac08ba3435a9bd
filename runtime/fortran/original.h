#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/check.h"
#include "runtime/fortran/driver.h"
#include "runtime/fortran/gfortran.h"

namespace sdfuse::core::fortran {

/// The routine as its compiler makes it, in a process of its own, since Fortran may print, stop or crash.
class Original {
 public:
  /// The user's flags follow `optimization`. The routine and the program must outlive this.
  Original(const Routine& routine, const Program& program, std::vector<std::string> optimization);

  /// Throws Error, with what it printed, if it does not return.
  Results run(const Arguments& inputs) const { return run_program("original", inputs, 0); }
  /// Builds the same driver around the replacement, for the CPU.
  void add_replacement(const Options& options);
  Results run_replacement(const Arguments& inputs) const { return run_program("replacement", inputs, 0); }
  /// These run on one thread, as inside a model's own parallel loop, unless OMP_NUM_THREADS is set.
  Results time(const Arguments& inputs, int repeats) const { return run_program("original", inputs, repeats); }
  Results time_replacement(const Arguments& inputs, int repeats) const {
    return run_program("replacement", inputs, repeats);
  }

 private:
  std::string compile(const SourceFile& file, const std::string& text, const std::string& stem) const;
  void link(const std::string& name, std::vector<std::string> objects, const std::string& counter) const;
  std::string stand_ins(const std::string& messages) const;
  Results run_program(const std::string& name, const Arguments& inputs, int timed_calls) const;

  const Routine& routine_;
  const Program& program_;
  std::vector<std::string> flags_;
  Driver driver_;
  Workshop workshop_;
  std::vector<std::string> objects_;
};

struct OriginalCheck {
  CheckResult result;
  bool was_declined = false;  ///< The original had to serve one of the calls.
};

/// Like check_optimization, but the results must also be the original's. On the CPU they come from the replacement.
OriginalCheck check_against_original(const Routine& routine, const Program& program, std::span<const Arguments> inputs,
                                     const Options& options, std::optional<Backend> backend);

}  // namespace sdfuse::core::fortran
