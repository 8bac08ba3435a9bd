#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "graph/traverse.h"
#include "io/lower/symbols.h"

namespace sdfuse::core::lower {
namespace {

using Live = std::set<std::string>;

/// Backward liveness of the symbols' scalars.
class DeadSymbolRemover {
 public:
  explicit DeadSymbolRemover(const Context& context) : symbols_(context.symbol_scalars) {}

  /// Takes what is live after the body, and leaves what is live before it.
  Body prune(const Body& body, Live& live, const Live& at_break) {
    Body result{body.locals, {}};
    for (const NodePtr& node : std::views::reverse(body.nodes)) {
      const auto* tasklet = node->as<Tasklet>();
      if (tasklet != nullptr && symbols_.contains(tasklet->target.name()) && live.erase(tasklet->target.name()) == 0 &&
          !only_surveying_) {
        continue;
      }
      if (node->as<Break>() != nullptr) live = at_break;
      result.nodes.push_back(node->as<Branch>() != nullptr ? prune_arms(node, live, at_break) : prune_loop(node, live));
      add_reads(*node, live);
    }
    std::ranges::reverse(result.nodes);
    return result;
  }

 private:
  void add_reads(const Node& node, Live& live) const {
    for_each_memlet(node, [&](const Expr& memlet, Use use) {
      if (reads(use) && symbols_.contains(memlet.name())) live.insert(memlet.name());
    });
  }

  NodePtr prune_arms(const NodePtr& node, Live& live, const Live& at_break) {
    const Live after = std::exchange(live, {});
    return map_bodies(node, [&](const Body& arm) {
      Live inside = after;
      Body result = prune(arm, inside, at_break);
      live.merge(inside);
      return result;
    });
  }

  NodePtr prune_loop(const NodePtr& node, Live& live) {
    return map_bodies(node, [&](const Body& body) {
      const Live after = live;
      // What an iteration reads before writing is live around the loop. One survey finds it, with no fixpoint.
      Live exposed;
      const bool was_surveying = std::exchange(only_surveying_, true);
      prune(body, exposed, {});
      only_surveying_ = was_surveying;
      live.merge(exposed);
      if (only_surveying_) return body;
      if (node->as<While>() != nullptr) add_reads(*node, live);
      Live inside = live;
      return prune(body, inside, after);
    });
  }

  const std::unordered_set<std::string>& symbols_;
  bool only_surveying_ = false;
};

}  // namespace

Body without_dead_symbols(const Context& context, const Body& body) {
  Live live;
  return DeadSymbolRemover(context).prune(body, live, {});
}

}  // namespace sdfuse::core::lower
