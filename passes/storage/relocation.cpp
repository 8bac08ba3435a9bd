#include "passes/storage/relocation.h"

#include <algorithm>
#include <utility>

namespace sdfuse::core {

void Relocation::redirect(const Container& array, ExprRewrite rewrite) {
  remove(array);
  redirected_[array.name] = std::move(rewrite);
}

void Relocation::declare_inside(std::size_t position, ContainerPtr local, bool otherwise) {
  Edit& edit = edits_[position];
  (otherwise ? edit.otherwise : edit.first).locals.push_back(std::move(local));
}

Body Relocation::apply(const Body& body) const {
  const Body moved = redirected_.empty() ? body : rewrite_memlets(body, [&](const Expr& memlet) {
    const auto found = redirected_.find(memlet.name());
    return found == redirected_.end() ? memlet : found->second(memlet);
  });
  Body result;
  std::ranges::copy_if(body.locals, std::back_inserter(result.locals),
                       [&](const ContainerPtr& local) { return !removed_.contains(local->name); });
  append(result, Body{.locals = declared_});
  for (std::size_t position = 0; position < moved.nodes.size(); ++position) {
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

std::vector<Expr> without(const std::vector<Expr>& subscripts, const std::vector<std::size_t>& dims) {
  std::vector<Expr> rest;
  for (std::size_t dim = 0; dim < subscripts.size(); ++dim) {
    if (std::ranges::find(dims, dim) == dims.end()) rest.push_back(subscripts[dim]);
  }
  return rest;
}

ContainerPtr without_dimensions(const Container& array, const std::vector<std::size_t>& dims, std::string name) {
  return make_container(
      {.name = std::move(name), .type = array.type, .shape = without(array.shape, dims), .location = array.location});
}

}  // namespace sdfuse::core
