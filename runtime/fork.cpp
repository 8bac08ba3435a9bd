#include "runtime/fork.h"

#include <pthread.h>

namespace sdfuse::core {
namespace {

enum class Pool : std::uint8_t { None, Own, Inherited };

thread_local Pool this_threads_pool = Pool::None;

void note_fork_in_child() {
  if (this_threads_pool == Pool::Own) this_threads_pool = Pool::Inherited;
}

}  // namespace

OpenMpThreads::OpenMpThreads(const Library& library)
    : get_count_(library.find<int()>("omp_get_max_threads")),
      set_count_(library.find<void(int)>("omp_set_num_threads")) {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, note_fork_in_child);
}

OpenMpThreads::Use::Use(const OpenMpThreads& threads) : threads_(threads) {
  if (threads.get_count_ == nullptr || threads.set_count_ == nullptr) return;
  if (this_threads_pool == Pool::None) this_threads_pool = Pool::Own;
  if (this_threads_pool == Pool::Own) return;
  usual_count_ = threads.get_count_();
  threads.set_count_(1);
}

OpenMpThreads::Use::~Use() {
  if (usual_count_ > 0) threads_.set_count_(usual_count_);
}

}  // namespace sdfuse::core
