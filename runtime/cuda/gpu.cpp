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
  require_gpu();
  return nullptr;
}

}  // namespace

CompileJob cuda_job(bool emulated, SourceFile source, std::vector<std::string> flags,
                    std::vector<std::string> libraries) {
  if (emulated) return emu::emulation_job(std::move(source));
  return nvcc_job(std::move(source), std::move(flags), std::move(libraries));
}

CompileJob gpu_calls_job(bool emulated, bool with_blas) {
  CompileJob job = cuda_job(emulated, {"calls.cu", kCallsSource}, {}, {});
  if (emulated) job.flags.emplace_back("-DSDFUSE_EMULATED");
  job.headers.push_back({"calls.h", kCallsHeader});
  if (with_blas) job.flags.emplace_back("-DSDFUSE_WITH_BLAS");
  if (with_blas && !emulated) job.libraries.emplace_back("-lcublas");
  return job;
}

class Gpu::CurrentDevice {
 public:
  explicit CurrentDevice(const Gpu& gpu) : calls_(gpu.calls_), had_no_context_(has_no_context()) {
    if (!had_no_context_) calls_.get_device(&previous_);
    has_changed_ = had_no_context_ || previous_ != gpu.device_;
    if (has_changed_) status = calls_.set_device(gpu.device_);
  }
  CurrentDevice(const CurrentDevice&) = delete;
  CurrentDevice& operator=(const CurrentDevice&) = delete;
  ~CurrentDevice() {
    if (had_no_context_) {
      leave_context();
    } else if (has_changed_) {
      calls_.set_device(previous_);
    }
  }

  int status = 0;

 private:
  const SdfuseGpuCalls& calls_;
  bool had_no_context_;
  bool has_changed_ = false;
  int previous_ = 0;
};

template <typename... Parameters, typename... Given>
int Gpu::call(int (*function)(Parameters...), Given... arguments) {
  int status = 0;
  with(library_, [&] { status = function(arguments...); });
  return status;
}

Gpu::Gpu(const GpuSettings& settings, const std::string& arch, bool with_blas)
    : emulator_(open_device(settings, arch)), library_(load_compiled(gpu_calls_job(settings.emulated, with_blas))) {
  const auto fill = [&] { library_.function<void(SdfuseGpuCalls*)>("sdfuse_gpu_calls")(&calls_); };
  if (emulator_) {
    with(library_, fill);
  } else {
    fill();
    device_ = settings.device.value_or(current_device());
    const CurrentDevice current(*this);
    check(current.status, fmt::format("choosing GPU {}", device_));
    mark_ = create(calls_.create_mark, calls_.destroy_event, "an event");
  }
  stream_ = create(calls_.create_stream, calls_.destroy_stream, "a stream");
}

Gpu::~Gpu() = default;

void* Gpu::blas() {
  if (blas_ || calls_.create_blas == nullptr) return blas_.get();
  void* handle = nullptr;
  if (const int status = call(calls_.create_blas, &handle))
    throw Error(fmt::format("cuBLAS fails to start ({})", status));
  blas_ = owner(handle, calls_.destroy_blas);
  return handle;
}

CompileJob Gpu::job_for(SourceFile source, std::vector<std::string> flags, std::vector<std::string> libraries) const {
  return cuda_job(emulator_ != nullptr, std::move(source), std::move(flags), std::move(libraries));
}

void Gpu::with(const Library& library, const std::function<void()>& action) {
  if (emulator_) {
    const emu::Emulator::Connection connection(*emulator_, library);
    action();
  } else {
    const CurrentDevice current(*this);
    action();
  }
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
            if (mark_) call(calls_.wait_for_event, stream(), mark_.get());
            call(calls_.synchronize, stream());
            call(calls_.release, owned);
          }};
}

void Gpu::clear(void* target, std::size_t bytes, void* stream) {
  check(call(calls_.clear, target, bytes, stream), "clearing device memory");
}

void Gpu::upload(void* target, std::span<const std::byte> source) {
  check(call(calls_.upload, target, source.data(), source.size(), stream()), "copying to the device");
}

void Gpu::download(std::span<std::byte> target, const void* source) {
  check(call(calls_.download, target.data(), source, target.size(), stream()), "copying from the device");
  check(call(calls_.synchronize, stream()), "copying from the device");
}

void Gpu::enqueue(const Work& work) { check(work(), "running the program"); }

void Gpu::wait(void* stream) { check(call(calls_.synchronize, stream), "waiting for the device"); }

double Gpu::time(const std::function<void()>& action) {
  if (!start_) start_ = create(calls_.create_event, calls_.destroy_event, "an event");
  if (!stop_) stop_ = create(calls_.create_event, calls_.destroy_event, "an event");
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

void Gpu::launch(const Resource& graph, void* stream) {
  check(call(calls_.launch, graph.get(), stream), "launching a graph");
}

bool Gpu::is_capturing(void* stream) {
  bool answer = false;
  check(call(calls_.is_capturing, stream, &answer), "looking at the stream");
  return answer;
}

bool Gpu::try_mark(void* stream) { return call(calls_.record, mark_.get(), stream) == 0; }

void Gpu::wait_for_mark(void* stream) {
  check(call(calls_.wait_for_event, stream, mark_.get()), "ordering two streams");
}

void Gpu::order(void* earlier, void* later) {
  check(call(calls_.record, mark_.get(), earlier), "ordering two streams");
  wait_for_mark(later);
}

}  // namespace sdfuse::core
