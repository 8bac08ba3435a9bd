#include "runtime/cuda/gpu.h"

#include <fmt/core.h>

#include "graph/error.h"
#include "runtime/cuda/toolkit.h"
#include "runtime/emu/emulator.h"

namespace sdfuse::core {
namespace {

constexpr const char* kCallsHeader =
#include "runtime/cuda/calls.h.inc"
    ;
constexpr const char* kCallsSource =
#include "runtime/cuda/calls.cu.inc"
    ;

constexpr int kNoKernelImage = 209;

/// Null for a real GPU.
std::unique_ptr<emu::Emulator> open_device(const GpuSettings& settings, const std::string& arch) {
  if (settings.emulated) return std::make_unique<emu::Emulator>(gpu_limits(arch), settings.seed, settings.recording);
  if (const auto reason = why_no_gpu()) {
    throw Error(
        fmt::format("there is no GPU to run on ({}); --target cuda-emu runs the same code on the CPU", *reason));
  }
  return nullptr;
}

}  // namespace

CompileJob gpu_calls_job(bool emulated, bool with_blas) {
  const SourceFile source{"calls.cu", kCallsSource};
  CompileJob job = emulated ? emu::emulation_job(source) : nvcc_job(source, {}, {});
  job.headers.push_back({"calls.h", kCallsHeader});
  if (with_blas) job.flags.emplace_back("-DSDFUSE_WITH_BLAS");
  if (with_blas && !emulated) job.libraries.emplace_back("-lcublas");
  return job;
}

template <typename... Parameters, typename... Given>
int Gpu::call(int (*function)(Parameters...), Given... arguments) {
  int status = 0;
  with(library_, [&] { status = function(arguments...); });
  return status;
}

Gpu::Gpu(const GpuSettings& settings, const std::string& arch, bool with_blas)
    : emulator_(open_device(settings, arch)), library_(load_compiled(gpu_calls_job(settings.emulated, with_blas))) {
  with(library_, [&] { library_.function<void(SdfuseGpuCalls*)>("sdfuse_gpu_calls")(&calls_); });
  stream_ = create(calls_.create_stream, calls_.destroy_stream, "a stream");
  start_ = create(calls_.create_event, calls_.destroy_event, "an event");
  stop_ = create(calls_.create_event, calls_.destroy_event, "an event");
  if (!with_blas) return;
  void* handle = nullptr;
  if (const int status = call(calls_.create_blas, &handle))
    throw Error(fmt::format("cuBLAS fails to start ({})", status));
  blas_ = owner(handle, calls_.destroy_blas);
}

Gpu::~Gpu() = default;

CompileJob Gpu::job_for(SourceFile source, std::vector<std::string> flags, std::vector<std::string> libraries) const {
  if (emulator_) return emu::emulation_job(std::move(source));
  return nvcc_job(std::move(source), std::move(flags), std::move(libraries));
}

void Gpu::with(const Library& library, const std::function<void()>& action) {
  if (!emulator_) return action();
  const emu::Emulator::Connection connection(*emulator_, library);
  action();
}

void Gpu::check(int status, const std::string& action) {
  if (status == 0) return;
  std::string cause;
  with(library_, [&] { cause = calls_.describe(status); });
  if (status == kNoKernelImage) cause += "; give this GPU's architecture with --arch";
  throw Error(fmt::format("CUDA error {} while {}: {}", status, action, cause));
}

Gpu::Resource Gpu::owner(void* handle, int (*destroy)(void*)) {
  return {handle, [this, destroy](void* owned) { call(destroy, owned); }};
}

Gpu::Resource Gpu::create(int (*make)(void**), int (*destroy)(void*), const std::string& what) {
  void* handle = nullptr;
  check(call(make, &handle), "creating " + what);
  return owner(handle, destroy);
}

Gpu::Resource Gpu::allocate(std::size_t bytes, const std::string& name) {
  void* address = nullptr;
  check(call(calls_.allocate, &address, bytes), fmt::format("allocating {} bytes for {}", bytes, name));
  if (emulator_) emulator_->set_name(address, name);
  // Work on the stream may still use the memory. If that work fails, the next wait reports it.
  return {address, [this](void* owned) {
            call(calls_.synchronize, stream());
            call(calls_.release, owned);
          }};
}

void Gpu::clear(void* target, std::size_t bytes) {
  check(call(calls_.clear, target, bytes, stream()), "clearing device memory");
}

void Gpu::upload(void* target, std::span<const std::byte> source) {
  check(call(calls_.upload, target, source.data(), source.size(), stream()), "copying to the device");
}

void Gpu::download(std::span<std::byte> target, const void* source) {
  check(call(calls_.download, target.data(), source, target.size(), stream()), "copying from the device");
  check(call(calls_.synchronize, stream()), "copying from the device");
}

void Gpu::enqueue(const Work& work) { check(work(), "running the program"); }

void Gpu::wait() { check(call(calls_.synchronize, stream()), "waiting for the device"); }

double Gpu::time(const std::function<void()>& action) {
  check(call(calls_.record, start_.get(), stream()), "starting the clock");
  action();
  check(call(calls_.record, stop_.get(), stream()), "running the program");
  check(call(calls_.synchronize, stream()), "running the program");
  float milliseconds = 0;
  check(call(calls_.elapsed, &milliseconds, start_.get(), stop_.get()), "reading the clock");
  return milliseconds * 1e-3;
}

void Gpu::capture(Resource& graph, const Work& work) {
  check(call(calls_.begin_capture, stream()), "starting a capture");
  void* handle = nullptr;
  try {
    enqueue(work);
  } catch (...) {
    if (call(calls_.end_capture, &handle, stream()) == 0) call(calls_.destroy_graph, handle);
    throw;
  }
  check(call(calls_.end_capture, &handle, stream()), "capturing the program");
  const Resource captured = owner(handle, calls_.destroy_graph);
  if (graph && call(calls_.update, graph.get(), captured.get()) == 0) return;
  graph.reset();
  check(call(calls_.instantiate, &handle, captured.get()), "instantiating a graph");
  graph = owner(handle, calls_.destroy_executable);
}

void Gpu::launch(const Resource& graph) { check(call(calls_.launch, graph.get(), stream()), "launching a graph"); }

}  // namespace sdfuse::core
