#include "codegen/cuda/report/warp.h"

#include <algorithm>
#include <bitset>
#include <functional>
#include <map>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "analysis/bounds/symbolic.h"
#include "analysis/estimate/strides.h"
#include "graph/kinds.h"
#include "graph/traverse.h"
#include "passes/schedule/cuda/kernel.h"

namespace sdfuse::core::cuda {
namespace {

constexpr std::size_t kLanes = GpuLimits::kWarpSize;

std::int64_t multiply_add(std::int64_t a, std::int64_t b, std::int64_t c) {
  return apply(Op::Add, apply(Op::Mul, Value::integer(a), Value::integer(b)), Value::integer(c)).as_int();
}

// A thread moves so few neighbouring elements in one access.
std::int64_t elements_at_once(const Expr& memlet, const Loop* innermost) {
  if (innermost == nullptr || only<Tasklet>(innermost->body) == nullptr) return 1;
  const std::int64_t trips = most_trips(*innermost).value_or(GpuLimits::kWidestAccess + 1);
  const bool fits = trips > 0 && trips <= GpuLimits::kWidestAccess / size_of(memlet.type());
  return fits && constant_stride(memlet, *innermost) == 1 ? trips : 1;
}

void count_sectors(AccessSample& access, std::vector<std::int64_t> addresses, std::int64_t width,
                   std::int64_t alignment) {
  std::vector<std::int64_t> gaps;
  for (std::size_t i = 1; i < addresses.size(); ++i) gaps.push_back(std::abs(addresses[i] - addresses[i - 1]));
  std::erase(gaps, 0);
  std::ranges::sort(gaps);
  if (!gaps.empty()) access.bytes_apart = gaps[gaps.size() / 2];

  std::ranges::sort(addresses);
  addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
  std::set<std::int64_t> sectors;
  for (const std::int64_t address : addresses) sectors.insert(floor_div(address, GpuLimits::kSectorBytes));
  access.sectors = std::ssize(sectors);
  access.least_sectors = std::min(
      access.sectors, round_up(std::ssize(addresses) * width, GpuLimits::kSectorBytes) / GpuLimits::kSectorBytes);
  if (alignment == GpuLimits::kSectorBytes || access.bytes_apart > width) return;
  for (std::int64_t shift = 0; shift < GpuLimits::kSectorBytes; shift += alignment) {
    sectors.clear();
    for (const std::int64_t address : addresses) sectors.insert(floor_div(address + shift, GpuLimits::kSectorBytes));
    access.misaligned_sectors +=
        static_cast<double>((std::ssize(sectors) - access.least_sectors) * alignment) / GpuLimits::kSectorBytes;
  }
}

class WarpWalk {
 public:
  WarpWalk(const Node& member, SampledValues values) : layout_(layout_of(member)), values_(std::move(values)) {}

  WarpSample run(const Node& member, const Estimate& estimate) && {
    Place place{.estimate = values_.estimate(estimate)};
    for (int lane = 0; lane < std::min<int>(kLanes, thread_count(layout_.block)); ++lane) place.active.set(lane);
    walk(member, place);
    return std::move(sample_);
  }

 private:
  struct Place {
    Estimate estimate;
    std::bitset<kLanes> active;
    double repeats = 1;
    double workers = 1;
    const Loop* innermost = nullptr;   ///< If that is a thread's own.
    double executions = 1;             ///< By all threads.
    std::optional<int> shared_origin;  ///< Of the innermost block map.
    std::map<int, double> spans;       ///< The trips so far of the loops that stem from each node.
  };

  void walk(const Body& body, const Place& place) {
    if (place.active.none()) return;
    for (const NodePtr& node : body.nodes) walk(*node, place);
  }

  void walk(const Node& node, const Place& place) {
    for_each_memlet(node, [&](const Expr& memlet, Use use) {
      if (memlet.container()->space == Space::Global && !memlet.operands().empty()) note(node, memlet, use, place);
    });
    if (node.as<Loop>() == nullptr) count_operations(node, place);
    switch (control_of(node)) {
      case Control::Counted: return walk_loop(node, place);
      case Control::Choice: return walk_branch(*node.as<Branch>(), place);
      case Control::Tested: {
        Place inner = place;
        inner.executions *= Estimate::kRaggedTrips;
        return repeat(node, Estimate::kRaggedTrips, inner);
      }
      case Control::Concurrent: return walk(*bodies_of(node).front(), place);
      case Control::Straight:
      case Control::Exit: break;
    }
    sample_.statements += place.repeats;
    sample_.workers = std::max(sample_.workers, place.workers);
    const auto* tasklet = node.as<Tasklet>();
    if (tasklet == nullptr || !tasklet->target.operands().empty()) return;
    values_.assign(*tasklet);
    if (is_integer(tasklet->target.type())) indices_[tasklet->target.name()] = indices_in(tasklet->value);
  }

  void count_operations(const Node& node, const Place& place) {
    std::unordered_set<Expr> seen;
    const std::function<void(const Expr&)> count = [&](const Expr& part) {
      if (part.operands().empty() || !seen.insert(part).second) return;
      if (part.is(Op::Load)) {
        if (part.container()->space != Space::Private) sample_.operations += place.executions;
        if (part.container()->space == Space::Shared) sample_.shared_accesses += place.executions;
        return;
      }
      const double cost = place.executions * info(part.op()).cost;
      sample_.operations += cost;
      if (is_float(part.type()) && info(part.op()).cost >= info(Op::Div).cost) sample_.costly_operations += cost;
      std::ranges::for_each(part.operands(), count);
    };
    for_each_expr(node, [&](const Expr& expr, Use) { count(expr); });
  }

  void walk_branch(const Branch& branch, const Place& place) {
    const Sampled condition = values_.of(branch.condition);
    for (const Body* arm : {&branch.then, &branch.otherwise}) {
      Place inner = place;
      for (std::size_t lane = 0; lane < kLanes && condition.is_exact(); ++lane) {
        if ((condition[lane] != 0) != (arm == &branch.then)) inner.active.reset(lane);
      }
      walk(*arm, inner);
      if (!condition.is_exact()) values_.doubt_writes(*arm);
    }
  }

  std::int64_t thread_index(std::size_t lane, int axis) const {
    auto index = static_cast<std::int64_t>(lane);
    for (int inner = 0; inner < axis; ++inner) index /= layout_.block.at(inner);
    return index % layout_.block.at(axis);
  }

  void walk_loop(const Node& node, const Place& place) {
    const Loop& loop = *node.as<Loop>();
    const Sampled begin = values_.of(loop.begin);
    const Sampled end = values_.of(loop.end);
    std::vector<std::int64_t> trips(kLanes, begin.is_exact() && end.is_exact() ? 0 : place.estimate.trips(loop));
    for (std::size_t lane = 0; lane < kLanes && begin.is_exact() && end.is_exact(); ++lane) {
      if (place.active[lane]) trips[lane] = range_length(begin[lane], end[lane], loop.step);
    }
    sample_.has_guessed_trips |= !(begin.is_exact() && end.is_exact()) && !most_trips(loop);
    const std::int64_t most = std::ranges::max(trips);
    if (most == 0) return;
    const std::int64_t width = is_block_map(node) ? loop.mapping.width : 1;
    const std::int64_t passes = (most - 1) / width + 1;

    Place inner = place;
    inner.estimate = place.estimate.inside(loop);
    inner.executions *= static_cast<double>(most);
    if (is_block_map(node)) inner.shared_origin = node.origin.id;
    inner.innermost = is_scheduled(node) ? nullptr : &loop;
    inner.workers *= static_cast<double>(is_grid_map(node) ? most : std::min(most, width));
    std::vector<std::int64_t> index(kLanes);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const std::int64_t iteration =
          (passes - 1) / 2 * width + (is_block_map(node) ? thread_index(lane, loop.mapping.axis) : 0);
      index[lane] = multiply_add(iteration, loop.step, begin[lane]);
      if (iteration >= trips[lane]) inner.active.reset(lane);
    }
    values_.set(loop.index, Sampled::of_lanes(std::move(index), std::min(begin.certainty, Certainty::Ragged)));
    indices_[loop.index] = indices_in(loop.begin);
    indices_[loop.index].insert(loop.index);
    repeat(node, is_grid_map(node) ? 1 : static_cast<double>(passes), inner);
  }

  void repeat(const Node& node, double trips, Place place) {
    const Body& body = *bodies_of(node).front();
    const double span = place.spans.try_emplace(node.origin.id, 1).first->second *= trips;
    if (trips == 1 && (span == 1 || is_scheduled(node))) return walk(body, place);
    const std::size_t position = sample_.loops.size();
    sample_.loops.push_back({&node, span, 0, place.workers, place.shared_origin == node.origin.id});
    const double before = sample_.statements;
    const double most_workers = std::exchange(sample_.workers, 0);
    place.repeats *= trips;
    values_.doubt_writes(body);
    walk(body, place);
    values_.doubt_writes(body);
    sample_.loops[position].statements = sample_.statements - before;
    sample_.loops[position].workers = std::max(place.workers, sample_.workers);
    sample_.workers = std::max(sample_.workers, most_workers);
  }

  std::set<std::string> indices_in(const Expr& expr) const {
    std::set<std::string> found;
    for_each_part(expr, [&](const Expr& part) {
      if (!part.operands().empty() || part.is(Op::Constant)) return;
      if (const auto known = indices_.find(part.name()); known != indices_.end()) {
        found.insert(known->second.begin(), known->second.end());
      } else if (part.is(Op::Variable)) {
        found.insert(part.name());
      }
    });
    return found;
  }

  const std::vector<std::int64_t>& strides(const Container& array) {
    const auto [known, is_new] = strides_.try_emplace(array.name);
    if (is_new) {
      for (const Expr& stride : strides_of(array)) known->second.push_back(values_.of(stride)[0]);
    }
    return known->second;
  }

  void note(const Node& node, const Expr& memlet, Use use, const Place& place) {
    const std::int64_t at_once = elements_at_once(memlet, place.innermost);
    AccessSample access{.memlet = memlet,
                        .node = &node,
                        .writes = writes(use),
                        .repeats = place.repeats / static_cast<double>(at_once)};
    const std::vector<std::int64_t>& stride = strides(*memlet.container());
    std::vector<std::int64_t> offsets(kLanes);
    for (std::size_t d = 0; d < stride.size(); ++d) {
      const Sampled subscript = values_.of(memlet.operand(d));
      access.certainty = std::max(access.certainty, subscript.certainty);
      for (std::size_t lane = 0; lane < kLanes; ++lane)
        offsets[lane] = multiply_add(subscript[lane], stride[d], offsets[lane]);
      if (d > 0 && stride[d] > stride[access.contiguous_dimension]) continue;
      access.contiguous_dimension = d;
      access.threads_move_along_it = subscript.varies();
    }
    access.indices_along_it = indices_in(memlet.operand(access.contiguous_dimension));
    // An array has at most 2^47 elements, but a guess may lie anywhere.
    constexpr std::int64_t kMostElements = std::int64_t{1} << 48;
    std::vector<std::int64_t> addresses;
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      if (place.active[lane]) addresses.push_back(offsets[lane] % kMostElements * size_of(memlet.type()));
    }
    std::int64_t alignment = GpuLimits::kSectorBytes;
    for (std::size_t d = 0; d < stride.size(); ++d) {
      if (d != access.contiguous_dimension)
        alignment = std::gcd(alignment, stride[d] % alignment * size_of(memlet.type()));
    }
    count_sectors(access, std::move(addresses), at_once * size_of(memlet.type()), alignment);
    sample_.accesses.push_back(std::move(access));
  }

  KernelLayout layout_;
  SampledValues values_;
  std::map<std::string, std::set<std::string>> indices_;  ///< From which each index and scalar is computed.
  std::map<std::string, std::vector<std::int64_t>> strides_;
  WarpSample sample_;
};

}  // namespace

WarpSample sample_warp(const Node& member, SampledValues values, const Estimate& estimate) {
  return WarpWalk(member, std::move(values)).run(member, estimate);
}

}  // namespace sdfuse::core::cuda
