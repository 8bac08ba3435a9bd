#pragma once

#include <cstdint>
#include <memory>

#include "codegen/generate.h"
#include "runtime/arguments.h"
#include "runtime/compiler.h"

namespace sdfuse::core {

enum class Backend : std::uint8_t { Cpu, Cuda, CudaEmu };

/// A program that is compiled and loaded.
class Executable {
 public:
  Executable() = default;
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  /// Checks the arguments, runs the program on them in place, and returns the seconds that the entry call alone took.
  /// The workspace is kept between calls, so only one thread at a time may call this.
  virtual double run(Arguments& arguments) = 0;
};

/// The job that builds CPU code as a shared library.
CompileJob host_job(GeneratedCode code);

/// Generates, compiles (through the cache) and loads the result of schedule(), whose device must suit the backend.
std::unique_ptr<Executable> make_executable(const Program& scheduled, const Options& options, Backend backend);

}  // namespace sdfuse::core
