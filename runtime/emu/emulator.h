#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "analysis/target.h"
#include "runtime/compiler.h"
#include "runtime/emu/abi.h"
#include "runtime/emu/record.h"

namespace sdfuse::core::emu {

/// The job that builds CUDA source, host code and all, with the host compiler against the stand-in headers.
CompileJob emulation_job(SourceFile source);

/// An emulated GPU. Code built by emulation_job reaches it through the CUDA runtime's calls, and learns of a fault from
/// their status and cudaGetErrorString. As on a real device, a fault in a kernel makes all later work fail.
///
/// A stream's work runs only once the host waits for that stream, so a missing wait gives a fault or a wrong result.
class Emulator {
 public:
  /// Connects a library to the emulator, for the calling thread. No code of the library may run without one.
  class Connection {
   public:
    Connection(Emulator& emulator, const Library& library);
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;
    ~Connection() { module_->machine = previous_; }

   private:
    sdfuse_emu::Module* module_;
    sdfuse_emu::Machine* previous_;
  };

  /// `recording`, if given, must outlive the emulator.
  explicit Emulator(const GpuLimits& limits, std::uint64_t seed = 1, Recording* recording = nullptr);
  Emulator(const Emulator&) = delete;
  Emulator& operator=(const Emulator&) = delete;
  ~Emulator();

  /// What messages call the allocation at `address`.
  void set_name(const void* address, std::string name);

 private:
  class Device;
  std::unique_ptr<Device> device_;
};

}  // namespace sdfuse::core::emu
