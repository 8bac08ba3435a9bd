#include "graph/container.h"

#include <algorithm>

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

Expr element_span(const Container& container) {
  const Expr zero = Expr::integer(0);
  Expr span = Expr::integer(1);
  for (std::size_t d = 0; d < container.rank(); ++d) {
    span = container.strides.empty() ? span * maximum(container.shape[d], zero)
                                     : span + maximum((container.shape[d] - 1) * container.strides[d], zero);
  }
  return span;
}

std::optional<std::int64_t> constant_bytes(const Container& container) {
  constexpr std::int64_t kHugeBytes = std::int64_t{1} << 40;
  std::int64_t bytes = size_of(container.type);
  for (const Expr& extent : container.strides.empty() ? container.shape : std::vector{element_span(container)}) {
    const auto count = extent.as_int();
    if (!count || *count > kHugeBytes / bytes) return std::nullopt;
    bytes *= std::max<std::int64_t>(*count, 1);
  }
  return bytes;
}

}  // namespace sdfuse::core
