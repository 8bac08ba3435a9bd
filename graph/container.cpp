#include "graph/container.h"

#include "graph/algebra.h"

namespace sdfuse::core {

ContainerPtr make_container(Container container) { return std::make_shared<const Container>(std::move(container)); }

ContainerPtr make_transient(std::string name, Type type, std::vector<Expr> shape) {
  return make_container({.name = std::move(name), .type = type, .shape = std::move(shape)});
}

std::vector<Expr> strides_of(const Container& container) {
  if (!container.strides.empty()) return container.strides;
  std::vector<Expr> strides(container.rank(), Expr::integer(1));
  for (std::size_t d = container.rank(); d > 1; --d) strides[d - 2] = strides[d - 1] * container.shape[d - 1];
  return strides;
}

Expr element_count(const Container& container) {
  Expr count = Expr::integer(1);
  for (const Expr& extent : container.shape) count = count * extent;
  return count;
}

}  // namespace sdfuse::core
