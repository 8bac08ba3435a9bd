#include "runtime/loaded_entry.h"

#include "codegen/entry.h"

namespace sdfuse::core {
namespace {

CompileJob with_wrappers(CompileJob job, const Program& scheduled, Device device) {
  const Identifiers names(scheduled);
  job.source.text += Entry(scheduled, names, device).uniform_wrappers();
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
      run_(library_.function<RunFunction>("sdf_run")) {}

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
  const int status = run_(arguments.data(), in_order(sizes).data(), workspace, stream, blas);
  if (status == kStatusBadSizes) throw Error("the sizes break an assumption, or give an argument a negative extent");
  if (status == kStatusBadWorkspace) throw Error("the workspace is missing, or not aligned to 16 bytes");
  if (status == kStatusLibraryFailed) throw Error("BLAS failed on a matrix product, or cannot take its sizes");
  return status;
}

}  // namespace sdfuse::core
