#pragma once

#include <functional>
#include <vector>

#include "graph/container.h"

// How DaCe's arrays, views and subsets address the containers that store them.
namespace sdfuse::core::dace {

using Indices = std::vector<Expr>;

/// The shape, strides and offsets that a descriptor declares.
struct Layout {
  std::vector<Expr> shape;
  std::vector<Expr> strides;
  std::vector<Expr> offsets;
};

/// What a name of data stands for.
struct Window {
  Layout layout;
  ContainerPtr storage;
  /// The Load of an element, by indices to which the offsets have been added.
  std::function<Expr(const Indices&)> element;

  /// By DaCe's indices.
  Expr at(Indices indices) const;
};

struct Span {
  Expr begin;
  Expr count;
  Expr step;
};

/// A subset of a window. Its axes are the dimensions that are not of length 1.
struct Section {
  Window window;
  std::vector<Span> spans;

  Type type() const { return window.storage->type; }
  std::vector<std::size_t> axes() const;
  /// The lengths of the axes.
  std::vector<Expr> extents() const;
  /// Positions in axes(), from the largest stride to the smallest.
  std::vector<std::size_t> storage_order() const;
  /// By one index per axis, or one per dimension, counted from the section's first element.
  Expr at(const Indices& indices) const;
};

Section whole(const Window& window);
std::vector<Expr> row_major_strides(const std::vector<Expr>& shape);

/// Shows `storage`, whose dimension i is the window's dimension `dimensions[i]`. The others have length 1.
Window window_on(const ContainerPtr& storage, Layout layout, std::vector<std::size_t> dimensions);
/// Shows the memory from the section's first element on, as a view or an array of a nested graph does.
Window view_of(const Section& section, Layout layout);

}  // namespace sdfuse::core::dace
