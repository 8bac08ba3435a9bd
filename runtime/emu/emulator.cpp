#include "runtime/emu/emulator.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>
#include <list>
#include <map>
#include <utility>

#include "runtime/emu/kernel_runner.h"

namespace sdfuse::core::emu {
namespace {

using namespace sdfuse_emu;

/// A real queue is finite too: a host that runs far ahead is held back.
constexpr std::size_t kLongestQueue = 1024;

struct Operation {
  const void* kernel;  ///< Null for a copy, a fill or an event.
  std::function<void()> run;
};

/// Host memory that a copy writes, and that the host must leave alone until it has waited.
struct Arrival {
  Address begin;
  std::size_t bytes;
};

/// A stream, a graph or an event.
struct Object {
  std::vector<Operation> operations;
  std::optional<std::vector<Operation>> captured;
  bool capture_failed = false;
  std::vector<Arrival> arrivals;
  std::shared_ptr<std::chrono::steady_clock::time_point> time;
};

/// Ends a call with a status. It never crosses into generated code.
struct Refused {
  Fault fault;
};

void require(bool holds, Status status, std::string_view message) {
  if (!holds) throw Refused{{status, std::string(message)}};
}

void check_limits(const Launch& launch, std::size_t allowed_shared) {
  const auto check = [&](Status status, std::string_view what, std::int64_t value, std::int64_t least,
                         std::int64_t most) {
    if (value >= least && value <= most) return;
    throw Refused{{status, fmt::format("kernel {}: {} is {}, but must be from {} to {}", kernel_name(launch.kernel),
                                       what, value, least, most)}};
  };
  const auto [grid, block] = std::pair(launch.grid, launch.block);
  check(kInvalidConfiguration, "grid x", grid.x, 1, GpuLimits::kGrid[0]);
  check(kInvalidConfiguration, "grid y", grid.y, 1, GpuLimits::kGrid[1]);
  check(kInvalidConfiguration, "grid z", grid.z, 1, GpuLimits::kGrid[2]);
  check(kInvalidConfiguration, "block x", block.x, 1, GpuLimits::kBlock[0]);
  check(kInvalidConfiguration, "block y", block.y, 1, GpuLimits::kBlock[1]);
  check(kInvalidConfiguration, "block z", block.z, 1, GpuLimits::kBlock[2]);
  check(kInvalidConfiguration, "the block's size", block.x * block.y * block.z, 1, GpuLimits::kThreadsPerBlock);
  check(kInvalidValue, "the size of shared memory", launch.shared_bytes, 0, allowed_shared);
  check(kInvalidValue, "the size of the parameters", launch.parameter_bytes, 0, GpuLimits::kParameterBytes);
}

}  // namespace

class Emulator::Device final : public sdfuse_emu::Machine {
 public:
  Device(const GpuLimits& limits, std::uint64_t seed, Recording* recording)
      : limits_(limits), recording_(recording), runner_(memory_, seed, recording) {}

  DeviceMemory& memory() { return memory_; }

  Status allocate(void** address, Size bytes) override {
    return attempt([&] { *address = bytes == 0 ? nullptr : memory_.allocate(bytes); });
  }

  Status release(void* address) override {
    return attempt([&] { require(!address || memory_.release(address), kInvalidValue, "cudaFree of no allocation"); });
  }

  Status copy(void* target, const void* source, Size bytes, Direction direction, void* stream) override {
    return attempt([&] {
      if (bytes == 0) return;
      check_side(target, bytes, direction != Direction::DeviceToHost);
      check_side(source, bytes, direction != Direction::HostToDevice);
      if (direction == Direction::DeviceToHost) return copy_to_host(target, source, bytes, find(stream));
      std::shared_ptr<std::string> staged;  // As for pageable memory, the host may reuse its bytes at once.
      if (direction == Direction::HostToDevice) {
        staged = std::make_shared<std::string>(static_cast<const char*>(source), bytes);
      }
      enqueue(stream, {nullptr, [=, this] {
                         check_side(target, bytes, true);
                         if (!staged) check_side(source, bytes, true);
                         std::memmove(target, staged ? staged->data() : source, bytes);
                       }});
    });
  }

  Status fill(void* target, int byte, Size bytes, void* stream) override {
    return attempt([&] {
      if (bytes == 0) return;
      enqueue(stream, {nullptr, [=, this] {
                         check_side(target, bytes, true);
                         std::memset(target, byte, bytes);
                       }});
    });
  }

  Status allow_shared(const void* kernel, int bytes) override {
    return attempt([&] {
      require(bytes >= 0 && bytes <= limits_.shared_per_block(), kInvalidValue,
              fmt::format("kernel {} asks for {} bytes of shared memory, but sm_{} allows {}", kernel_name(kernel),
                          bytes, limits_.sm, limits_.shared_per_block()));
      allowed_shared_[kernel] = bytes;
    });
  }

  Status launch(const Launch& launch, void* stream) override {
    return attempt([&] {
      check_limits(launch, allowed_shared_.try_emplace(launch.kernel, GpuLimits::kSharedWithoutOptIn).first->second);
      const auto* first = static_cast<const std::byte*>(launch.closure);
      std::vector closure(first, first + launch.closure_bytes);
      enqueue(stream, {launch.kernel, [this, launch, closure = std::move(closure)] { execute(launch, closure); }});
    });
  }

  Status create_stream(void** stream) override {
    return attempt([&] { *stream = &objects_.emplace_back(); });
  }

  Status synchronize(void* stream) override {
    return attempt([&] {
      Object& queue = find(stream);
      forbid_in_capture(queue, "waiting for a stream");
      queue.arrivals.clear();
      drain(queue);
    });
  }

  Status create_event(void** event) override { return create_stream(event); }

  Status record(void* event, void* stream) override {
    return attempt([&] {
      const auto time = find(event).time = std::make_shared<std::chrono::steady_clock::time_point>();
      enqueue(stream, {nullptr, [time] { *time = std::chrono::steady_clock::now(); }});
    });
  }

  Status elapsed(float* milliseconds, void* start, void* stop) override {
    return attempt([&] {
      const auto time_of = [&](void* event) {
        const auto& time = find(event).time;
        require(time && time->time_since_epoch().count() != 0, kIllegalState, "an event has not happened yet");
        return *time;
      };
      *milliseconds = std::chrono::duration<float, std::milli>(time_of(stop) - time_of(start)).count();
    });
  }

  Status begin_capture(void* stream) override {
    return attempt([&] {
      require(stream != nullptr, kCaptureUnsupported, "the default stream cannot be captured");
      require(!find(stream).captured, kIllegalState, "the stream is already being captured");
      find(stream).captured.emplace();
      if (recording_) ++recording_->captures;
    });
  }

  Status end_capture(void* stream, void** graph) override {
    return attempt([&] {
      *graph = nullptr;
      auto captured = std::exchange(find(stream).captured, std::nullopt);
      require(captured.has_value(), kIllegalState, "the stream is not being captured");
      require(!std::exchange(find(stream).capture_failed, false), kCaptureInvalidated, "the capture has failed");
      *graph = &objects_.emplace_back(Object{.operations = std::move(*captured)});
    });
  }

  Status instantiate(void** executable, void* graph) override {
    return attempt([&] { *executable = &objects_.emplace_back(find(graph)); });
  }

  Status update(void* executable, void* graph) override {
    return attempt([&] {
      const auto is_kernel = [](const Operation& operation) { return operation.kernel != nullptr; };
      require(std::ranges::equal(find(executable).operations, find(graph).operations, {}, is_kernel, is_kernel),
              kGraphUpdateFailure, "the graphs differ in shape");
      find(executable).operations = find(graph).operations;
    });
  }

  Status launch_graph(void* executable, void* stream) override {
    return attempt([&] {
      for (const Operation& operation : find(executable).operations) enqueue(stream, operation);
      if (recording_) ++recording_->graph_launches;
    });
  }

  Status destroy(void* handle) override {
    objects_.remove_if([&](const Object& object) { return &object == handle; });
    return kSuccess;
  }

  const char* last_message() override { return (fault_ ? fault_->message : message_).c_str(); }

  void access(const void* pointer, Size bytes, AccessKind kind, const void* site) override {
    const auto address = reinterpret_cast<Address>(pointer);
    if (runner_.is_running()) return runner_.access(address, bytes, kind, site);
    if (fault_) return;
    // The host goes on, unharmed, and learns of its fault from its next call.
    if (const Allocation* allocation = memory_.around(address)) {
      fault_ = {kIllegalAddress, "host code accesses device memory, at " + allocation->place_of(address)};
    } else if (awaits_copy(default_stream_, address) ||
               std::ranges::any_of(objects_, [&](const Object& stream) { return awaits_copy(stream, address); })) {
      fault_ = {kIllegalState, "host code uses the target of a copy from the device without waiting for the stream"};
    }
  }

  void subscript_out_of_range(long index) override {
    if (runner_.is_running()) return runner_.subscript_out_of_range(index);
    if (!fault_) fault_ = {kIllegalAddress, fmt::format("subscript {} of a host array is out of bounds", index)};
  }

  void barrier(const void* site) override {
    if (is_in_kernel()) runner_.barrier(site);
  }
  unsigned long long exchange(const Exchange& exchange) override {
    return is_in_kernel() ? runner_.exchange(exchange) : 0;
  }
  void fence() override {
    if (is_in_kernel()) runner_.fence();
  }

 private:
  Status attempt(const std::function<void()>& action) noexcept {
    if (fault_) return fault_->status;
    try {
      action();
      return kSuccess;
    } catch (Refused& refused) {
      message_ = std::move(refused.fault.message);
      return refused.fault.status;
    } catch (const std::bad_alloc&) {
      message_ = "out of memory";
      return kOutOfMemory;
    }
  }

  bool is_in_kernel() {
    if (!runner_.is_running() && !fault_) fault_ = {kIllegalState, "host code calls a device function"};
    return runner_.is_running();
  }

  Object& find(void* handle) {
    if (!handle) return default_stream_;
    const auto found = std::ranges::find_if(objects_, [&](const Object& object) { return &object == handle; });
    require(found != objects_.end(), kInvalidHandle, "a stream, event or graph does not exist");
    return *found;
  }

  void check_side(const void* address, std::size_t bytes, bool on_device) {
    if (on_device) return require(memory_.holds(address, bytes), kInvalidValue, "a copy leaves its device allocation");
    require(!memory_.around(reinterpret_cast<Address>(address)), kInvalidValue, "a copy's host side is on the device");
  }

  static bool awaits_copy(const Object& stream, Address address) {
    return std::ranges::any_of(stream.arrivals, [&](const Arrival& to) { return address - to.begin < to.bytes; });
  }

  static void forbid_in_capture(Object& stream, std::string_view action) {
    if (!stream.captured) return;
    stream.capture_failed = true;
    throw Refused{{kCaptureUnsupported, fmt::format("{} is not allowed during a capture", action)}};
  }

  /// Copies at once, since the target may be gone by the time of a wait that is missing.
  void copy_to_host(void* target, const void* source, std::size_t bytes, Object& stream) {
    forbid_in_capture(stream, "a copy to pageable memory");
    drain(stream);
    std::memcpy(target, source, bytes);
    stream.arrivals.push_back({reinterpret_cast<Address>(target), bytes});
  }

  void enqueue(void* stream, Operation operation) {
    Object& queue = find(stream);
    (queue.captured ? *queue.captured : queue.operations).push_back(std::move(operation));
    if (queue.operations.size() >= kLongestQueue) drain(queue);
  }

  static void drain(Object& stream) {
    for (const Operation& operation : std::exchange(stream.operations, {})) operation.run();
  }

  void execute(Launch launch, const std::vector<std::byte>& closure) {
    launch.closure = closure.data();
    Module* module = launch.module();
    Machine* previous = std::exchange(module->machine, this);
    fault_ = runner_.run(launch);
    module->machine = previous;
    if (fault_) throw Refused{*fault_};
  }

  GpuLimits limits_;
  Recording* recording_;
  DeviceMemory memory_;
  KernelRunner runner_;
  Object default_stream_;
  std::list<Object> objects_;
  std::map<const void*, std::size_t> allowed_shared_;
  std::optional<Fault> fault_;  ///< It lasts.
  std::string message_;
};

Emulator::Connection::Connection(Emulator& emulator, const Library& library)
    : module_(library.function<Module*()>("sdfuse_emu_module")()),
      previous_(std::exchange(module_->machine, emulator.device_.get())) {}

Emulator::Emulator(const GpuLimits& limits, std::uint64_t seed, Recording* recording)
    : device_(std::make_unique<Device>(limits, seed, recording)) {}

Emulator::~Emulator() = default;

void Emulator::set_name(const void* address, std::string name) {
  if (Allocation* found = device_->memory().around(reinterpret_cast<Address>(address)))
    found->set_name(std::move(name));
}

}  // namespace sdfuse::core::emu
