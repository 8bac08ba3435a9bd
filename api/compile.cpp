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
#include "passes/normalize/in_place.h"
#include "passes/schedule/schedule.h"
#include "passes/storage/workspace.h"
#include "runtime/cuda/stream_caller.h"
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
  Data(Program source, Target wanted, core::Options settings, const SameArrays& same = {})
      : program(std::move(source)),
        merged(Internals::graph(program)),
        target(wanted),
        options(std::move(settings)),
        has_veto(options.veto != nullptr) {
    require_source_allowed(merged, options);
    for (const auto& [kept, dropped] : same) merged = with_arguments_merged(merged, kept, dropped);
    lowered = core::optimize(merged, options).program;
    if (target != Target::Interpreter) lowered = schedule_within(merged, lowered, options).program;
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

  /// The executable for calls that give the same arrays more than once as this one does, and on such a GPU.
  Data& variant_for(Given& given) {
    std::optional<PreparedCall>& call = given.prepared;
    if (call && call->chosen_by.get() == this && !call->pointers.empty())
      return *static_cast<Data*>(call->executable.get());
    const SameArrays same = same_arrays(Internals::graph(program), given);
    const bool may_move = follows_the_gpu && !has_veto && !given.on_device.empty();
    if (same.empty() && !may_move) return *this;
    const std::pair key(same, may_move ? core::arch_of_gpu(device_of(given)) : options.arch);
    if (same.empty() && key.second == options.arch) return *this;
    if (has_veto) {
      throw core::Error(fmt::format("the arguments '{}' and '{}' overlap, and with a veto that takes in_place()",
                                    same.begin()->first, same.begin()->second));
    }
    std::unique_lock lock(variants_mutex);
    if (const auto found = variants.find(key); found != variants.end()) return *found->second;
    lock.unlock();  // Other calls go on, and a fork finds it free.
    core::Options settings = options;
    settings.arch = key.second;
    auto variant = std::make_shared<Data>(program, target, std::move(settings), same);
    lock.lock();
    return *variants.try_emplace(key, std::move(variant)).first->second;
  }

  /// Returns the seconds of the program itself.
  double run(Given& given) {
    const Running running(given);
    Data& variant = variant_for(given);
    if (!variant.calls_entry(given)) return variant.run_without_entry(given);
    PreparedCall& call = variant.prepare(given);
    if (call.chosen_by.get() != this) call.chosen_by = shared_from_this();
    return variant.call_entry(given, call);
  }

  /// Shares the caller's memory, and keeps what one call infers from carrying over to the next.
  core::Arguments values_of(Given& given) const {
    const core::Program& graph = Internals::graph(program);
    check_names(graph, given);
    core::Arguments call{.sizes = given.values.sizes};
    for (auto& [name, array] : given.values.arrays) call.arrays[name] = array.view(0, array.shape(), array.strides());
    supply(graph, given.numbers, call);
    for (const auto& [name, device] : given.on_device) {
      if (target != Target::Cuda)
        throw core::Error(fmt::format("the argument '{}' is on a device, but the target is not cuda", name));
      if (options.defines.contains(name)) throw core::Error(fmt::format("the argument '{}' must be on the host", name));
    }
    supply(graph, options.defines, call);
    call.sizes = infer_sizes(graph, call);
    return call;
  }

  core::Arguments checked_values_of(Given& given) const {
    core::Arguments call = values_of(given);
    check_arguments(merged, call);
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
    for (const core::ContainerPtr& argument : lowered.arguments) {
      const bool is_wanted_there = is_pointer(*argument) && argument->space != core::Space::Host;
      if (is_wanted_there != given.on_device.contains(argument->name)) {
        throw core::Error(fmt::format("the argument '{}' must be on the {}, since '{}' is on the device",
                                      argument->name, is_wanted_there ? "device" : "host",
                                      given.on_device.begin()->first));
      }
    }
    return true;
  }

  bool has_prepared(const Given& given) const {
    return given.prepared && given.prepared->executable.get() == this && !given.prepared->reads_a_define;
  }

  PreparedCall& prepare(Given& given) {
    if (has_prepared(given)) return *given.prepared;
    PreparedCall call{.executable = shared_from_this()};
    call.reads_a_define = std::ranges::any_of(
        options.defines, [&](const auto& define) { return given.values.arrays.contains(define.first); });
    call.values = checked_values_of(given);
    call.on_device = check_sides(given);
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
    on_streams.emplace(lowered, *entry);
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

  double call_entry(Given& given, PreparedCall& call) {
    if (call.pointers.empty()) {
      if (call.on_device) call.device = device_of(given);
      check_addresses(lowered, call.arrays);
      for (core::Array* array : call.arrays) call.pointers.push_back(array->data());
    }
    void* workspace = workspace_for(call, given);
    return with_functions(given, call.values.sizes, [&] {
      const auto start = Clock::now();
      if (call.on_device) {
        on_streams->enqueue(
            {call.pointers, call.sizes, call.device, given.stream, call.workspace_bytes, workspace, given.blas});
      } else {
        entry->run(call.pointers, call.sizes, workspace, nullptr, nullptr);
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

  double run_without_entry(Given& given) {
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
  core::Program merged;  // With one argument for each array.
  Target target;
  core::Options options;
  bool has_veto;
  bool follows_the_gpu = false;  // No architecture was named.
  std::map<std::pair<SameArrays, std::string>, std::shared_ptr<Data>> variants;
  std::mutex variants_mutex;
  core::Program lowered;
  core::ForeignCalls foreign;
  std::map<std::string, core::HostFunction> carried_functions;  // For the interpreter.
  std::optional<core::LoadedEntry> entry;                       // It takes the caller's pointers as they are.
  std::once_flag loaded_for_device;
  std::optional<core::StreamCaller> on_streams;
  std::unique_ptr<core::Executable> copying;  // For arrays on the host and a target that is not.
  std::recursive_mutex device_mutex;
  std::atomic<pid_t> device_user = 0;  // The process whose run holds the mutex.
};

Executable::Executable(const Program& program, const Options& options)
    : data_(at_boundary(Internals::file(program), [&] {
        auto data = std::make_shared<Data>(program, options.target, settings_for(options, program));
        data->follows_the_gpu = options.target == Target::Cuda && options.arch.empty();
        return data;
      })) {}

void Executable::run(Arguments& arguments) const {
  at_boundary(Internals::file(data_->program), [&] { return data_->run(Internals::data(arguments)); });
}

std::vector<double> Executable::time(Arguments& arguments, int repeats) const {
  return at_boundary(Internals::file(data_->program), [&] {
    Given& given = Internals::data(arguments);
    if (!given.on_device.empty()) throw core::Error("timing needs the arrays on the host");
    const Data& variant = data_->variant_for(given);
    core::Arguments call = variant.checked_values_of(given);
    std::map<std::string, core::Array> inputs;
    for (const core::ContainerPtr& argument : variant.lowered.arguments) {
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
    Given& bound = Internals::data(arguments);
    const Data& variant = data_->variant_for(bound);
    if (variant.has_prepared(bound)) return bound.prepared->workspace_bytes;
    const core::Arguments given = variant.values_of(bound);
    const core::Sizes& sizes = given.sizes;
    check_sizes(variant.lowered, sizes);
    const std::optional<std::int64_t> bytes = evaluate(workspace_bytes(variant.lowered), sizes);
    if (!bytes && !given.arrays.empty()) require_inputs(variant.lowered, given);
    if (!bytes) require_sizes(variant.lowered, sizes);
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
