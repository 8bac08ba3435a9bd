#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "analysis/dependence.h"
#include "analysis/estimate/prices.h"
#include "graph/make.h"
#include "graph/print.h"
#include "passes/fusion/fusion.h"
#include "passes/fusion/producer.h"
#include "passes/normalize/normalize.h"
#include "passes/plan.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

// A small table falls apart into scalars instead, once the loops over it are unrolled.
bool is_table(const Container& container) {
  return element_count(container).as_int().value_or(tuning::kLargestTable + 1) <= tuning::kLargestTable;
}

bool has_only_maps(const Node& root) {
  return root.as<Tasklet>() == nullptr && !any_node(root, [](const Node& node) {
           return node.as<While>() != nullptr || (node.as<Loop>() != nullptr && !node.as<Loop>()->is_map());
         });
}

class Recomputer {
 public:
  Recomputer(const Body& body, const Place& place, PassContext& context, Recompute policy)
      : body_(body), place_(place), context_(context), policy_(policy) {
    for (std::size_t position = 0; position < body.nodes.size(); ++position) note_uses(position);
  }

  Body run() {
    std::vector<std::pair<std::size_t, ContainerPtr>> arrays;
    for (const ContainerPtr& local : body_.locals) {
      const auto found = writers_.find(local->name);
      if (!is_table(*local) && found != writers_.end()) arrays.emplace_back(*found->second.begin(), local);
    }
    std::ranges::stable_sort(arrays, {}, [](const auto& entry) { return entry.first; });
    for (const auto& [position, array] : arrays) {
      Edits edits;
      if (!context_.allows(Rule::Recompute) || !carry_out(query(*array), edits, context_)) continue;
      for (const auto& [changed, replacement] : edits.replacements()) update(changed, replacement);
    }
    std::erase(body_.nodes, nullptr);
    return body_;
  }

  Answer query(const Container& array) {
    Trial trial;
    for (const std::size_t position : users_[array.name]) {
      const StorageEffects* use = use_of(position, array.name);
      if (use != nullptr) (use->writes.empty() ? trial.readers : trial.producers).push_back(position);
    }
    if (trial.producers.empty() || trial.readers.empty() || trial.producers.back() > trial.readers.front()) return {};
    const auto is_map = [&](std::size_t position) { return has_only_maps(*body_.nodes[position]); };
    if (policy_ == Recompute::ClearGain && !std::ranges::all_of(trial.readers, is_map)) return {};

    std::optional<Refusal> refusal = check(array, trial);
    if (!refusal) refusal = rewrite_and_weigh(array, trial);
    const Site& write = use_of(trial.producers.front(), array.name)->writes.front();
    const Site& read = use_of(trial.readers.front(), array.name)->reads.front();
    if (refusal) {
      if (refusal->accesses.empty()) refusal = Refusal{refusal->reason, array.name, {note_of(write), note_of(read)}};
      return Remark{Rule::Recompute,
                    fmt::format("cannot compute {} where it is read", quote_name(array.name)),
                    {write.node->origin, read.node->origin},
                    std::move(refusal),
                    place_.repeats * context_.costs().bytes(array)};
    }
    return Plan{{Rule::Recompute,
                 fmt::format("{} is computed where it is read", quote_name(array.name)),
                 {write.node->origin, read.node->origin},
                 {},
                 trial.gain},
                [rewritten = std::move(trial.rewritten)](Edits& edits) {
                  for (const auto& [position, node] : rewritten)
                    edits.replace(position, node ? body_of({node}) : Body{});
                }};
  }

  /// The nodes that overwrote an input on its way from a producer to a reader.
  const std::set<std::size_t>& obstacles() const { return obstacles_; }

 private:
  struct Trial {
    std::vector<std::size_t> producers;
    std::vector<std::size_t> readers;
    std::vector<Producer> definitions;
    std::vector<std::pair<std::size_t, NodePtr>> rewritten;
    double gain = 0;
  };

  void note_uses(std::size_t position) {
    for (const StorageEffects& storage : context_.effects(body_.nodes[position]).storages()) {
      users_[storage.storage].insert(position);
      if (!storage.writes.empty()) writers_[storage.storage].insert(position);
    }
  }

  void update(std::size_t position, const Body& replacement) {
    NodePtr node = replacement.nodes.empty() ? nullptr : replacement.nodes.front();
    if (node != body_.nodes[position]) context_.analyses().forget(body_.nodes[position]);
    body_.nodes[position] = std::move(node);
    if (body_.nodes[position]) note_uses(position);
  }

  // The indexes only ever grow, so an entry may be out of date.
  const StorageEffects* use_of(std::size_t position, const std::string& storage) {
    return body_.nodes[position] ? context_.effects(body_.nodes[position]).find(storage) : nullptr;
  }

  std::optional<Refusal> check(const Container& array, Trial& trial) {
    if (trial.producers.size() > tuning::kMostProducers || trial.readers.size() > tuning::kMostReaders)
      return Refusal{.reason = Reason::Unprofitable};
    for (const std::size_t reader : trial.readers) {
      if (const auto reason = unfit_reader(*body_.nodes[reader], *use_of(reader, array.name)))
        return Refusal{.reason = *reason};
      // The copies would need a scope between a tree and its maps.
      if (place_.maps > 0 && context_.has_tree_order(*body_.nodes[reader]))
        return Refusal{.reason = Reason::ReductionOrder};
    }
    for (const std::size_t position : trial.producers) {
      auto producer = Producer::of(body_.nodes[position], array, context_);
      if (const auto* reason = std::get_if<Reason>(&producer)) return Refusal{.reason = *reason};
      const Producer& definition = trial.definitions.emplace_back(std::get<Producer>(std::move(producer)));
      if (auto refusal = find_overwrite(definition, array, position, trial.readers.back())) return refusal;
    }
    return std::nullopt;
  }

  std::optional<Refusal> find_overwrite(const Producer& producer, const Container& array, std::size_t from,
                                        std::size_t to) {
    const Setting setting{context_.solver(), place_.facts, &Container::may_change};
    for (const StorageEffects& input : producer.effects().storages()) {
      if (input.storage == array.name) continue;
      const std::set<std::size_t>& writers = writers_[input.storage];
      for (auto writer = writers.upper_bound(from); writer != writers.end() && *writer <= to; ++writer) {
        const StorageEffects* use = use_of(*writer, input.storage);
        if (use == nullptr || !must_keep_order(setting, input, *use)) continue;
        if (*writer < to) obstacles_.insert(*writer);
        Refusal refusal =
            context_.is_explaining() ? Overlap(setting, input.reads.front(), use->writes.front()).refusal() : Refusal{};
        refusal.reason = Reason::InputOverwritten;
        return refusal;
      }
    }
    return std::nullopt;
  }

  NodePtr cleaned(const Body& nodes, const NodePtr& original, const std::string& dead) {
    const Effects& before = context_.effects(original);
    const Body live = keep_observed(
        nodes, [&](const Container& container) { return container.name != dead && before.find(container) != nullptr; });
    return live.nodes.empty() ? nullptr : as_one_node(original->origin, live);
  }

  // Trying a rewrite is cheap, and shows what is left after equal values are shared.
  std::optional<Refusal> rewrite_and_weigh(const Container& array, Trial& trial) {
    const CostModel& costs = context_.costs();
    double copies = 0;
    double slice_size = 0;
    for (const std::size_t reader : trial.readers)
      copies += static_cast<double>(distinct_reads(*use_of(reader, array.name)));
    for (const Producer& producer : trial.definitions) slice_size += static_cast<double>(code_size(producer.slice()));
    if (copies > 1 && copies * slice_size > tuning::kMostCopiedOperations)
      return Refusal{.reason = Reason::Unprofitable};

    for (const std::size_t position : trial.producers) {
      const NodePtr rest = cleaned({.nodes = {body_.nodes[position]}}, body_.nodes[position], array.name);
      // What it reads for its other results may stem from an earlier producer.
      if (rest && position != trial.producers.front() && context_.effects(rest).find(array) != nullptr) {
        return Refusal{.reason = Reason::StillLive};
      }
      trial.rewritten.emplace_back(position, rest);
    }
    for (const std::size_t position : trial.readers) {
      const Body computed =
          with_computed_reads(body_.nodes[position], array, trial.definitions, place_.facts, context_);
      trial.rewritten.emplace_back(
          position, cleaned(propagate_values(computed, context_.names()), body_.nodes[position], array.name));
    }
    double added_work = scattered_bytes(array, trial);
    for (const auto& [position, node] : trial.rewritten) {
      added_work += (node ? costs.work({.nodes = {node}}) : 0) - costs.work({.nodes = {body_.nodes[position]}});
    }
    const double saved = saved_traffic(array, trial);
    trial.gain = (saved - added_work) * place_.width;
    if (added_work > saved * (policy_ == Recompute::ClearGain ? tuning::kClearShare : 1) || saved <= 0)
      return Refusal{.reason = Reason::Unprofitable};
    return std::nullopt;
  }

  // At a gathered element each load of the producers is a gather too, which no vector or warp shares.
  double scattered_bytes(const Container& array, const Trial& trial) {
    double loads = -1;
    for (const Producer& producer : trial.definitions) {
      for_all_memlets(producer.slice(),
                      [&](const Expr& memlet, Use use) { loads += reads(use) && !memlet.operands().empty() ? 1 : 0; });
    }
    double gathers = 0;
    for (const std::size_t reader : trial.readers) {
      for (const Site& read : use_of(reader, array.name)->reads)
        gathers += is_gather(read.memlet) ? context_.costs().executions(read) : 0;
    }
    return gathers * std::max(loads, 0.0) * size_of(array.type) * tuning::kGatherPrice;
  }

  static std::size_t distinct_reads(const StorageEffects& use) {
    std::unordered_set<Expr> memlets;
    for (const Site& read : use.reads) memlets.insert(read.memlet);
    return memlets.size();
  }

  // A producer with several outputs goes only once all are computed elsewhere, so each is credited with its share.
  double saved_traffic(const Container& array, const Trial& trial) {
    const CostModel& costs = context_.costs();
    double saved = 0;
    double launches = 0;
    for (std::size_t i = 0; i < trial.producers.size(); ++i) {
      const auto& storages = context_.effects(body_.nodes[trial.producers[i]]).storages();
      const auto outputs = static_cast<double>(
          std::ranges::count_if(storages, [](const StorageEffects& storage) { return !storage.writes.empty(); }));
      launches += 1 / outputs;
      for (const StorageEffects& input : trial.definitions[i].effects().storages()) {
        const auto is_new_to = [&](std::size_t reader) { return use_of(reader, input.storage) == nullptr; };
        const bool is_output = input.storage == array.name;
        saved += costs.traffic(input) *
                 (is_output ? 1 : 1 / outputs - static_cast<double>(std::ranges::count_if(trial.readers, is_new_to)));
      }
    }
    for (const std::size_t reader : trial.readers) saved += costs.traffic(*use_of(reader, array.name));
    // Where small work needs no launch, none is saved. Hints that are too small would else justify any work.
    const bool is_launched = costs.machine().launches_statements || saved > costs.machine().launch_bytes;
    if (place_.maps == 0) return is_launched ? saved + launches * costs.machine().launch_bytes : saved;
    const bool is_near = costs.bytes(array) <= costs.machine().cache_bytes &&
                         (element_count(array).as_int() || costs.machine().caches_any_private_array);
    return is_near ? saved * costs.machine().cached_discount : saved;
  }

  Body body_;
  const Place& place_;
  PassContext& context_;
  Recompute policy_;
  std::unordered_map<std::string, std::set<std::size_t>> users_;
  std::unordered_map<std::string, std::set<std::size_t>> writers_;
  std::set<std::size_t> obstacles_;
};

/// The sequence with these nodes, and all that must follow them, moved to its end.
Body with_postponed(const Body& body, const std::set<std::size_t>& nodes, const Place& place, PassContext& context) {
  const std::set<std::size_t> late = context.dataflow(body, place).with_followers(nodes);
  Body result{.locals = body.locals};
  for (std::size_t node = 0; node < body.nodes.size(); ++node) {
    if (!late.contains(node)) result.nodes.push_back(body.nodes[node]);
  }
  for (const std::size_t node : late) result.nodes.push_back(body.nodes[node]);
  return result;
}

}  // namespace

Answer plan_recompute(const Sequence& sequence, const Container& array, Recompute policy) {
  return Recomputer(sequence.body, sequence.place, sequence.context, policy).query(array);
}

Body recompute_transients(const Body& body, const Place& place, PassContext& context, Recompute policy) {
  const bool has_array =
      std::ranges::any_of(body.locals, [](const ContainerPtr& local) { return !local->is_scalar(); });
  if (!has_array || (policy == Recompute::ClearGain && place.maps > 0)) return body;
  Recomputer as_written(body, place, context, policy);
  Body result = as_written.run();
  if (result != body || as_written.obstacles().empty() || context.is_explaining()) return result;
  const Body reordered = with_postponed(body, as_written.obstacles(), place, context);
  if (reordered == body) return body;
  result = Recomputer(reordered, place, context, policy).run();
  return result == reordered ? body : result;
}

}  // namespace sdfuse::core
