#include "api/algorithms/tier.h"

#include "api/internals.h"
#include "runtime/array.h"
#include "runtime/cuda/gpu_executable.h"

namespace sdfuse::core::arrays {
namespace {

Options options_for(Target target, const algorithms::Settings& settings) {
  return to_core({.target = target, .arch = settings.arch, .optimize = settings.optimize, .fp = settings.fp}, {});
}

bool is_in_host_memory(const Storage& array) { return array.is_view() || array.kind == Storage::Kind::Result; }

}  // namespace

Tier::Tier(Target target, const algorithms::Settings& settings)
    : target_(target), options_(options_for(target, settings)) {}

Tier::Launch Tier::prepare(const Submission& submission) {
  if (options_.device == Device::Cuda && !gpu_) open_gpu();
  const auto known = plans_.find(submission.structure);
  Launch launch{.was_cached = known != plans_.end()};
  const Plans& plans = launch.was_cached ? known->second : compile(submission.structure);
  launch.plan = submission.folds_rows && plans.for_rows ? &*plans.for_rows : &plans.general;
  launch.workspace_bytes = launch.plan->workspace_size(submission.sizes);
  workspace_.reserve(gpu_.get(), launch.workspace_bytes, "the workspace");
  for (std::size_t i = 0; i < submission.arrays.size(); ++i) {
    launch.arrays.push_back(place(*submission.arrays[i], submission.structure.operands[i], i));
  }
  return launch;
}

void Tier::run(const Submission& submission, const Launch& launch) {
  const std::vector<Structure::Operand>& operands = submission.structure.operands;
  std::vector<void*> arguments;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].is_scratch) arguments.push_back(launch.arrays[i]);
  }
  std::vector<std::uint64_t> scalars(submission.scalars.size());
  for (std::size_t i = 0; i < scalars.size(); ++i) {
    write_element(reinterpret_cast<std::byte*>(&scalars[i]), submission.scalars[i]);
    arguments.push_back(&scalars[i]);
  }
  launch.plan->run(arguments, submission.sizes, workspace_.data());
  for (std::size_t i = 0; i < operands.size(); ++i) {
    Storage& array = *submission.arrays[i];
    if (!is_in_host_memory(array) || !operands[i].is_written) continue;
    if (gpu_) copies_[i].read(array.on_host());
    array.has_value = true;
  }
}

std::string_view Tier::name() const { return name_of(target_); }

void Tier::open_gpu() {
  if (!why_closed_.empty()) throw Error(why_closed_);
  try {
    const bool is_emulated = target_ == Target::CudaEmulated;
    gpu_ = std::make_unique<Gpu>(gpu_settings_from_environment(is_emulated), options_.arch, false);
  } catch (const Error& error) {
    why_closed_ = error.what();
    throw;
  }
}

const Tier::Plans& Tier::compile(const Structure& structure) {
  if (const auto refusal = refusals_.find(structure); refusal != refusals_.end()) throw Error(refusal->second);
  try {
    Plans plans{CompiledPlan(structure, Inner::Any, target_, options_, gpu_.get())};
    // The CPU's vector loops run along `inner`. A GPU's threads take all results alike.
    if (target_ == Target::Cpu && structure.has_folding()) {
      plans.for_rows.emplace(structure, Inner::One, target_, options_, nullptr);
    }
    return plans_.emplace(structure, std::move(plans)).first->second;
  } catch (const Error& error) {
    refusals_.emplace(structure, error.what());
    throw;
  }
}

void* Tier::place(Storage& array, const Structure::Operand& use, std::size_t number) {
  if (use.is_scratch) return nullptr;
  if (!is_in_host_memory(array)) return array.move_to(gpu_.get());
  if (!gpu_) return array.host;
  if (copies_.size() <= number) copies_.resize(number + 1);
  Buffer& copy = copies_[number];
  copy.reserve(gpu_.get(), array.bytes(), "the copy of a view");
  if (use.is_read_first) copy.write(array.on_host());
  return copy.data();
}

std::string_view name_of(Target target) {
  switch (target) {
    case Target::Cpu: return "cpu";
    case Target::Cuda: return "cuda";
    case Target::CudaEmulated: return "cuda-emu";
    case Target::Interpreter: break;
  }
  return "interp";
}

}  // namespace sdfuse::core::arrays
