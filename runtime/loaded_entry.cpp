#include "runtime/loaded_entry.h"

#include <fmt/core.h>

#include <algorithm>

#include "codegen/entry.h"
#include "runtime/foreign.h"

namespace sdfuse::core {
namespace {

// Code for another CPU may be built here, to fill the cache, but running it would end the process.
std::string instruction_test() {
  std::string text = "extern \"C\" const char* sdf_missing_instructions() {\n";
  for (const std::string_view set : {"avx", "avx2", "fma", "fma4", "xop", "sse4a", "bmi2", "avx512f", "avx512vl",
                                     "avx512bw", "avx512dq", "avx512er", "avx512vbmi", "avx512vbmi2", "avx512vnni"}) {
    std::string macro(set);
    std::ranges::transform(macro, macro.begin(),
                           [](char letter) { return letter >= 'a' ? letter - 'a' + 'A' : letter; });
    text +=
        fmt::format("#ifdef __{0}__\n  if (!__builtin_cpu_supports(\"{1}\")) return \"{1}\";\n#endif\n", macro, set);
  }
  return text + "  return \"\";\n}\n";
}

bool chooses_instructions(const std::string& flag) { return flag.starts_with("-m") && flag != "-march=native"; }

CompileJob with_wrappers(CompileJob job, const Program& scheduled, Device device) {
  const Identifiers names(scheduled);
  job.source.text += Entry(scheduled, names, device).uniform_wrappers() + foreign_stubs(scheduled);
  if (std::ranges::any_of(job.flags, chooses_instructions)) job.source.text += instruction_test();
  return job;
}

}  // namespace

std::vector<std::string> shared_library_flags(FpMode mode) {
  std::vector<std::string> flags = floating_point_flags(mode);
  flags.insert(flags.end(), {"-shared", "-fPIC"});
  return flags;
}

LoadedEntry::LoadedEntry(const Program& scheduled, Device device, CompileJob job)
    : symbols_(scheduled.symbols),
      library_(load_compiled(with_wrappers(std::move(job), scheduled, device))),
      workspace_size_(library_.function<SizeFunction>("sdf_workspace_size")),
      run_(library_.function<RunFunction>("sdf_run")),
      connect_(library_.find<ConnectFunction>("sdf_connect")),
      threads_(library_) {
  if (const auto test = library_.find<const char*()>("sdf_missing_instructions")) missing_instructions_ = test();
}

void LoadedEntry::require_instructions() const {
  if (missing_instructions_.empty()) return;
  throw Error("the program is compiled for a CPU with " + missing_instructions_ + ", which this one lacks");
}

std::vector<std::int64_t> LoadedEntry::in_order(const Sizes& sizes) const {
  std::vector<std::int64_t> values;
  values.reserve(symbols_.size());
  for (const std::string& symbol : symbols_) {
    const auto found = sizes.find(symbol);
    if (found == sizes.end()) throw Error("the symbol '" + symbol + "' has no value");
    values.push_back(found->second);
  }
  return values;
}

std::size_t LoadedEntry::workspace_size(const Sizes& sizes) const {
  require_instructions();
  return workspace_size_(in_order(sizes).data());
}

int LoadedEntry::run(const std::vector<void*>& arguments, const Sizes& sizes, void* workspace, void* stream,
                     void* blas) const {
  return run(arguments, in_order(sizes), workspace, stream, blas);
}

int LoadedEntry::run(const std::vector<void*>& arguments, const std::vector<std::int64_t>& sizes, void* workspace,
                     void* stream, void* blas) const {
  require_instructions();
  const OpenMpThreads::Use threads(threads_);
  if (connect_ != nullptr) connect_(&ForeignCalls::Scope::dispatch);
  const int status = run_(arguments.data(), sizes.data(), workspace, stream, blas);
  if (status == kStatusBadSizes) throw Error("the sizes break an assumption, or give an argument a negative extent");
  if (status == kStatusBadWorkspace) throw Error("the workspace is missing, or not aligned to 16 bytes");
  if (status == kStatusLibraryFailed) throw Error("BLAS failed on a matrix product, or cannot take its sizes");
  return status;
}

}  // namespace sdfuse::core
