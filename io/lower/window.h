#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "graph/container.h"
#include "io/lower/layout.h"

// How a source's arrays, views and subsets address the containers that store them.
namespace sdfuse::core::lower {

using Indices = std::vector<Expr>;

struct Window;

/// A structure, or an array of records. Either is flattened: each member has storage of its own.
struct Record {
  std::shared_ptr<const std::set<std::string>> members;
  bool is_structure = false;
  std::function<Window(const std::string& name)> member;
};

/// What a name of data stands for.
struct Window {
  Layout layout;
  ContainerPtr storage;
  /// The Load of an element, by indices to which the offsets have been added.
  std::function<Expr(const Indices&)> element;
  std::shared_ptr<const Record> record;  ///< In place of `storage` and `element`.

  /// By the source's indices.
  Expr at(Indices indices) const;
  /// By a path such as `a.b`. An empty one gives this window.
  Window member(const std::string& path) const;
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

  /// Of each part, if it is complex. Refuses a record.
  Type type() const;
  bool is_complex() const { return window.storage && window.storage->is_complex; }
  Section member(const std::string& path) const;
  /// The lengths of all dimensions.
  std::vector<Expr> counts() const;
  std::vector<std::size_t> axes() const;
  /// The lengths of the axes.
  std::vector<Expr> extents() const;
  /// The number of elements.
  Expr size() const;
  /// Positions in axes(), from the largest stride to the smallest.
  std::vector<std::size_t> storage_order() const;
  /// By one index per axis, or one per dimension, counted from the section's first element.
  Expr at(const Indices& indices) const;
};

Section whole(const Window& window);

/// Shows a vector, in which these strides give each element's place.
Window flat_window(const Section& vector, std::vector<Expr> strides, Layout layout);
/// Shows `storage`, whose dimension i is the window's dimension `dimensions[i]`. The others have length 1 or stride 0.
Window window_on(const ContainerPtr& storage, Layout layout, std::vector<std::size_t> dimensions);
/// Appends the dimension that holds the two parts.
void add_complex_dimension(Container& container);

// In view.cpp.
/// Shows the memory from the section's first element on, as a view or an array of a nested graph does.
Window view_of(const Section& section, Layout layout);
/// Whether the layout is dense and row-major, and has as many elements as a section that is stored row by row.
bool is_reshape(const Section& section, const Layout& layout);
/// Shows the section's elements as if they were stored densely, in row-major order.
Window reshaped(const Section& section, Layout layout);

}  // namespace sdfuse::core::lower
