#include "runtime/cuda/replay.h"

#include <utility>

namespace sdfuse::core {

void Replay::enqueue(const std::string& inputs, const Gpu::Work& work) {
  if (!std::exchange(has_run_, true)) return gpu_.enqueue(work);
  if (captured_inputs_ != inputs) {
    captured_inputs_.reset();
    gpu_.capture(graph_, work);
    captured_inputs_ = inputs;
  }
  gpu_.launch(graph_);
}

}  // namespace sdfuse::core
