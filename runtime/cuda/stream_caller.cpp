#include "runtime/cuda/stream_caller.h"

#include <fmt/core.h>

#include <optional>

#include "codegen/entry.h"
#include "runtime/cuda/gpu_executable.h"
#include "runtime/cuda/replay.h"
#include "runtime/cuda/supplies.h"

namespace sdfuse::core {

struct StreamCaller::OnDevice {
  OnDevice(int device, bool needs_blas)
      : gpu({.device = device}, {}, needs_blas), replay(gpu), supplies(Supplies::on(device, needs_blas)) {}

  Gpu gpu;
  std::mutex replay_mutex;
  Replay replay;
  std::shared_ptr<Supplies> supplies;
};

StreamCaller::StreamCaller(const Program& scheduled, const LoadedEntry& entry)
    : program_(scheduled),
      entry_(entry),
      needs_blas_(has_matmul(scheduled)),
      replays_(gpu_settings_from_environment(false).replay && is_capturable(scheduled)) {}

StreamCaller::~StreamCaller() = default;

StreamCaller::OnDevice& StreamCaller::on(int device) {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<OnDevice>& known = devices_[device];
  if (!known) known = std::make_unique<OnDevice>(device, needs_blas_);
  return *known;
}

void StreamCaller::enqueue(const StreamCall& call) {
  OnDevice& device = on(call.device);
  device.gpu.with(entry_.library(), [&] {
    const bool lacks_workspace = call.workspace == nullptr && call.workspace_bytes > 0;
    const bool lacks_blas = call.blas == nullptr && needs_blas_;
    const bool is_capturing = device.gpu.is_capturing(call.stream);
    if (is_capturing && (lacks_workspace || lacks_blas)) {
      throw Error(fmt::format("the stream is being captured, so the call needs {} that lives as long as the graph",
                              lacks_workspace ? "a workspace" : "a cuBLAS handle"));
    }
    std::optional<Supplies::Loan> loan;
    if (lacks_workspace || lacks_blas) loan.emplace(*device.supplies, call.stream);
    void* workspace = lacks_workspace ? loan->workspace(call.workspace_bytes) : call.workspace;
    void* blas = lacks_blas ? loan->blas() : call.blas;
    const auto work = [&](void* stream) { return entry_.run(call.arguments, call.sizes, workspace, stream, blas); };

    // To capture, the caller's handle would have to move to another stream, which drops its workspace.
    if (!replays_ || is_capturing || (needs_blas_ && !lacks_blas))
      return device.gpu.enqueue([&] { return work(call.stream); });
    const std::scoped_lock lock(device.replay_mutex);
    device.replay.enqueue(replay_inputs(program_, call.arguments, call.sizes, {workspace, blas}), work, call.stream);
  });
}

}  // namespace sdfuse::core
