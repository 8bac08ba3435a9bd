#include "codegen/cuda/report/launches.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "analysis/estimate/cost.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "passes/schedule/cuda/kernel.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/tuning.h"

namespace sdfuse::core::cuda {
namespace {

/// Keeps evenly spaced items of a sequence whose length is not known.
template <typename Item>
class EvenlySpaced {
 public:
  void offer(const Item& item) {
    if (offered_++ % spacing_ != 0) return;
    kept_.push_back(item);
    if (kept_.size() < kRoom) return;
    for (std::size_t i = 1; i < kRoom / 2; ++i) kept_[i] = std::move(kept_[2 * i]);
    kept_.resize(kRoom / 2);
    spacing_ *= 2;
  }
  const std::vector<Item>& kept() const { return kept_; }

 private:
  static constexpr std::size_t kRoom = 32;

  std::vector<Item> kept_;
  std::size_t offered_ = 0;
  std::size_t spacing_ = 1;
};

struct Member {
  const Node* node;
  std::vector<const Loop*> grid;
  double largest_array = 1;  ///< In elements.
};

struct Tally {
  const GeneratedKernel* function = nullptr;  ///< Null unless the node is a kernel.
  std::vector<Member> members;
  HostSite site;
  double blocks = 0;  ///< Of all launches.
  EvenlySpaced<SampledValues> moments;
};

// `a[4 * i + 1]` gives 1. Accesses that differ in this never meet, however near they are.
std::vector<std::int64_t> residues_of(const Site& site) {
  std::vector<std::int64_t> residues;
  const std::vector<const Loop*> loops = loops_of(site);
  for (Expr subscript : site.memlet.operands()) {
    for (const Loop* loop : std::views::reverse(loops)) {
      const Expr steps = trip_count(*loop).as_int() == 1 ? Expr::integer(0) : Expr::variable(loop->index);
      subscript = substitute(subscript, {{loop->index, loop->begin + steps * loop->step}});
    }
    const LinearForm form = LinearForm::of(subscript);
    std::int64_t period = 0;
    for (const LinearForm::Term& term : form.terms) {
      const auto moves_it = [&](const Loop* loop) { return mentions(term.atom, loop->index); };
      if (std::ranges::any_of(loops, moves_it)) period = std::gcd(period, term.coefficient % INT32_MAX);
    }
    residues.push_back(period == 0 ? 0 : (form.constant % period + period) % period);
  }
  return residues;
}

double interleaved_footprint(const std::vector<Site>& sites, const CostModel& costs) {
  std::map<std::vector<std::int64_t>, std::vector<Site>> strands;
  for (const Site& site : sites) strands[residues_of(site)].push_back(site);
  double bytes = 0;
  for (const auto& [residues, strand] : strands) bytes += costs.footprint(strand);
  return sites.empty() ? 0 : std::min(bytes, costs.bytes(*sites.front().memlet.container()));
}

// Gathers through different subscripts reach different elements, unlike the shifted loads of a stencil.
double moved_bytes(const StorageEffects& storage, const CostModel& costs) {
  std::unordered_set<Expr> gathers;
  double gathered = 0;
  for (const Site& read : storage.reads) {
    if (std::ranges::any_of(read.memlet.operands(), reads_device) && gathers.insert(read.memlet).second)
      gathered += costs.footprint(read);
  }
  const double written = interleaved_footprint(storage.writes, costs);
  const double read =
      storage.reads.empty() && storage.is_read() ? written : interleaved_footprint(storage.reads, costs);
  return written + std::max(read, std::min(gathered, costs.bytes(*storage.container)));
}

class HostWalk {
 public:
  HostWalk(const Program& program, const GeneratedCode& code, const Sizes& sizes) : estimate_(program, sizes) {
    for (const auto& [name, size] : sizes) values_.set(name, Sampled::exactly(size));
    for (const GeneratedKernel& function : code.functions) add_kernel(function);
    walk(program.body, {.steps = tuning::kMostHostSteps});
  }

  LaunchList list() const {
    LaunchList all;
    for (const Tally* tally : reached_) {
      if (tally->function != nullptr) {
        all.launches.push_back(launch_of(*tally));
      } else {
        (tally->site.node->as<MatMul>() != nullptr ? all.products : all.waits).push_back(tally->site);
      }
    }
    return all;
  }

 private:
  struct Pass {
    double times = 1;  ///< The executions that this one stands for.
    bool is_guess = false;
    std::int64_t steps = 0;  ///< That may be spent on it.
  };
  enum class Flow : std::uint8_t { GoesOn, MayLeave, Leaves };

  void add_kernel(const GeneratedKernel& function) {
    Tally& tally = tallies_[function.node];
    if (tally.function != nullptr) return;
    tally.function = &function;
    const auto add = [&](const Node& node) {
      Member& member = tally.members.emplace_back(Member{&node, layout_of(node).grid});
      for_all_memlets(node.as<Loop>()->body, [&](const Expr& memlet, Use) {
        member.largest_array =
            std::max(member.largest_array, estimate_.bytes(*memlet.container()) / size_of(memlet.type()));
      });
    };
    if (const auto* pack = function.node->as<Pack>()) {
      for (const NodePtr& member : pack->members.nodes) add(*member);
    } else {
      add(*function.node);
    }
  }

  bool is_kernel_node(const Node& node) const {
    const auto found = tallies_.find(&node);
    return found != tallies_.end() && found->second.function != nullptr;
  }

  std::int64_t host_nodes(const Body& body) const {
    std::int64_t count = 1;
    for (const NodePtr& node : body.nodes) {
      ++count;
      if (is_kernel_node(*node)) continue;
      for (const Body* inner : bodies_of(*node)) count += host_nodes(*inner);
    }
    return count;
  }

  Flow walk(const Body& body, Pass pass) {
    Flow flow = Flow::GoesOn;
    for (const NodePtr& node : body.nodes) {
      flow = std::max(flow, walk(*node, pass));
      if (flow == Flow::Leaves) break;
      pass.is_guess |= flow == Flow::MayLeave;
    }
    return flow;
  }

  Flow walk(const Node& node, const Pass& pass) {
    if (is_kernel_node(node)) {
      launch(node, pass);
      return Flow::GoesOn;
    }
    switch (control_of(node)) {
      case Control::Exit: return Flow::Leaves;
      case Control::Choice: return walk_branch(*node.as<Branch>(), pass);
      case Control::Concurrent: return walk(*bodies_of(node).front(), pass);
      case Control::Counted:
      case Control::Tested:
        loops_.push_back(&node);
        node.as<Loop>() != nullptr ? walk_loop(*node.as<Loop>(), pass) : walk_while(*node.as<While>(), pass);
        loops_.pop_back();
        break;
      case Control::Straight:
        if (const auto* tasklet = node.as<Tasklet>()) {
          values_.assign(*tasklet);
          break;
        }
        if (const auto* transfer = node.as<Transfer>()) values_.set(transfer->target.name(), {});
        count(node, pass);
    }
    return Flow::GoesOn;
  }

  // Both arms count where data decide.
  Flow walk_branch(const Branch& branch, Pass pass) {
    const Sampled condition = values_.of(branch.condition);
    if (condition.is_exact()) return walk(condition[0] != 0 ? branch.then : branch.otherwise, pass);
    pass.is_guess = true;
    Flow flow = Flow::GoesOn;
    for (const Body* arm : {&branch.then, &branch.otherwise}) {
      flow = std::max(flow, walk(*arm, pass));
      values_.doubt_writes(*arm);
    }
    return std::min(flow, Flow::MayLeave);
  }

  std::int64_t trips(const Loop& loop, Pass& pass) const {
    const Sampled begin = values_.of(loop.begin);
    const Sampled end = values_.of(loop.end);
    if (begin.is_exact() && end.is_exact()) return range_length(begin[0], end[0], loop.step);
    pass.is_guess = true;
    return values_.estimate(estimate_).trips(loop);
  }

  void walk_loop(const Loop& loop, Pass pass) {
    const std::int64_t count = trips(loop, pass);
    const Sampled begin = values_.of(loop.begin);
    const std::int64_t affordable = std::max<std::int64_t>(2, pass.steps / host_nodes(loop.body));
    // An odd spacing meets both kinds of iteration in a loop that alternates.
    const std::int64_t spacing = count <= affordable ? 1 : (count / affordable + 1) | 1;
    pass.steps /= std::clamp<std::int64_t>(count, 1, affordable);
    pass.is_guess |= spacing > 1;
    for (std::int64_t done = 0; done < count;) {
      const std::int64_t stood_for = std::min(spacing, count - done);
      const Expr index = Expr::integer(begin[0]) + Expr::integer(done + stood_for / 2) * loop.step;
      values_.set(loop.index, {values_.of(index).lanes, begin.certainty});
      const Flow flow = walk(loop.body, {pass.times * static_cast<double>(stood_for), pass.is_guess, pass.steps});
      if (spacing > 1 || flow == Flow::MayLeave) values_.doubt_writes(loop.body);
      if (flow == Flow::Leaves) return;
      pass.is_guess |= flow == Flow::MayLeave;
      done += stood_for;
    }
  }

  void walk_while(const While& loop, const Pass& pass) {
    const std::int64_t nodes = host_nodes(loop.body);
    std::int64_t done = 0;
    // The length is not known beforehand, so each iteration gets a dwindling share of the steps.
    for (Flow flow = Flow::GoesOn; flow == Flow::GoesOn && done <= pass.steps / nodes; ++done) {
      const Sampled condition = values_.of(loop.condition);
      if (!condition.is_exact()) break;
      if (condition[0] == 0) return;
      flow = walk(loop.body, {pass.times, pass.is_guess, pass.steps / (done + 1)});
      if (flow == Flow::Leaves) return;
    }
    values_.doubt_writes(loop.body);
    const auto rest = static_cast<double>(std::max<std::int64_t>(1, Estimate::kRaggedTrips - done));
    walk(loop.body, {pass.times * rest, true, pass.steps});
    values_.doubt_writes(loop.body);
  }

  Tally& count(const Node& node, const Pass& pass) {
    Tally& tally = tallies_[&node];
    if (tally.site.node == nullptr) {
      tally.site = {.node = &node, .loops = loops_};
      reached_.push_back(&tally);
    }
    tally.site.times += pass.times;
    tally.site.is_guess |= pass.is_guess;
    return tally;
  }

  void launch(const Node& node, Pass pass) {
    double blocks = 0;
    const Tally& known = tallies_.at(&node);
    for (const Member& member : known.members) {
      Pass grid;
      double own = 1;
      for (const Loop* map : member.grid) own *= static_cast<double>(trips(*map, grid));
      // Guesses multiply, but threads seldom outnumber the elements that they work on.
      blocks += grid.is_guess ? std::min(own, std::ceil(member.largest_array / known.function->threads)) : own;
      pass.is_guess |= grid.is_guess;
    }
    if (blocks == 0) return;
    Tally& tally = count(node, pass);
    tally.blocks += blocks * pass.times;
    tally.moments.offer(values_);
  }

  double mean_bytes(const Member& member, const std::vector<SampledValues>& moments) const {
    const Effects effects(std::make_shared<const Node>(*member.node));
    double bytes = 0;
    for (const SampledValues& values : moments) {
      const auto is_empty = [&](const Loop* map) {
        const Sampled length = values.of(trip_count(*map));
        return length.is_exact() && length[0] <= 0;
      };
      if (std::ranges::any_of(member.grid, is_empty)) continue;
      Estimate inside = values.estimate(estimate_);
      for_each_node(*member.node, [&](const Node& node) {
        if (const auto* loop = node.as<Loop>()) inside = inside.inside(*loop);
      });
      const CostModel costs(machine_of(Device::Cuda), inside);
      for (const StorageEffects& storage : effects.storages()) {
        if (storage.container->space == Space::Global) bytes += moved_bytes(storage, costs);
      }
    }
    return bytes / static_cast<double>(moments.size());
  }

  LaunchSite launch_of(const Tally& tally) const {
    LaunchSite site{tally.site, tally.function->name, tally.function->threads, tally.blocks / tally.site.times};
    const std::vector<SampledValues>& moments = tally.moments.kept();
    double most = -1;
    for (const Member& member : tally.members) {
      const double bytes = mean_bytes(member, moments);
      site.bytes += bytes;
      if (bytes > most) std::tie(most, site.main_member) = std::pair(bytes, member.node);
    }
    site.main_bytes = most;
    site.warp = sample_warp(*site.main_member, moments[moments.size() / 2], estimate_);
    site.warp.workers = std::min(site.warp.workers, std::ceil(site.blocks) * site.threads);
    return site;
  }

  Estimate estimate_;
  SampledValues values_;
  std::unordered_map<const Node*, Tally> tallies_;
  std::vector<const Tally*> reached_;
  std::vector<const Node*> loops_;
};

}  // namespace

LaunchList list_launches(const Program& scheduled, const GeneratedCode& code, const Sizes& sizes) {
  return HostWalk(scheduled, code, sizes).list();
}

}  // namespace sdfuse::core::cuda
