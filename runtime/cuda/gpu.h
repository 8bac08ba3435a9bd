#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/compiler.h"
#include "runtime/cuda/calls.h"
#include "runtime/emu/record.h"

namespace sdfuse::core {

namespace emu {
class Emulator;
}

struct GpuSettings {
  bool emulated = false;
  /// Whether repeated calls go through a CUDA Graph.
  bool replay = true;
  /// For the emulator: the seed of its order of blocks and threads, and where it notes what it runs.
  std::uint64_t seed = 1;
  emu::Recording* recording = nullptr;
  /// If not empty, the file into which each run of an emulated program writes the table of its launches.
  std::string counts_file;
  /// For a real GPU. By default, the thread's current one.
  std::optional<int> device;
};

/// The job that builds CUDA source. The flags and libraries are those that nvcc needs.
CompileJob cuda_job(bool emulated, SourceFile source, std::vector<std::string> flags,
                    std::vector<std::string> libraries);
/// The job that builds the table of SdfuseGpuCalls.
CompileJob gpu_calls_job(bool emulated, bool with_blas);

/// One stream on a real or an emulated GPU. Every failure is an Error in CUDA's own words, or the emulator's.
/// Its device is current during each of its functions, and the thread's own again afterwards.
class Gpu {
 public:
  /// Owns device memory, an event or a graph. It must not outlive its Gpu.
  using Resource = std::unique_ptr<void, std::function<void(void*)>>;
  /// Puts work on the stream and returns a cudaError_t.
  using Work = std::function<int()>;

  /// Throws Error if a real GPU is wanted and there is none. Only the emulator needs `arch`.
  Gpu(const GpuSettings& settings, const std::string& arch, bool with_blas);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  /// The job that builds CUDA source for this GPU.
  CompileJob job_for(SourceFile source, std::vector<std::string> flags, std::vector<std::string> libraries) const;
  /// Runs `action`, which may call the functions of a library that job_for has built.
  void with(const Library& library, const std::function<void()>& action);

  void* stream() const { return stream_.get(); }
  /// Made when it is first needed.
  void* blas();

  /// `name` says in messages what the memory is for. Its release waits for the stream and for the mark.
  Resource allocate(std::size_t bytes, const std::string& name);
  void clear(void* target, std::size_t bytes) { clear(target, bytes, stream()); }
  void clear(void* target, std::size_t bytes, void* stream);
  void upload(void* target, std::span<const std::byte> source);
  /// Waits for the stream.
  void download(std::span<std::byte> target, const void* source);

  void enqueue(const Work& work);
  /// Returns once all that is on the stream has run.
  void wait() { wait(stream()); }
  void wait(void* stream);
  /// Waits for what `action` enqueues, and returns the seconds that the stream spent on it.
  double time(const std::function<void()>& action);

  /// Records `work` instead of running it. `graph` is updated in place where CUDA can, and otherwise made anew.
  void capture(Resource& graph, const Work& work);
  void launch(const Resource& graph, void* stream);

  // For other people's streams on a real GPU.
  bool is_capturing(void* stream);
  /// Puts this Gpu's one mark behind what is on the stream. False if CUDA fails.
  bool try_mark(void* stream);
  /// Makes later work on the stream wait for the mark. The host does not wait.
  void wait_for_mark(void* stream);
  /// Both in turn.
  void order(void* earlier, void* later);

 private:
  class CurrentDevice;

  void check(int status, const std::string& action);
  template <typename... Parameters, typename... Given>
  int call(int (*function)(Parameters...), Given... arguments);
  Resource owner(void* handle, int (*destroy)(void*));
  Resource create(int (*make)(void**), int (*destroy)(void*), const std::string& what);

  std::unique_ptr<emu::Emulator> emulator_;
  Library library_;
  SdfuseGpuCalls calls_{};
  int device_ = 0;
  Resource stream_;
  Resource mark_;
  Resource start_;
  Resource stop_;
  Resource blas_;
};

}  // namespace sdfuse::core
