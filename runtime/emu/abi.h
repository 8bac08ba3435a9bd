#pragma once

// What the stand-in for CUDA's headers, compiled into generated code, and the emulator, compiled into sdfuse, know of
// each other. It includes nothing, so that generated code stays quick to compile.
namespace sdfuse_emu {

using Size = decltype(sizeof(0));

struct Dim {
  unsigned x, y, z;
};

/// CUDA's own numbers.
enum Status : int {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kInvalidConfiguration = 9,
  kInvalidHandle = 400,
  kIllegalState = 401,
  kIllegalAddress = 700,
  kLaunchFailure = 719,
  kCaptureUnsupported = 900,
  kCaptureInvalidated = 901,
  kGraphUpdateFailure = 910,
};

enum class Direction : int { HostToDevice = 1, DeviceToHost = 2, DeviceToDevice = 3 };
enum class AccessKind : int { Read, Write, Atomic };

/// A warp's threads meet, and each receives the value that the lane of its choice brought.
struct Exchange {
  unsigned mask;
  int source_lane;  ///< Negative for a meeting that only orders memory.
  unsigned long long value;
};

class Machine;

/// A compiled module's variables. Each host thread has its own.
struct Module {
  Machine* machine;
  Dim* thread_index;
  Dim* block_index;
  Dim* block_dim;
  Dim* grid_dim;
  unsigned char* shared;
  const char* image_begin;  ///< Its code and constants, which a kernel may read.
  const char* image_end;
};

/// The most shared memory that a block has on any architecture.
constexpr Size kSharedCapacity = Size{227} * 1024;

struct Launch {
  Module* (*module)();
  const void* kernel;
  Dim grid;
  Dim block;
  Size shared_bytes;
  Size parameter_bytes;
  void (*invoke)(const void* closure);
  const void* closure;  ///< The kernel and its arguments. The emulator copies these bytes.
  Size closure_bytes;
};

/// The table of the emulator's functions. None of them throws. Handles are opaque; a null stream is the default one.
class Machine {
 public:
  virtual Status allocate(void** address, Size bytes) = 0;
  virtual Status release(void* address) = 0;
  virtual Status copy(void* target, const void* source, Size bytes, Direction direction, void* stream) = 0;
  virtual Status fill(void* target, int byte, Size bytes, void* stream) = 0;
  virtual Status allow_shared(const void* kernel, int bytes) = 0;
  virtual Status launch(const Launch& launch, void* stream) = 0;

  virtual Status create_stream(void** stream) = 0;
  virtual Status synchronize(void* stream) = 0;
  virtual Status create_event(void** event) = 0;
  virtual Status record(void* event, void* stream) = 0;
  virtual Status elapsed(float* milliseconds, void* start, void* stop) = 0;
  virtual Status begin_capture(void* stream) = 0;
  virtual Status end_capture(void* stream, void** graph) = 0;
  virtual Status instantiate(void** executable, void* graph) = 0;
  virtual Status update(void* executable, void* graph) = 0;
  virtual Status launch_graph(void* executable, void* stream) = 0;
  /// For a stream, an event or a graph.
  virtual Status destroy(void* handle) = 0;
  /// The last failure, in words.
  virtual const char* last_message() = 0;

  // A thread that is at fault does not return from these. `site` is the address of the calling code.
  virtual void access(const void* address, Size bytes, AccessKind kind, const void* site) = 0;
  virtual void subscript_out_of_range(long index) = 0;
  virtual void barrier(const void* site) = 0;
  virtual unsigned long long exchange(const Exchange& exchange) = 0;
  virtual void fence() = 0;

 protected:
  ~Machine() = default;
};

}  // namespace sdfuse_emu
