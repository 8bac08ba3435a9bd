#include "runtime/loaded_entry.h"

#include "codegen/entry.h"
#include "runtime/foreign.h"

namespace sdfuse::core {
namespace {

CompileJob with_wrappers(CompileJob job, const Program& scheduled, Device device) {
  const Identifiers names(scheduled);
  job.source.text += Entry(scheduled, names, device).uniform_wrappers() + foreign_stubs(scheduled);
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
      library_(compile(with_wrappers(std::move(job), scheduled, device))),
      workspace_size_(library_.function<SizeFunction>("sdf_workspace_size")),
      run_(library_.function<RunFunction>("sdf_run")),
      connect_(foreign_stubs(scheduled).empty() ? nullptr : library_.function<ConnectFunction>("sdf_connect")) {}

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

std::size_t LoadedEntry::workspace_size(const Sizes& sizes) const { return workspace_size_(in_order(sizes).data()); }

int LoadedEntry::run(const std::vector<void*>& arguments, const Sizes& sizes, void* workspace, void* stream,
                     void* blas) const {
  return run(arguments, in_order(sizes), workspace, stream, blas);
}

int LoadedEntry::run(const std::vector<void*>& arguments, const std::vector<std::int64_t>& sizes, void* workspace,
                     void* stream, void* blas) const {
  if (connect_ != nullptr) connect_(&ForeignCalls::Scope::dispatch);
  const int status = run_(arguments.data(), sizes.data(), workspace, stream, blas);
  if (status == kStatusBadSizes) throw Error("the sizes break an assumption, or give an argument a negative extent");
  if (status == kStatusBadWorkspace) throw Error("the workspace is missing, or not aligned to 16 bytes");
  if (status == kStatusLibraryFailed) throw Error("BLAS failed on a matrix product, or cannot take its sizes");
  return status;
}

}  // namespace sdfuse::core
