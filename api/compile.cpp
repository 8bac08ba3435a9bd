#include "sdfuse/compile.h"

#include <algorithm>
#include <chrono>

#include "api/internals.h"
#include "io/file.h"
#include "passes/schedule/schedule.h"
#include "runtime/interpreter.h"

namespace sdfuse {
namespace {

class Interpreted final : public core::Executable {
 public:
  explicit Interpreted(core::Program program) : program_(std::move(program)) {}

  double run(core::Arguments& arguments) override {
    const auto start = std::chrono::steady_clock::now();
    interpret(program_, arguments);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  core::Program program_;
};

std::unique_ptr<core::Executable> build(const core::Program& program, const core::Options& options, Target target) {
  core::Program optimized = core::optimize(program, options).program;
  const std::optional<core::Backend> backend = backend_of(target);
  if (!backend) return std::make_unique<Interpreted>(std::move(optimized));
  return make_executable(schedule(optimized, options).program, options, *backend);
}

// Shares the caller's memory, and keeps what one call infers from carrying over to the next.
core::Arguments call_of(const core::Program& program, const core::Options& options, core::Arguments& given) {
  core::Arguments call{.sizes = given.sizes};
  for (auto& [name, array] : given.arrays) call.arrays[name] = array.view(0, array.shape(), array.strides());
  supply(program, options.defines, call);
  call.sizes = infer_sizes(program, call);
  check_arguments(program, call);
  return call;
}

}  // namespace

Code emit(const Program& program, const Options& options) {
  if (options.target == Target::Interpreter) throw Error("the interpreter has no code to emit");
  return at_boundary(Internals::file(program), [&] {
    const core::Options settings = to_core(options, Internals::graph(program));
    const core::Program optimized = core::optimize(Internals::graph(program), settings).program;
    core::GeneratedCode code = generate(schedule(optimized, settings).program, settings);
    return Code{std::move(code.source_name), std::move(code.source), std::move(code.header_name),
                std::move(code.header),      std::move(code.flags),  std::move(code.libraries)};
  });
}

void save(const Code& code, const std::filesystem::path& folder) {
  make_folder(folder);
  at_boundary(folder, [&] {
    core::replace_file(folder / code.source_name, code.source);
    core::replace_file(folder / code.header_name, code.header);
  });
}

struct Executable::Data {
  Program program;
  core::Options options;
  std::unique_ptr<core::Executable> built;
};

Executable::Executable(const Program& program, const Options& options)
    : data_(at_boundary(Internals::file(program), [&] {
        const core::Program& graph = Internals::graph(program);
        const core::Options settings = to_core(options, graph);
        return std::make_unique<Data>(Data{program, settings, build(graph, settings, options.target)});
      })) {}

Executable::Executable(Executable&& other) noexcept = default;
Executable& Executable::operator=(Executable&& other) noexcept = default;
Executable::~Executable() = default;

void Executable::run(Arguments& arguments) {
  at_boundary(Internals::file(data_->program), [&] {
    core::Arguments call = call_of(Internals::graph(data_->program), data_->options, Internals::values(arguments));
    data_->built->run(call);
  });
}

std::vector<double> Executable::time(Arguments& arguments, int repeats) {
  return at_boundary(Internals::file(data_->program), [&] {
    const core::Program& graph = Internals::graph(data_->program);
    core::Arguments call = call_of(graph, data_->options, Internals::values(arguments));
    core::Arguments inputs;
    for (const core::ContainerPtr& argument : graph.arguments) {
      if (argument->role != core::Role::In) inputs.arrays[argument->name] = call.arrays.at(argument->name);
    }
    std::vector<double> seconds;
    for (int i = 0; i < repeats; ++i) {
      // Before the first call too, so that it does not pay for the first touch of each page.
      for (const auto& [name, input] : inputs.arrays) std::ranges::copy(input.bytes(), call.arrays.at(name).data());
      seconds.push_back(data_->built->run(call));
    }
    return seconds;
  });
}

}  // namespace sdfuse
