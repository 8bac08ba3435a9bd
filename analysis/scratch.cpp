#include "analysis/scratch.h"

#include <algorithm>

namespace sdfuse::core {
namespace {

struct Uses {
  std::size_t reads = 0;
  std::size_t writes = 0;
};

void find_scratch(const Body& body, const std::map<std::string, Uses>& uses, Scratch& scratch) {
  for (const NodePtr& node : body.nodes) {
    for (const Body* inner : bodies_of(*node)) find_scratch(*inner, uses, scratch);
    const auto* loop = node->as<Loop>();
    if (loop == nullptr || !loop->independent) continue;
    const Ownership ownership(*loop);
    const Effects effects = Effects::of_scope(loop->body);
    std::set<std::string>& names = scratch[node.get()];
    for (const StorageEffects& storage : effects.storages()) {
      if (storage.container->is_argument() || ownership.is_per_iteration(storage)) continue;
      const Uses& all = uses.at(storage.storage);
      const bool is_result = all.writes == storage.writes.size() && all.reads > storage.reads.size();
      const auto is_update = [](const Site* site) { return site->use == Use::Update; };
      if (!is_result && !std::ranges::all_of(storage.sites(), is_update)) names.insert(storage.storage);
    }
  }
}

}  // namespace

Ownership::Ownership(const Loop& loop) : loop_(loop), derived_{loop.index} {
  for (std::size_t known = 0; known != derived_.size() + loaded_.size();) {
    known = derived_.size() + loaded_.size();
    for_each_node(loop.body, [&](const Node& node) {
      const auto* tasklet = node.as<Tasklet>();
      if (tasklet != nullptr && stems_from_index(tasklet->value)) {
        derived_.insert(tasklet->target.name());
        if (is_data(tasklet->value)) loaded_.insert(tasklet->target.name());
      }
      if (const auto* inner = node.as<Loop>(); inner != nullptr && walks_own_range(*inner))
        derived_.insert(inner->index);
    });
  }
}

bool Ownership::is_data(const Expr& expr) const {
  return any_part(expr, [&](const Expr& part) {
    return part.is(Op::Load) && (!part.operands().empty() || loaded_.contains(part.name()));
  });
}

bool Ownership::stems_from_index(const Expr& expr) const {
  return any_part(expr, [&](const Expr& part) {
    return (part.is(Op::Variable) || part.is(Op::Load)) && derived_.contains(part.name());
  });
}

// A block of columns and a row of a sparse matrix are the iteration's own. The levels from `top[i]` on are not.
bool Ownership::walks_own_range(const Loop& inner) const {
  if (!stems_from_index(inner.begin) || !stems_from_index(inner.end)) return false;
  return !is_data(inner.begin) ||
         substitute(inner.begin, {{loop_.index, Expr::variable(loop_.index) + loop_.step}}) == inner.end;
}

bool Ownership::is_per_iteration(const StorageEffects& storage) const {
  return std::ranges::all_of(storage.writes, [&](const Site& write) {
    return std::ranges::any_of(write.memlet.operands(),
                               [&](const Expr& subscript) { return stems_from_index(subscript); });
  });
}

Scratch scratch_of(const Body& program) {
  std::map<std::string, Uses> uses;
  for_all_memlets(program, [&](const Expr& memlet, Use use) {
    Uses& counted = uses[memlet.name()];
    ++(writes(use) ? counted.writes : counted.reads);
  });
  Scratch scratch;
  find_scratch(program, uses, scratch);
  return scratch;
}

}  // namespace sdfuse::core
