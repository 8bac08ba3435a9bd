#include "runtime/emu/emulator.h"

namespace sdfuse::core::emu {
namespace {

constexpr const char* kAbi =
#include "runtime/emu/abi.h.inc"
    ;
constexpr const char* kDevice =
#include "runtime/emu/stand_in/emu_device.h.inc"
    ;
constexpr const char* kRuntime =
#include "runtime/emu/stand_in/cuda_runtime.h.inc"
    ;
constexpr const char* kBlas =
#include "runtime/emu/stand_in/cublas_v2.h.inc"
    ;

}  // namespace

CompileJob emulation_job(SourceFile source) {
  return {
      .compiler = host_compiler(),
      // Without optimization every access stays as written. -nodefaultlibs keeps the sanitizers' libraries out.
      .flags = {"-x", "c++", "-std=c++17", "-O0", "-w", "-pipe", "-shared", "-fPIC", "-ffp-contract=off",
                "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-ftrivial-auto-var-init=pattern",
                "-fsanitize=thread,bounds", "-nodefaultlibs", "-Wl,-Bsymbolic"},
      .source = std::move(source),
      .headers = {{"emu_abi.h", kAbi}, {"emu_device.h", kDevice}, {"cuda_runtime.h", kRuntime}, {"cublas_v2.h", kBlas}},
      .libraries = {"-lm", "-lc", "-lgcc"}};
}

}  // namespace sdfuse::core::emu
