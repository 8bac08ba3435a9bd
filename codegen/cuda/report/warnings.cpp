#include "codegen/cuda/report/warnings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "analysis/effects.h"
#include "graph/kinds.h"
#include "graph/names.h"
#include "graph/print.h"
#include "graph/traverse.h"
#include "passes/schedule/cuda/kernel.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

std::string amount(double count, std::string_view noun) {
  const double whole = std::round(count);
  return fmt::format("{:.0f} {}{}", whole, noun, whole == 1 ? "" : noun.ends_with("ch") ? "es" : "s");
}

std::string loop_name(const Node& node) {
  const auto* loop = node.as<Loop>();
  return loop != nullptr ? "the loop over " + quote_name(stem_of(loop->index)) : "the while loop";
}

/// A container from outside whose new value is computed from one that an earlier iteration may have left.
std::optional<std::string> recurrence_in(const Loop& loop) {
  std::map<std::string, std::set<std::string>> inputs_of;
  for_each_node(loop.body, [&](const Node& node) {
    const auto* tasklet = node.as<Tasklet>();
    if (tasklet == nullptr) return;
    for_each_memlet(node, [&](const Expr& memlet, Use use) {
      if (reads(use)) inputs_of[tasklet->target.name()].insert(memlet.name());
    });
  });
  const Effects effects = Effects::of_scope(loop.body);
  for (const StorageEffects& storage : effects.storages()) {
    const auto is_own_element = [&](const Site* site) {
      return mentions(site->memlet, loop.index) && site->memlet == storage.writes.front().memlet;
    };
    if (storage.writes.empty() || std::ranges::all_of(storage.sites(), is_own_element)) continue;
    const std::string& name = storage.container->name;
    std::set<std::string> reached;
    for (std::vector<std::string> open = {name}; !open.empty();) {
      const std::set<std::string>& inputs = inputs_of[open.back()];
      open.pop_back();
      std::ranges::copy_if(inputs, std::back_inserter(open),
                           [&](const auto& input) { return reached.insert(input).second; });
    }
    if (reached.contains(name)) return name;
  }
  return std::nullopt;
}

/// Tells why the iterations of a scheduled loop run one after another.
class LoopFates {
 public:
  explicit LoopFates(const History& history) : history_(history), optimized_(with_unique_names(history.optimized)) {}

  /// False for the loops over batches, tiles and turns, which the schedule adds.
  bool is_the_programs(const Node& node) const { return counterpart(optimized_, node) != nullptr; }

  bool is_parallel(const Node& node) const {
    const Node* before = counterpart(optimized_, node);
    return is_block_map(node) || (before != nullptr && is_map(*before));
  }

  /// What follows the loop's name in a sentence.
  std::string reason(const Node& node, bool is_shared = false) const {
    if (is_block_map(node) || (is_shared && is_parallel(node)))
      return "is parallel, but only the threads of one block share it";
    if (node.as<Loop>() == nullptr) return "cannot run in parallel";
    const Node* before = counterpart(optimized_, node);
    if (before == nullptr) return "is a part of the work that the schedule gives one thread";
    if (is_map(*before)) return "is parallel, but the schedule keeps it within a thread";
    if (const Refusal* refusal = refusal_for(*before)) return "must run in order" + because(*refusal);
    if (const auto carried = recurrence_in(*before->as<Loop>()))
      return "runs in order, since each iteration goes on from the last one's " + quote_name(stem_of(*carried));
    const Node* written = counterpart(history_.input, *before);
    if (written != nullptr && is_map(*written)) return "is parallel as written, but fusion orders it to reuse values";
    return "runs in order, since its iterations are not proved to be independent";
  }

 private:
  // Rewrites keep a loop's index, or else its stem and mostly its origin.
  static const Node* counterpart(const Program& program, const Node& node) {
    const auto* wanted = node.as<Loop>();
    const Node* best = nullptr;
    int best_likeness = -1;
    for_each_node(program.body, [&](const Node& other) {
      const auto* loop = other.as<Loop>();
      if (wanted == nullptr || loop == nullptr || stem_of(loop->index) != stem_of(wanted->index)) return;
      const int likeness = (other.origin.id == node.origin.id ? 2 : 0) + (loop->index == wanted->index ? 1 : 0);
      if (likeness > best_likeness) std::tie(best, best_likeness) = std::pair(&other, likeness);
    });
    return best;
  }

  const Refusal* refusal_for(const Node& loop) const {
    const auto found = std::ranges::find_if(history_.remarks, [&](const Remark& remark) {
      return remark.rule == Rule::Parallelize && remark.refusal && !remark.nodes.empty() &&
             remark.nodes.front().id == loop.origin.id;
    });
    return found != history_.remarks.end() ? &*found->refusal : nullptr;
  }

  static std::string because(const Refusal& refusal) {
    if (refusal.reason == Reason::EarlyExit) return ", since it may end early";
    if (refusal.reason == Reason::SideEffects) return ", since it calls foreign code";
    if (refusal.container.empty()) return "";
    const std::string container = quote_name(refusal.container);
    if (refusal.reason == Reason::ReductionOrder)
      return ", since the floating-point mode fixes its sum in " + container;
    return fmt::format(", since its iterations {}depend on each other through {}",
                       refusal.reason == Reason::Dependence ? "" : "may ", container);
  }

  const History& history_;
  Program optimized_;
};

bool is_long(const LoopSample& loop) { return loop.trips >= tuning::kLongThreadTrips && !is_block_map(*loop.node); }

bool has_long_threads(const LaunchSite& site) { return std::ranges::any_of(site.warp.loops, is_long); }

// Whether threads fold what they load into sums, by themselves or together, and store next to nothing.
bool mostly_reduces(const LaunchSite& site) {
  double loads = 0;
  double stores = 0;
  for (const AccessSample& access : site.warp.accesses) (access.writes ? stores : loads) += access.repeats;
  return any_node(*site.main_member, is_reduction) ||
         (has_long_threads(site) && stores < tuning::kNotableShare * loads);
}

double blocks_to_fill(const LaunchSite& site) {
  const auto is_teamwork = [](const Node& node) { return is_reduction(node) || node.as<Barrier>() != nullptr; };
  if (any_node(*site.main_member, is_teamwork)) return tuning::kMultiprocessors * tuning::kTeamsPerMultiprocessor;
  if (!has_long_threads(site)) return tuning::kMultiprocessors * tuning::kShortBlocksPerMultiprocessor;
  return tuning::kMultiprocessors * std::ceil(tuning::kFewestThreadsPerMultiprocessor / site.threads);
}

/// In bytes that a full card moves meanwhile.
double likely_time(const LaunchSite& site) {
  const double lanes = std::min(1.0, site.warp.workers / GpuLimits::kWarpSize);
  const double filled = std::min(1.0, site.blocks / blocks_to_fill(site)) * std::max(lanes, 1.0 / GpuLimits::kWarpSize);
  return site.times * site.bytes / filled;
}

std::string fetched_for(const Node& transfer, const Node& loop) {
  std::set<std::string> fetched = {transfer.as<Transfer>()->target.name()};
  const auto reads_it = [&](const Node& node) {
    bool found = false;
    for_each_memlet(node, [&](const Expr& memlet, Use use) { found |= reads(use) && fetched.contains(memlet.name()); });
    return found;
  };
  for_each_node(loop, [&](const Node& node) {
    const auto* tasklet = node.as<Tasklet>();
    if (tasklet != nullptr && tasklet->target.container()->space == Space::Host && reads_it(node))
      fetched.insert(tasklet->target.name());
  });
  std::string purpose;
  for_each_node(loop, [&](const Node& node) {
    if (!purpose.empty() || bodies_of(node).empty() || !reads_it(node)) return;
    if (node.as<While>() != nullptr || breaks_out(node)) {
      purpose = "to decide whether the loop goes on";
    } else {
      purpose = node.as<Loop>() != nullptr ? "for the bounds of " + loop_name(node) : "for a branch";
    }
  });
  return purpose.empty() ? "for a value of its own" : purpose;
}

class Inspection {
 public:
  Inspection(const LaunchList& list, const History& history) : list_(list), fates_(history) {}

  std::vector<LaunchWarning> run() && {
    double bytes = 0;
    double time = 0;
    for (const LaunchSite& site : list_.launches) {
      bytes += site.times * site.bytes;
      time += likely_time(site);
    }
    for (const LaunchSite& site : list_.launches) {
      if (check_lone_thread(site)) continue;
      if (site.times * site.bytes < tuning::kNotableShare * bytes && likely_time(site) < tuning::kNotableShare * time)
        continue;
      check_width(site);
      if (!check_sectors(site)) check_alignment(site);
      check_arithmetic(site);
      check_indirection(site);
    }
    check_launch_counts();
    std::ranges::for_each(list_.waits, [&](const HostSite& wait) { check_wait(wait); });
    return std::move(warnings_);
  }

 private:
  void warn(Weakness weakness, std::string kernel, const Node& at, std::string message, std::string cause) {
    const auto is_same = [&](const LaunchWarning& known) { return known.kernel == kernel && known.message == message; };
    if (!kernel.empty() && std::ranges::any_of(warnings_, is_same)) return;
    warnings_.push_back({weakness, std::move(kernel), std::move(message), std::move(cause), at.origin});
  }

  std::string why_in_order(const Node& loop, bool is_shared = false) const {
    return loop_name(loop) + " " + fates_.reason(loop, is_shared);
  }

  bool check_lone_thread(const LaunchSite& site) {
    const auto is_lone = [&](const LoopSample& loop) {
      return loop.workers == 1 && loop.statements >= tuning::kLongLoneWork;
    };
    const auto lone = std::ranges::find_if(site.warp.loops, is_lone);
    if (lone == site.warp.loops.end()) return false;
    warn(Weakness::OneThread, site.kernel, *lone->node,
         fmt::format("one thread runs about {}, while the rest of the card is idle",
                     amount(lone->statements, "statement")),
         why_in_order(*lone->node));
    return true;
  }

  // Of the loops that hold most of a thread's work: a parallel one if there is any, and the longest.
  const LoopSample* main_loop(const WarpSample& warp) const {
    const LoopSample* best = nullptr;
    const auto rank = [&](const LoopSample& loop) {
      return std::tuple(fates_.is_the_programs(*loop.node), fates_.is_parallel(*loop.node), loop.trips);
    };
    for (const LoopSample& loop : warp.loops) {
      if (loop.trips < tuning::kLongThreadTrips || loop.statements < tuning::kNotableShare * warp.statements) continue;
      if (best == nullptr || rank(loop) > rank(*best)) best = &loop;
    }
    return best;
  }

  void check_width(const LaunchSite& site) {
    if (std::round(site.blocks) >= blocks_to_fill(site)) return;
    std::string cause = fmt::format("at these sizes it has work for {}", amount(site.warp.workers, "thread"));
    const Node* at = site.main_member;
    if (const LoopSample* loop = main_loop(site.warp)) {
      at = loop->node;
      cause += fmt::format(", with {} each", amount(loop->trips, "iteration"));
      if (fates_.is_the_programs(*at)) cause += ": " + why_in_order(*at, loop->is_shared);
    } else if (!site.loops.empty() &&
               (site.loops.back()->as<Loop>() == nullptr || fates_.is_the_programs(*site.loops.back()))) {
      at = site.loops.back();
      cause += " at a time: " + why_in_order(*at);
    }
    warn(Weakness::NarrowGrid, site.kernel, *at,
         fmt::format("{} of {} cannot fill the card: {} multiprocessors need {:.0f} such blocks",
                     amount(site.blocks, "block"), amount(site.threads, "thread"), tuning::kMultiprocessors,
                     blocks_to_fill(site)),
         site.is_guess ? cause + "; these counts are guesses, since data decide them" : cause);
  }

  std::string why_apart(const LaunchSite& site, const AccessSample& access) const {
    const auto moves_along = [&](const Node* node) {
      return node->as<Loop>() != nullptr && !is_block_map(*node) && fates_.is_the_programs(*node) &&
             access.indices_along_it.contains(node->as<Loop>()->index);
    };
    const Container& array = *access.memlet.container();
    const std::string name = quote_name(array.name);
    std::vector<const Node*> loops = site.loops;
    for (const LoopSample& loop : site.warp.loops) {
      if (!loop.is_shared || !fates_.is_parallel(*loop.node)) loops.push_back(loop.node);
    }
    if (const auto loop = std::find_if(loops.rbegin(), loops.rend(), moves_along);
        loop != loops.rend() && (!access.threads_move_along_it || loops.rend() - loop > std::ssize(site.loops))) {
      return fmt::format("{} is contiguous along {}, which {}", name, loop_name(**loop), fates_.reason(**loop));
    }
    if (access.threads_move_along_it) return fmt::format("they skip the elements of {} that lie between", name);
    if (access.memlet.operand(access.contiguous_dimension).is(Op::Constant) &&
        array.shape[access.contiguous_dimension].is(Op::Constant)) {
      return fmt::format("the layout of {} interleaves the components in its dimension {}", name,
                         access.contiguous_dimension);
    }
    return fmt::format("{} is contiguous in its dimension {}, and the threads of a warp lie along another", name,
                       access.contiguous_dimension);
  }

  bool check_sectors(const LaunchSite& site) {
    double least = 0;
    double waste = 0;
    std::set<std::string> arrays;
    const AccessSample* worst = nullptr;
    const auto waste_of = [](const AccessSample& access) {
      return access.repeats * static_cast<double>(access.sectors - access.least_sectors);
    };
    for (const AccessSample& access : site.warp.accesses) {
      if (access.certainty > Certainty::Guessed) continue;
      least += access.repeats * static_cast<double>(access.least_sectors);
      if (static_cast<double>(access.sectors) <= tuning::kUncoalesced * static_cast<double>(access.least_sectors) ||
          access.bytes_apart <= size_of(access.memlet.type())) {
        continue;
      }
      waste += waste_of(access);
      arrays.insert(access.memlet.name());
      if (worst == nullptr || waste_of(access) > waste_of(*worst)) worst = &access;
    }
    if (worst == nullptr || waste < tuning::kNotableWaste * least) return false;
    const auto others = static_cast<double>(arrays.size() - 1);
    warn(Weakness::Uncoalesced, site.kernel, *worst->node,
         fmt::format("the {} {}{} uncoalesced: a warp touches {} where {} would do",
                     worst->writes ? "store to" : "load of", quote_name(worst->memlet.name()),
                     others == 0 ? " is" : " and accesses to " + amount(others, "other array") + " are",
                     amount(static_cast<double>(worst->sectors), "sector"), worst->least_sectors),
         fmt::format("neighbouring threads are {} bytes apart: {}", worst->bytes_apart, why_apart(site, *worst)));
    return true;
  }

  // One warp may happen to be aligned, so each row's start counts with the chance that the array's strides give it.
  void check_alignment(const LaunchSite& site) {
    double least = 0;
    double extra = 0;
    const AccessSample* worst = nullptr;
    const auto extra_of = [](const AccessSample& access) { return access.repeats * access.misaligned_sectors; };
    for (const AccessSample& access : site.warp.accesses) {
      if (access.certainty > Certainty::Guessed) continue;
      least += access.repeats * static_cast<double>(access.least_sectors);
      extra += extra_of(access);
      if (worst == nullptr || extra_of(access) > extra_of(*worst)) worst = &access;
    }
    const double limit = has_long_threads(site) ? tuning::kMisaligned : tuning::kMisalignedNeighbours;
    if (worst == nullptr || least + extra <= limit * least) return;
    warn(Weakness::Misaligned, site.kernel, *worst->node,
         fmt::format("its warps touch about {:.2f} times the sectors that would hold their bytes", 1 + extra / least),
         fmt::format("the rows of {} are no multiple of {} bytes long, so they start within a sector",
                     quote_name(worst->memlet.name()), GpuLimits::kSectorBytes));
  }

  void check_arithmetic(const LaunchSite& site) {
    const WarpSample& warp = site.warp;
    double limit = has_long_threads(site) ? tuning::kMostOperationsOfColumns : tuning::kMostOperationsPerByte;
    if (mostly_reduces(site)) limit = tuning::kMostOperationsOfReductions;
    if (warp.has_guessed_trips || site.main_bytes <= 0 || warp.operations <= limit * site.main_bytes) return;
    const auto percent = [&](double part) { return 100 * part / warp.operations; };
    std::string cause = "it uses each element that it moves many times";
    if (warp.costly_operations >= std::max(warp.shared_accesses, tuning::kNotableShare * warp.operations)) {
      cause =
          fmt::format("{:.0f}% of that is for divisions, roots and math functions", percent(warp.costly_operations));
    } else if (warp.shared_accesses >= tuning::kNotableShare * warp.operations) {
      cause += fmt::format(", and {:.0f}% of that is for accesses to shared memory", percent(warp.shared_accesses));
    }
    warn(Weakness::Arithmetic, site.kernel, *site.main_member,
         fmt::format(
             "it does the work of about {:.0f} additions for each byte, so arithmetic may limit it before memory does",
             warp.operations / site.main_bytes),
         cause);
  }

  void check_indirection(const LaunchSite& site) {
    double all = 0;
    double indirect = 0;
    const AccessSample* first = nullptr;
    for (const AccessSample& access : site.warp.accesses) {
      all += access.repeats;
      if (access.certainty != Certainty::Scattered) continue;
      indirect += access.repeats;
      if (first == nullptr) first = &access;
    }
    if (first == nullptr || indirect < tuning::kNotableShare * all) return;
    warn(Weakness::Indirect, site.kernel, *first->node,
         fmt::format("{:.0f}% of its accesses, such as the {} {}, coalesce only as far as the data allow",
                     100 * indirect / all, first->writes ? "store to" : "load of", quote_name(first->memlet.name())),
         "each thread loads a subscript of its own");
  }

  // A launch is short if starting it takes longer than moving its bytes.
  void check_launch_counts() {
    struct Counts {
      const LaunchSite* busiest = nullptr;
      double all = 0;
      double brief = 0;
    };
    std::vector<Counts> nests;
    for (const LaunchSite& site : list_.launches) {
      if (site.loops.empty()) continue;
      if (nests.empty() || nests.back().busiest->loops.front() != site.loops.front()) nests.push_back({&site});
      Counts& nest = nests.back();
      nest.all += site.times;
      if (site.bytes < machine_of(Device::Cuda).launch_bytes) nest.brief += site.times;
      if (site.times > nest.busiest->times) nest.busiest = &site;
    }
    for (const auto& [busiest, all, brief] : nests) {
      if (brief < tuning::kManyLaunches) continue;
      const Node& loop = *busiest->loops.back();
      warn(Weakness::ManyLaunches, "", loop,
           fmt::format("{} in {}: {} take less time to run than to start", amount(all, "launch"),
                       loop_name(*busiest->loops.front()), brief == all ? "all" : fmt::format("{:.0f}", brief)),
           why_in_order(loop) + ", so the host launches the kernels of each iteration");
    }
  }

  void check_wait(const HostSite& wait) {
    if (wait.loops.empty() || wait.times <= 1) return;
    const Node& loop = *wait.loops.back();
    const auto* transfer = wait.node->as<Transfer>();
    warn(Weakness::WaitInLoop, "", *wait.node,
         fmt::format("the host waits for the device in each iteration of {}, so no launches overlap", loop_name(loop)),
         transfer != nullptr
             ? fmt::format("it needs {} {}", quote_name(transfer->source.name()), fetched_for(*wait.node, loop))
             : fmt::format("the foreign function {} may use the arrays", quote_name(wait.node->as<Call>()->function)));
  }

  const LaunchList& list_;
  LoopFates fates_;
  std::vector<LaunchWarning> warnings_;
};

}  // namespace

std::string_view name_of(Weakness weakness) {
  switch (weakness) {
    case Weakness::NarrowGrid: return "narrow-grid";
    case Weakness::OneThread: return "one-thread";
    case Weakness::WaitInLoop: return "wait-in-loop";
    case Weakness::ManyLaunches: return "many-launches";
    case Weakness::Uncoalesced: return "uncoalesced";
    case Weakness::Misaligned: return "misaligned";
    case Weakness::Arithmetic: return "arithmetic";
    case Weakness::Indirect: break;
  }
  return "indirect";
}

std::vector<LaunchWarning> warnings_about(const LaunchList& list, const History& history) {
  return Inspection(list, history).run();
}

}  // namespace sdfuse::core::cuda
