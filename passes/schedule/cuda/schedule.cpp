#include "passes/schedule/cuda/schedule.h"

#include <fmt/core.h>

#include "graph/make.h"
#include "passes/loops/accumulate.h"
#include "passes/loops/marks.h"
#include "passes/schedule/cuda/host.h"
#include "passes/schedule/cuda/host_loops.h"
#include "passes/schedule/cuda/kernel.h"
#include "passes/schedule/cuda/kernels.h"
#include "passes/schedule/cuda/packing.h"
#include "passes/schedule/cuda/prepare.h"
#include "passes/schedule/cuda/reductions.h"
#include "passes/schedule/cuda/spread.h"

namespace sdfuse::core {
namespace cuda {
namespace {

/// Schedules one sequence of the host.
class HostSequence {
 public:
  explicit HostSequence(ScheduleContext& context) : context_(context) {}

  Body schedule(const Body& body) && {
    add_all(body);
    join_small_stages(context_, steps_);
    localize(context_, steps_, locals_);
    for (HostStep& step : steps_) {
      if (step.stage) step.node = declare(kernel_of(context_, *step.stage, step.pack != 0));
    }
    return {locals_, packed(context_, steps_)};
  }

 private:
  void add(const NodePtr& node) {
    if (node->as<Transfer>() == nullptr && !is_driven_by_host(*node)) return add_serial(node);
    if (is_launched(*node)) return add_nest(node);
    if (const auto* pack = node->as<Pack>()) return add_pack(*pack);
    push(HostStep::of(map_bodies(node, [&](const Body& body) { return HostSequence(context_).schedule(body); })));
  }

  void add_all(const Body& body) {
    locals_.insert(locals_.end(), body.locals.begin(), body.locals.end());
    for (const NodePtr& node : body.nodes) add(node);
  }

  void add_serial(const NodePtr& node) {
    const Containers written = Effects(node).written();
    if (written.empty()) return;
    const Body body = serialized({.nodes = {node}});
    if (written.begin()->second->space != Space::Host) return push(HostStep::of(KernelWork{{node->origin, {}, body}}));
    for (const NodePtr& statement : body.nodes) push(HostStep::of(statement));
  }

  void add_nest(const NodePtr& node) {
    if (const Loop& once = *node->as<Loop>(); is_one_block(*node)) {
      return push(HostStep::of(KernelWork{
          {node->origin, {}, with_index_at(node->origin, once.index, once.begin, once.body)}, Worker::Team}));
    }
    const NodePtr plain = without_mappings(node);
    if (plain != node) {
      if (const auto kernel = kernel_as_written(context_, node)) return push(HostStep::of(declare(*kernel)));
      context_.add({.rule = Rule::Schedule,
                    .message = "these grid and block maps do not form a kernel, so the nest is scheduled anew",
                    .nodes = {node->origin},
                    .refusal = Refusal{.reason = Reason::TargetLimit,
                                       .remedy = "nest rectangular grid maps outermost, and block maps directly, on "
                                                 "distinct axes and with at most 1024 threads"}});
    }
    const Band band = band_of(plain);
    if (const std::optional<Body> spread = spread_over_device(context_, band)) return add_all(*spread);
    for (KernelWork& stage : stages_of(context_, band)) {
      locals_.insert(locals_.end(), stage.partials.begin(), stage.partials.end());
      push(HostStep::of(std::move(stage)));
    }
  }

  void add_pack(const Pack& pack) {
    const bool is_outermost = pack_ == 0;
    if (is_outermost) pack_ = ++packs_;
    for (const NodePtr& member : pack.members.nodes) {
      if (is_outermost) ++member_;
      add(member);
    }
    if (is_outermost) pack_ = 0;
  }

  void push(HostStep step) {
    step.pack = pack_;
    step.member = member_;
    steps_.push_back(std::move(step));
  }

  NodePtr declare(const Body& kernel) {
    locals_.insert(locals_.end(), kernel.locals.begin(), kernel.locals.end());
    return kernel.nodes.at(0);
  }

  ScheduleContext& context_;
  std::vector<ContainerPtr> locals_;
  std::vector<HostStep> steps_;
  int packs_ = 0;
  int pack_ = 0;
  int member_ = 0;
};

void check_target(const Options& options) {
  gpu_limits(options.arch);
  if (const auto& shape = options.block_shape; shape && !fits_device(*shape)) {
    throw Error(fmt::format(
        "a block of {} x {} x {} threads is not possible: it needs 1 to 1024 in all, and at most 64 along z",
        (*shape)[0], (*shape)[1], (*shape)[2]));
  }
}

}  // namespace
}  // namespace cuda

Optimized schedule_cuda(const Program& program, const MemoryBudget& budget, const Options& options) {
  cuda::check_target(options);
  const Program unique = with_unique_names(program);
  Program result = unique;
  ScheduleContext context(unique, budget, options);
  result.body = cuda::prepare(context, result.body);
  result.body = cuda::with_host_loops_tuned(context, result.body);
  result = cuda::divide_between_host_and_device(context, result);
  result.body = cuda::HostSequence(context).schedule(result.body);
  return context.result(std::move(result));
}

}  // namespace sdfuse::core
