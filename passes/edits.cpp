#include "passes/edits.h"

#include <algorithm>
#include <utility>

namespace sdfuse::core {

void Edits::redirect(const Container& array, ExprRewrite rewrite) {
  remove(array);
  redirected_[array.name] = std::move(rewrite);
}

void Edits::declare_inside(std::size_t position, ContainerPtr local, bool otherwise) {
  Edit& edit = edits_[position];
  (otherwise ? edit.otherwise : edit.first).locals.push_back(std::move(local));
}

Body Edits::apply(const Body& body) const {
  if (whole_) return *whole_;
  const Body moved = redirected_.empty() ? body : rewrite_memlets(body, [&](const Expr& memlet) {
    const auto found = redirected_.find(memlet.name());
    return found == redirected_.end() ? memlet : found->second(memlet);
  });
  Body result;
  std::ranges::copy_if(body.locals, std::back_inserter(result.locals),
                       [&](const ContainerPtr& local) { return !removed_.contains(local->name); });
  append(result, Body{.locals = declared_});
  for (std::size_t position = 0; position < moved.nodes.size(); ++position) {
    if (const auto replaced = replaced_.find(position); replaced != replaced_.end()) {
      append(result, replaced->second);
      continue;
    }
    const auto found = edits_.find(position);
    if (found == edits_.end()) {
      result.nodes.push_back(moved.nodes[position]);
      continue;
    }
    const Edit& edit = found->second;
    append(result, edit.before);
    bool is_first_body = true;
    result.nodes.push_back(map_bodies(moved.nodes[position], [&](const Body& inner) {
      Body edited = is_first_body ? edit.first : edit.otherwise;
      append(edited, inner);
      if (std::exchange(is_first_body, false)) append(edited, edit.last);
      return edited;
    }));
  }
  return result;
}

}  // namespace sdfuse::core
