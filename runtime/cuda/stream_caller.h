#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/loaded_entry.h"

namespace sdfuse::core {

/// A call on arrays that are on a GPU already.
struct StreamCall {
  const std::vector<void*>& arguments;
  const std::vector<std::int64_t>& sizes;
  int device;
  void* stream;
  std::size_t workspace_bytes;
  void* workspace;  ///< Null if the caller gives none. So is `blas`.
  void* blas;
};

/// Enqueues an entry on its callers' devices and streams, and finds what they do not give. Threads may share it.
class StreamCaller {
 public:
  /// Both must outlive it. It touches no GPU before its first call.
  StreamCaller(const Program& scheduled, const LoadedEntry& entry);
  StreamCaller(const StreamCaller&) = delete;
  StreamCaller& operator=(const StreamCaller&) = delete;
  ~StreamCaller();

  /// Leaves the thread's current device as it was.
  void enqueue(const StreamCall& call);

 private:
  struct OnDevice;

  OnDevice& on(int device);

  const Program& program_;
  const LoadedEntry& entry_;
  bool needs_blas_;
  bool replays_;
  std::mutex mutex_;
  std::map<int, std::unique_ptr<OnDevice>> devices_;
};

}  // namespace sdfuse::core
