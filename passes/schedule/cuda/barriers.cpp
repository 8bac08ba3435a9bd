#include "passes/schedule/cuda/barriers.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "graph/kinds.h"
#include "graph/linear.h"
#include "graph/print.h"
#include "passes/schedule/cuda/kernel.h"

namespace sdfuse::core::cuda {
namespace {

struct Access {
  std::string storage;  ///< Empty for all arguments that may alias.
  bool is_write;
  std::string owner;  ///< Equal for accesses that give each element to the same thread; empty if unknown.

  auto key() const { return std::tie(storage, is_write, owner); }
  bool operator<(const Access& other) const { return key() < other.key(); }
};
using Accesses = std::set<Access>;

bool race(const Accesses& earlier, const Accesses& later) {
  return std::ranges::any_of(later, [&](const Access& b) {
    for (auto a = earlier.lower_bound({b.storage, false, {}}); a != earlier.end() && a->storage == b.storage; ++a) {
      if ((a->is_write || b.is_write) && (a->owner.empty() || a->owner != b.owner)) return true;
    }
    return false;
  });
}

class BarrierPlacer {
 public:
  explicit BarrierPlacer(const Body& team_body) {
    for_each_node(team_body, [&](const Node& node) {
      if (const auto* loop = node.as<Loop>()) indices_.insert(loop->index);
      if (!is_block_map(node)) return;
      for_each_local(node.as<Loop>()->body, [&](const ContainerPtr& local) { per_thread_.insert(local->name); });
    });
  }

  // `pending` holds the accesses since the last barrier.
  Body place(const Body& body, Accesses& pending) {
    Body result{.locals = body.locals};
    for (const NodePtr& node : body.nodes) {
      // For a loop, one barrier before it is cheaper than one in each iteration.
      const Accesses first = node->as<Branch>() != nullptr ? own_accesses(*node, nullptr) : accesses(*node, nullptr);
      if (race(pending, first)) {
        result.nodes.push_back(make_node(node->origin, Barrier{}));
        pending.clear();
      }
      result.nodes.push_back(place_inside(node, pending));
    }
    return result;
  }

 private:
  NodePtr place_inside(const NodePtr& node, Accesses& pending) {
    if (is_block_map(*node) || bodies_of(*node).empty()) {
      pending.merge(accesses(*node, nullptr));
      return node;
    }
    pending.merge(own_accesses(*node, nullptr));
    const Accesses on_entry = pending;
    if (node->as<Branch>() != nullptr) pending.clear();
    return map_bodies(node, [&](const Body& body) {
      Accesses inside = on_entry;
      Body placed = place(body, inside);
      if (node->as<Branch>() == nullptr) close_iteration(*node, placed, inside);
      pending.merge(inside);
      return placed;
    });
  }

  // Separates the end of an iteration from the start of the next.
  void close_iteration(const Node& loop, Body& body, Accesses& pending) {
    Accesses head = loop.as<While>() != nullptr ? own_accesses(loop, nullptr) : Accesses();
    for (auto node = body.nodes.begin(); node != body.nodes.end() && (*node)->as<Barrier>() == nullptr; ++node) {
      head.merge(accesses(**node, nullptr));
    }
    const bool repeats = loop.as<While>() != nullptr || trip_count(*loop.as<Loop>()).as_int().value_or(2) > 1;
    if (repeats && race(pending, head)) {
      body.nodes.push_back(make_node(loop.origin, Barrier{}));
      pending.clear();
    }
    if (breaks_out(body)) pending.merge(accesses(loop, nullptr));
  }

  Accesses accesses(const Node& node, const Loop* block_map) const {
    Accesses found = own_accesses(node, block_map);
    if (block_map == nullptr && is_block_map(node)) block_map = node.as<Loop>();
    for (const Body* body : bodies_of(node)) {
      for (const NodePtr& child : body->nodes) found.merge(accesses(*child, block_map));
    }
    return found;
  }

  Accesses own_accesses(const Node& node, const Loop* block_map) const {
    Accesses found;
    for_each_memlet(node, [&](const Expr& memlet, Use use) {
      const Container& container = *memlet.container();
      if (container.space == Space::Private || container.space == Space::Host) return;
      if (per_thread_.contains(container.name)) return;
      found.insert({container.may_alias ? "" : container.name, writes(use), owner_of(memlet, block_map)});
    });
    return found;
  }

  std::string owner_of(const Expr& memlet, const Loop* map) const {
    if (map == nullptr || any_node(map->body, is_block_map)) return {};
    if (trip_count(*map).as_int() == 1) return "first thread";
    if (memlet.container()->may_alias) return {};
    for (std::size_t d = 0; d < memlet.operands().size(); ++d) {
      const auto line = slope_in(memlet.operand(d), map->index);
      const std::int64_t slope = line ? line->slope.as_int().value_or(0) : 0;
      if (slope == 0) continue;
      const Expr start = line->rest + map->begin * slope;
      const auto is_inner = [&](const Expr& part) { return part.is(Op::Variable) && indices_.contains(part.name()); };
      if (start.has_load() || any_part(start, is_inner)) continue;
      return std::to_string(map->mapping.axis) + ":" + std::to_string(d) + ":" + std::to_string(slope * map->step) +
             ":" + to_string(start);
    }
    return {};
  }

  std::set<std::string> indices_;
  std::set<std::string> per_thread_;
};

}  // namespace

Body with_barriers(const Body& body) {
  Accesses pending;
  return BarrierPlacer(body).place(body, pending);
}

}  // namespace sdfuse::core::cuda
