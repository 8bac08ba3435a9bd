#include "runtime/cuda/nvrtc.h"

#include <fmt/core.h>

#include <memory>
#include <optional>

#include "graph/error.h"
#include "runtime/cuda/toolkit.h"

namespace sdfuse::core {
namespace {

constexpr std::size_t kLongestLog = 4000;

std::optional<Library> load_nvrtc() {
  std::vector<std::filesystem::path> candidates = {"libnvrtc.so", "libnvrtc.so.13", "libnvrtc.so.12"};
  if (const auto nvcc = find_nvcc()) candidates.insert(candidates.begin(), library_folder(*nvcc) / "libnvrtc.so");
  for (const std::filesystem::path& candidate : candidates) {
    try {
      return Library(candidate);
    } catch (const Error&) {
      continue;
    }
  }
  return std::nullopt;
}

/// Fetches `CUBIN` or `ProgramLog`, each through its pair of functions.
std::string output_of(const Library& nvrtc, void* program, const std::string& output) {
  std::size_t size = 0;
  nvrtc.function<int(void*, std::size_t*)>("nvrtcGet" + output + "Size")(program, &size);
  std::string bytes(size, '\0');
  if (size > 0) nvrtc.function<int(void*, char*)>("nvrtcGet" + output)(program, bytes.data());
  return bytes;
}

}  // namespace

bool has_nvrtc() { return load_nvrtc().has_value(); }

std::string compile_to_cubin(const SourceFile& source, const std::string& arch, std::vector<std::string> flags) {
  const std::optional<Library> nvrtc = load_nvrtc();
  if (!nvrtc) throw Error("cannot find NVRTC: install the CUDA Toolkit, or name its nvcc in SDFUSE_NVCC");
  using Texts = const char* const*;
  const auto create = nvrtc->function<int(void**, const char*, const char*, int, Texts, Texts)>("nvrtcCreateProgram");
  const auto build = nvrtc->function<int(void*, int, Texts)>("nvrtcCompileProgram");
  const auto describe = nvrtc->function<const char*(int)>("nvrtcGetErrorString");

  void* program = nullptr;
  if (const int status = create(&program, source.text.c_str(), source.name.c_str(), 0, nullptr, nullptr)) {
    throw Error(fmt::format("NVRTC fails to start: {}", describe(status)));
  }
  const std::unique_ptr<void*, int (*)(void**)> owner(&program, nvrtc->function<int(void**)>("nvrtcDestroyProgram"));

  flags.push_back("-arch=" + arch);
  std::vector<const char*> words;
  words.reserve(flags.size());
  for (const std::string& flag : flags) words.push_back(flag.c_str());
  if (const int status = build(program, static_cast<int>(words.size()), words.data())) {
    const std::string log = output_of(*nvrtc, program, "ProgramLog");
    throw Error(fmt::format("NVRTC failed on {} ({}):\n{}", source.name, describe(status),
                            log.substr(0, std::min(log.find('\0'), kLongestLog))));
  }
  return output_of(*nvrtc, program, "CUBIN");
}

}  // namespace sdfuse::core
