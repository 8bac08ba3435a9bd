#include "sdfuse/compile.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>

#include "api/call_checks.h"
#include "api/internals.h"
#include "codegen/entry.h"
#include "graph/traverse.h"
#include "passes/schedule/schedule.h"
#include "passes/storage/workspace.h"
#include "runtime/cuda/toolkit.h"
#include "runtime/foreign.h"
#include "runtime/foreign_source.h"
#include "runtime/interpreter.h"
#include "runtime/loaded_entry.h"

namespace sdfuse {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

class Running {
 public:
  explicit Running(Given& given) : given_(given) {
    given.require_idle();
    given.is_running = true;
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() { given_.is_running = false; }

 private:
  Given& given_;
};

}  // namespace

struct Executable::Data : std::enable_shared_from_this<Data> {
  Data(Program source, const Options& wanted)
      : program(std::move(source)), target(wanted.target), options(to_core(wanted, Internals::graph(program))) {
    require_source_allowed(Internals::graph(program), options);
    lowered = core::optimize(Internals::graph(program), options).program;
    if (target != Target::Interpreter) lowered = schedule_within(Internals::graph(program), lowered, options).program;
    if (target == Target::Interpreter) carried_functions = load_foreign_source(lowered, options);
    foreign = core::ForeignCalls(lowered);
    if (target == Target::Cpu) entry.emplace(lowered, core::Device::Cpu, host_job(generate(lowered, options)));
    if (target == Target::Cuda || target == Target::CudaEmulated) {
      copying = make_executable(lowered, options, backend_of(target).value_or(core::Backend::Cuda));
    }
    // The callbacks may refer to what the caller has since destroyed.
    options.veto = nullptr;
    options.on_pass = nullptr;
  }

  /// Shares the caller's memory, and keeps what one call infers from carrying over to the next.
  core::Arguments values_of(Given& given) const {
    const core::Program& graph = Internals::graph(program);
    check_names(graph, given);
    core::Arguments call{.sizes = given.values.sizes};
    for (auto& [name, array] : given.values.arrays) call.arrays[name] = array.view(0, array.shape(), array.strides());
    supply(graph, given.numbers, call);
    for (const std::string& name : given.on_device) {
      if (options.defines.contains(name)) throw core::Error(fmt::format("the argument '{}' must be on the host", name));
    }
    supply(graph, options.defines, call);
    call.sizes = infer_sizes(graph, call);
    return call;
  }

  core::Arguments checked_values_of(Given& given) const {
    core::Arguments call = values_of(given);
    check_arguments(Internals::graph(program), call);
    check_sizes(lowered, call.sizes);
    for (const core::Call& site : foreign.sites()) {
      if (!given.functions.contains(site.function)) {
        throw core::Error(fmt::format("the program calls '{}', and no such function is given", site.function));
      }
    }
    return call;
  }

  /// Whether the arrays are on the device. They must all be on one side.
  bool check_sides(const Given& given) const {
    if (given.on_device.empty()) return false;
    if (target != Target::Cuda) {
      throw core::Error(
          fmt::format("the argument '{}' is on a device, but the target is not cuda", *given.on_device.begin()));
    }
    for (const core::ContainerPtr& argument : lowered.arguments) {
      const bool is_wanted_there = is_pointer(*argument) && argument->space != core::Space::Host;
      if (is_wanted_there != given.on_device.contains(argument->name)) {
        throw core::Error(fmt::format("the argument '{}' must be on the {}, since '{}' is on the device",
                                      argument->name, is_wanted_there ? "device" : "host", *given.on_device.begin()));
      }
    }
    if (given.blas == nullptr && has_matmul(lowered)) throw core::Error("a matrix product needs a cuBLAS handle");
    return true;
  }

  PreparedCall& prepare(Given& given) {
    // A define that is bound by its address may have changed unseen.
    const bool is_current = given.prepared && given.prepared->executable.get() == this &&
                            std::ranges::none_of(options.defines, [&](const auto& define) {
                              return given.values.arrays.contains(define.first);
                            });
    if (is_current) return *given.prepared;
    PreparedCall call{.executable = shared_from_this(), .on_device = check_sides(given)};
    call.values = checked_values_of(given);
    if (call.on_device) std::call_once(loaded_for_device, [&] { load_for_device(); });
    for (const core::ContainerPtr& argument : lowered.arguments) {
      const auto bound = given.values.arrays.find(argument->name);
      call.arrays.push_back(bound != given.values.arrays.end() ? &bound->second
                                                               : &call.values.arrays.at(argument->name));
    }
    call.sizes = entry->in_order(call.values.sizes);
    call.workspace_bytes = entry->workspace_size(call.values.sizes);
    return given.prepared.emplace(std::move(call));
  }

  void load_for_device() {
    core::GeneratedCode code = generate(lowered, options);
    entry.emplace(
        lowered, core::Device::Cuda,
        core::nvcc_job({code.source_name, std::move(code.source)}, std::move(code.flags), std::move(code.libraries)));
  }

  template <typename Run>
  double with_functions(Given& given, const core::Sizes& sizes, const Run& run) const {
    if (foreign.sites().empty()) return run();
    const core::ForeignCalls::Handler handler = [&](const core::Call& site, std::vector<core::Array>& arrays) {
      given.functions.at(site.function)(views_of(site, arrays, target));
    };
    const core::ForeignCalls::Scope scope(foreign, sizes, handler);
    return run();
  }

  double call_entry(Given& given) {
    PreparedCall& call = prepare(given);
    if (call.pointers.empty()) {
      check_addresses(lowered, call.arrays);
      for (core::Array* array : call.arrays) call.pointers.push_back(array->data());
    }
    void* workspace = workspace_for(call, given);
    return with_functions(given, call.values.sizes, [&] {
      const auto start = Clock::now();
      if (const int status = entry->run(call.pointers, call.sizes, workspace, given.stream, given.blas)) {
        throw core::Error(fmt::format("CUDA error {} while launching the program", status));
      }
      return seconds_since(start);
    });
  }

  double interpret(Given& given, core::Arguments& call) const {
    core::InterpreterOptions settings{.functions = carried_functions};
    for (std::size_t number = 0; number < foreign.sites().size(); ++number) {
      settings.functions[core::ForeignCalls::stub_name(number)] =
          [&, &site = foreign.sites()[number]](std::vector<core::Array>& arrays) {
            given.functions.at(site.function)(views_of(site, arrays, target));
          };
    }
    const auto start = Clock::now();
    core::interpret(lowered, call, settings);
    return seconds_since(start);
  }

  bool calls_entry(const Given& given) const { return target == Target::Cpu || !given.on_device.empty(); }

  /// Returns the seconds of the program itself.
  double run(Given& given) {
    const Running running(given);
    if (calls_entry(given)) return call_entry(given);
    core::Arguments call = checked_values_of(given);
    if (!copying) return interpret(given, call);
    if (const pid_t user = device_user; user != 0 && user != getpid()) {
      throw core::Error("this process was forked during a run of the CUDA program, so it must compile its own");
    }
    const std::scoped_lock turn(device_mutex);
    if (device_user.exchange(getpid()) != 0)
      throw core::Error("a function cannot run the CUDA program that has called it");
    const std::unique_ptr<Data, void (*)(Data*)> release(this, [](Data* self) { self->device_user = 0; });
    return with_functions(given, call.sizes, [&] { return copying->run(call); });
  }

  Program program;
  Target target;
  core::Options options;
  core::Program lowered;
  core::ForeignCalls foreign;
  std::map<std::string, core::HostFunction> carried_functions;  // For the interpreter.
  std::optional<core::LoadedEntry> entry;                       // It takes the caller's pointers as they are.
  std::once_flag loaded_for_device;
  std::unique_ptr<core::Executable> copying;  // For arrays on the host and a target that is not.
  std::recursive_mutex device_mutex;
  std::atomic<pid_t> device_user = 0;  // The process whose run holds the mutex.
};

Executable::Executable(const Program& program, const Options& options)
    : data_(at_boundary(Internals::file(program), [&] { return std::make_shared<Data>(program, options); })) {}

void Executable::run(Arguments& arguments) const {
  at_boundary(Internals::file(data_->program), [&] { return data_->run(Internals::data(arguments)); });
}

std::vector<double> Executable::time(Arguments& arguments, int repeats) const {
  return at_boundary(Internals::file(data_->program), [&] {
    Given& given = Internals::data(arguments);
    if (!given.on_device.empty()) throw core::Error("timing needs the arrays on the host");
    core::Arguments call = data_->checked_values_of(given);
    std::map<std::string, core::Array> inputs;
    for (const core::ContainerPtr& argument : data_->lowered.arguments) {
      if (argument->role != core::Role::In) inputs[argument->name] = call.arrays.at(argument->name);
    }
    std::vector<double> seconds;
    for (int i = 0; i < repeats; ++i) {
      // Before the first call too, so that it does not pay for the first touch of each page.
      for (const auto& [name, input] : inputs) std::ranges::copy(input.bytes(), call.arrays.at(name).data());
      seconds.push_back(data_->run(given));
    }
    return seconds;
  });
}

std::size_t Executable::workspace_size(Arguments& arguments) const {
  return at_boundary(Internals::file(data_->program), [&]() -> std::size_t {
    const core::Arguments given = data_->values_of(Internals::data(arguments));
    const core::Sizes& sizes = given.sizes;
    check_sizes(data_->lowered, sizes);
    const std::optional<std::int64_t> bytes = evaluate(workspace_bytes(data_->lowered), sizes);
    if (!bytes && !given.arrays.empty()) require_inputs(data_->lowered, given);
    if (!bytes) require_sizes(data_->lowered, sizes);
    return bytes.value_or(0);
  });
}

ArrayView Executable::layout_of(const std::string& argument, Arguments& others) const {
  return at_boundary(Internals::file(data_->program), [&] {
    const std::vector<core::ContainerPtr>& all = Internals::graph(data_->program).arguments;
    const auto found = std::ranges::find(all, argument, &core::Container::name);
    if (found == all.end()) throw core::Error(fmt::format("there is no argument '{}'", argument));
    const core::Arguments given = data_->values_of(Internals::data(others));
    const core::Sizes& sizes = given.sizes;
    const auto is_open = [&](const core::Expr& extent) { return !evaluate(extent, sizes); };
    if (std::ranges::any_of((*found)->shape, is_open)) {
      require_inputs(Internals::graph(data_->program), given);
      require_sizes(Internals::graph(data_->program), sizes);
    }
    return ArrayView{nullptr, static_cast<Type>((*found)->type), shape_at(**found, sizes), strides_for(**found, sizes)};
  });
}

}  // namespace sdfuse
