#include "runtime/cuda/supplies.h"

#include <algorithm>
#include <map>

namespace sdfuse::core {
namespace {

// Beyond so many streams, one waits for another's set rather than take yet more memory.
constexpr std::size_t kMostIdleSets = 4;

}  // namespace

/// Its Gpu's mark lies behind the last work that uses it.
struct Supplies::Set {
  Set(int device, bool with_blas) : gpu({.device = device}, {}, with_blas) {}

  Gpu gpu;
  Gpu::Resource workspace;
  std::size_t bytes = 0;
  void* stream = nullptr;
};

Supplies::Supplies(int device, bool with_blas) : device_(device), with_blas_(with_blas) {}

Supplies::~Supplies() = default;

std::shared_ptr<Supplies> Supplies::on(int device, bool with_blas) {
  static std::mutex mutex;
  static std::map<std::pair<int, bool>, std::weak_ptr<Supplies>> all;
  const std::scoped_lock lock(mutex);
  std::weak_ptr<Supplies>& known = all[{device, with_blas}];
  std::shared_ptr<Supplies> supplies = known.lock();
  if (!supplies) known = supplies = std::make_shared<Supplies>(device, with_blas);
  return supplies;
}

Supplies::Loan::Loan(Supplies& supplies, void* stream) : supplies_(supplies) {
  std::unique_lock lock(supplies.mutex_);
  std::list<Set>& idle = supplies.idle_;
  auto chosen = std::ranges::find(idle, stream, &Set::stream);
  if (chosen == idle.end() && idle.size() >= kMostIdleSets) --chosen;
  if (chosen != idle.end()) set_.splice(set_.end(), idle, chosen);
  lock.unlock();
  if (set_.empty()) set_.emplace_back(supplies.device_, supplies.with_blas_);
  set_.front().stream = stream;
  // Also on the same handle, which may by now name another stream, or one for each thread.
  set_.front().gpu.wait_for_mark(stream);
}

Supplies::Loan::~Loan() {
  Set& set = set_.front();
  if (!set.gpu.try_mark(set.stream)) return;  // The device has failed, and the next call will say how.
  const std::scoped_lock lock(supplies_.mutex_);
  supplies_.idle_.splice(supplies_.idle_.begin(), set_);
}

void* Supplies::Loan::workspace(std::size_t bytes) {
  Set& set = set_.front();
  if (bytes <= set.bytes) return set.workspace.get();
  set.bytes = 0;
  set.workspace.reset();
  set.workspace = set.gpu.allocate(bytes, "the workspace");
  set.bytes = bytes;
  return set.workspace.get();
}

void* Supplies::Loan::blas() { return set_.front().gpu.blas(); }

}  // namespace sdfuse::core
