#include "runtime/executable.h"

#include <chrono>

#include "runtime/cuda/gpu_executable.h"
#include "runtime/loaded_entry.h"

namespace sdfuse::core {
namespace {

class CpuExecutable final : public Executable {
 public:
  CpuExecutable(const Program& scheduled, const Options& options)
      : program_(scheduled), entry_(scheduled, Device::Cpu, host_job(generate(scheduled, options))) {}

  double run(Arguments& arguments) override {
    check_arguments(program_, arguments);
    const auto bytes = static_cast<std::int64_t>(entry_.workspace_size(arguments.sizes));
    if (workspace_.size() < bytes) workspace_ = Array(Type::U8, {bytes});
    std::vector<void*> pointers;
    pointers.reserve(program_.arguments.size());
    for (const ContainerPtr& argument : program_.arguments) {
      pointers.push_back(arguments.arrays.at(argument->name).data());
    }
    const auto start = std::chrono::steady_clock::now();
    entry_.run(pointers, arguments.sizes, workspace_.data());
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  Program program_;
  LoadedEntry entry_;
  Array workspace_;
};

// The loader must find a library where the linker was told to.
std::vector<std::string> with_run_paths(const std::vector<std::string>& words) {
  namespace fs = std::filesystem;
  std::vector<std::string> all;
  for (const std::string& word : words) {
    const bool is_folder = !all.empty() && all.back() == "-L";
    const bool is_joined = word.size() > 2 && word.starts_with("-L");
    std::error_code ignored;
    const fs::path path = fs::absolute(is_joined ? word.substr(2) : word, ignored);
    const bool is_file = !word.starts_with('-') && fs::is_regular_file(path, ignored);
    all.push_back(is_file ? path.string() : word);
    if (is_folder || is_joined || is_file) {
      all.insert(all.end(), {"-Xlinker", "-rpath=" + (is_file ? path.parent_path() : path).string()});
    }
  }
  return all;
}

}  // namespace

CompileJob host_job(GeneratedCode code) {
  code.flags.insert(code.flags.end(), {"-shared", "-fPIC"});
  return {.compiler = host_compiler(),
          .flags = std::move(code.flags),
          .source = {std::move(code.source_name), std::move(code.source)},
          .libraries = with_run_paths(code.libraries)};
}

std::unique_ptr<Executable> make_executable(const Program& scheduled, const Options& options, Backend backend) {
  if (backend == Backend::Cpu) return std::make_unique<CpuExecutable>(scheduled, options);
  return make_gpu_executable(scheduled, options, gpu_settings_from_environment(backend == Backend::CudaEmu));
}

}  // namespace sdfuse::core
