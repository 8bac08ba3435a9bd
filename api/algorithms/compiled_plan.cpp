#include "api/algorithms/compiled_plan.h"

#include <set>

#include "api/algorithms/report.h"
#include "api/internals.h"
#include "passes/schedule/schedule.h"
#include "runtime/interpreter.h"

namespace sdfuse::core::arrays {
namespace {

CompileJob job_for(GeneratedCode code, const Gpu* gpu) {
  if (gpu == nullptr) return host_job(std::move(code));
  return gpu->job_for({std::move(code.source_name), std::move(code.source)}, std::move(code.flags),
                      std::move(code.libraries));
}

// One plan serves all sizes. Loops with unrelated extents would merge into their hull, with the other maps inside it,
// and for rows against columns that hull is one iteration.
std::optional<std::string> why_kept_apart(const Remark& proposal, const std::vector<std::optional<int>>& foldings) {
  if (proposal.rule != Rule::FuseDomain) return std::nullopt;
  std::set<std::optional<int>> involved;
  for (const Origin& node : proposal.nodes) {
    if (call_of(node) > 0) involved.insert(foldings[call_of(node) - 1]);
  }
  if (involved.size() <= 1) return std::nullopt;
  return "the calls cut their arrays into different dimensions";
}

}  // namespace

CompiledPlan::CompiledPlan(const Structure& structure, Inner inner, Target target, Options options, Gpu* gpu)
    : gpu_(gpu) {
  Lowered lowered = lower(structure, options.device, inner);
  options.hints = std::move(lowered.hints);
  // Ordered loops are meant so. A short axis would pay for vector accumulators in every row.
  options.disabled.insert(Rule::Parallelize);
  options.veto = [&](const Remark& proposal) { return why_kept_apart(proposal, lowered.foldings); };
  Optimized optimized = optimize(lowered.program, options);
  report_ = describe_fusion(structure, optimized);
  report_.target = target;
  report_.program = Internals::wrap(std::move(lowered.program), "<scope>");
  optimized_ = std::move(optimized.program);
  if (target == Target::Interpreter) return;

  const Program scheduled = schedule(optimized_, options).program;
  GeneratedCode code = generate(scheduled, options);
  report_.kernels = code.kernels;
  entry_.emplace(scheduled, options.device, job_for(std::move(code), gpu));
}

std::size_t CompiledPlan::workspace_size(const Sizes& sizes) const {
  if (!entry_) return 0;
  if (gpu_ == nullptr) return entry_->workspace_size(sizes);
  std::size_t bytes = 0;
  gpu_->with(entry_->library(), [&] { bytes = entry_->workspace_size(sizes); });
  return bytes;
}

void CompiledPlan::run(const std::vector<void*>& arguments, const Sizes& sizes, void* workspace) const {
  if (!entry_) {
    Arguments borrowed{.sizes = sizes};
    for (auto pointer = arguments.begin(); const ContainerPtr& argument : optimized_.arguments) {
      borrowed.arrays[argument->name] = Array::borrow(*pointer++, argument->type, shape_at(*argument, sizes));
    }
    interpret(optimized_, borrowed);
  } else if (gpu_ == nullptr) {
    entry_->run(arguments, sizes, workspace);
  } else {
    gpu_->with(entry_->library(),
               [&] { gpu_->enqueue([&] { return entry_->run(arguments, sizes, workspace, gpu_->stream()); }); });
  }
}

}  // namespace sdfuse::core::arrays
