#pragma once

#include <functional>
#include <list>
#include <string>
#include <vector>

#include "graph/program.h"
#include "runtime/cuda/gpu.h"

namespace sdfuse::core {

/// Enqueues the calls of one entry. A graph pays only when it is used again, so a call launches directly unless a
/// recent one had the same inputs. Then it goes through a CUDA Graph.
class Replay {
 public:
  /// Puts work on the given stream, without waiting for the device, and returns a cudaError_t.
  using Work = std::function<int(void* stream)>;

  explicit Replay(Gpu& gpu) : gpu_(gpu) {}

  /// `inputs` are the bytes of all that decides what `work` enqueues: its pointers, sizes and scalars.
  void enqueue(const std::string& inputs, const Work& work, void* stream);

 private:
  struct Recent {
    std::string inputs;
    Gpu::Resource graph;  ///< Perhaps still that of other inputs, to be updated in place.
    bool is_captured = false;
  };

  Gpu& gpu_;
  std::list<Recent> recent_;  ///< The latest comes first.
};

/// Whether the entry does nothing but enqueue work, as decided by its sizes and scalars.
bool is_capturable(const Program& scheduled);
/// For Replay::enqueue. `arguments` are as the entry takes them, and `handles` its workspace and the like.
std::string replay_inputs(const Program& scheduled, const std::vector<void*>& arguments,
                          const std::vector<std::int64_t>& sizes, const std::vector<void*>& handles);

/// Whether the entry takes the argument in the host's memory.
bool is_on_host(const Container& argument);

}  // namespace sdfuse::core
