#include "io/lower/window.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "graph/algebra.h"
#include "io/lower/limits.h"
#include "io/lower/path.h"

namespace sdfuse::core::lower {

Expr Window::at(Indices indices) const {
  if (record) refuse("a structure or a record in place of a number");
  if (indices.size() != layout.shape.size()) {
    throw Error(fmt::format("{} subscripts are given for {} dimensions", indices.size(), layout.shape.size()));
  }
  for (std::size_t d = 0; d < indices.size(); ++d) {
    if (layout.offsets[d].as_int() != 0) indices[d] = indices[d] + layout.offsets[d];
  }
  return within_limits({element(indices)}).expr;
}

Window Window::member(const std::string& path) const {
  if (path.empty()) return *this;
  const auto [first, rest] = split_path(path);
  if (!record || !record->members->contains(first)) throw Error(fmt::format("there is no member '{}'", first));
  return record->member(first).member(rest);
}

Type Section::type() const {
  if (window.record) refuse("a structure or a record in place of a number");
  return window.storage->type;
}

Section Section::member(const std::string& path) const {
  const Window part = window.member(path);
  return window.record && window.record->is_structure ? whole(part) : Section{part, spans};
}

std::vector<Expr> Section::counts() const {
  std::vector<Expr> result;
  result.reserve(spans.size());
  for (const Span& span : spans) result.push_back(span.count);
  return result;
}

std::vector<std::size_t> Section::axes() const {
  std::vector<std::size_t> result;
  for (std::size_t d = 0; d < spans.size(); ++d) {
    if (!is_one(spans[d].count)) result.push_back(d);
  }
  return result;
}

std::vector<Expr> Section::extents() const {
  std::vector<Expr> result;
  for (const std::size_t d : axes()) result.push_back(spans[d].count);
  return result;
}

Expr Section::size() const { return product_of(extents()); }

std::vector<std::size_t> Section::storage_order() const {
  const std::vector<std::size_t> dimensions = axes();
  std::vector<std::size_t> order(dimensions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t axis) { return stride_rank(window.layout, dimensions[axis]); });
  return order;
}

Expr Section::at(const Indices& indices) const {
  const std::vector<std::size_t> dimensions = axes();
  const bool is_full = indices.size() == spans.size();
  if (!is_full && indices.size() != dimensions.size()) {
    throw Error(fmt::format("{} subscripts are given for {} dimensions", indices.size(), dimensions.size()));
  }
  Indices absolute;
  for (const Span& span : spans) absolute.push_back(span.begin);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const std::size_t d = is_full ? i : dimensions[i];
    absolute[d] = absolute[d] + indices[i] * spans[d].step;
  }
  return window.at(std::move(absolute));
}

Section whole(const Window& window) {
  Section section{window, {}};
  for (std::size_t d = 0; d < window.layout.shape.size(); ++d) {
    section.spans.push_back({-window.layout.offsets[d], window.layout.shape[d], Expr::integer(1)});
  }
  return section;
}

Window flat_window(const Section& vector, std::vector<Expr> strides, Layout layout) {
  return {std::move(layout), vector.window.storage, [vector, strides = std::move(strides)](const Indices& indices) {
            return vector.at({std::inner_product(indices.begin(), indices.end(), strides.begin(), Expr::integer(0))});
          }};
}

Window window_on(const ContainerPtr& storage, Layout layout, std::vector<std::size_t> dimensions) {
  return {std::move(layout), storage, [storage, dimensions = std::move(dimensions)](const Indices& indices) {
            Indices subscripts;
            for (const std::size_t d : dimensions) subscripts.push_back(indices[d]);
            if (storage->is_complex) subscripts.push_back(Expr::integer(0));
            return Expr::load(storage, std::move(subscripts));
          }};
}

void add_complex_dimension(Container& container) {
  container.is_complex = true;
  container.shape.push_back(Expr::integer(2));
  for (Expr& stride : container.strides) stride = stride * 2;
  if (!container.strides.empty()) container.strides.push_back(Expr::integer(1));
}

}  // namespace sdfuse::core::lower
