#pragma once

#include "runtime/compiler.h"

namespace sdfuse::core {

/// Keeps compiled code from hanging in a forked process. GNU OpenMP has a pool for each thread that has started a
/// parallel region, and after a fork waits for ever for the pool's threads, which were left behind. Ending them before
/// the fork would lose the host's threadprivate data, so a thread that has inherited a pool works alone.
class OpenMpThreads {
 public:
  /// Does nothing for a library that does not use OpenMP.
  explicit OpenMpThreads(const Library& library);

  /// Lives for one call of the library, and then gives the host its own setting back.
  class Use {
   public:
    explicit Use(const OpenMpThreads& threads);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    const OpenMpThreads& threads_;
    int usual_count_ = 0;
  };

 private:
  int (*get_count_)();
  void (*set_count_)(int);
};

}  // namespace sdfuse::core
