#include "passes/users.h"

#include <algorithm>

namespace sdfuse::core {

Users::Users(const Body& body, PassContext& context) {
  for (const ContainerPtr& local : body.locals) locals_.insert(local->name);
  for (std::size_t position = 0; position < body.nodes.size(); ++position) {
    if (breaks_out(*body.nodes[position])) exits_.push_back(position);
    for (const StorageEffects& storage : context.effects(body.nodes[position]).storages()) {
      const auto [entry, is_new] = numbers_.try_emplace(storage.storage, lists_.size());
      if (is_new) lists_.emplace_back();
      lists_[entry->second].push_back({position, &storage});
    }
  }
}

const Users::List* Users::find(const std::string& storage) const {
  const auto found = numbers_.find(storage);
  return found == numbers_.end() ? nullptr : &lists_[found->second];
}

bool Users::may_leave_between(std::size_t from, std::size_t to) const {
  const auto exit = std::ranges::lower_bound(exits_, from);
  return exit != exits_.end() && *exit <= to;
}

}  // namespace sdfuse::core
