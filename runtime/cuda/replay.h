#pragma once

#include <optional>
#include <string>

#include "runtime/cuda/gpu.h"

namespace sdfuse::core {

/// Enqueues the calls of one entry. A graph pays only when it is used again, so the first call launches directly, and
/// the later ones through a CUDA Graph.
class Replay {
 public:
  explicit Replay(Gpu& gpu) : gpu_(gpu) {}

  /// `inputs` are the bytes of all that decides what `work` enqueues: its pointers, sizes and scalars. Whenever they
  /// change, the graph is brought up to date. `work` must not wait for the device.
  void enqueue(const std::string& inputs, const Gpu::Work& work);

 private:
  Gpu& gpu_;
  bool has_run_ = false;
  Gpu::Resource graph_;
  std::optional<std::string> captured_inputs_;
};

}  // namespace sdfuse::core
