#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/error.h"
#include "graph/expr.h"

namespace sdfuse::core {

/// In is never written. Out and InOut are alike to the optimizer: elements that the program does not write keep the
/// caller's values. Out only says that the caller need not supply any.
enum class Role : std::uint8_t { In, Out, InOut, Transient };

/// Where the schedule has put a container.
enum class Space : std::uint8_t { Unassigned, Host, Global, Shared, Private };

/// A named array, or a scalar if its shape is empty.
struct Container {
  std::string name;
  Type type = Type::F64;
  std::vector<Expr> shape;  ///< In terms of symbols alone. A transient's negative extent counts as 0.
  Role role = Role::Transient;
  std::vector<Expr> strides;  ///< In elements, in terms of symbols alone. Empty means dense and row-major.
  bool may_alias = false;     ///< This argument may overlap any other that is also marked.
  bool is_complex = false;    ///< Its last dimension, of 2, holds a real and an imaginary part.
  bool carried = false;       ///< Made by the optimizer to hold a neighbouring iteration's value.
  Space space = Space::Unassigned;
  std::optional<int> slot;  ///< The part of the workspace that it shares with transients live at other times.
  SourceLocation location;

  std::size_t rank() const { return shape.size(); }
  bool is_scalar() const { return shape.empty(); }
  bool is_argument() const { return role != Role::Transient; }
  /// False if it holds the same values throughout a call.
  bool may_change() const { return role != Role::In || may_alias; }
};

ContainerPtr make_container(Container container);
ContainerPtr make_transient(std::string name, Type type, std::vector<Expr> shape = {});

/// The explicit strides, or the row-major ones.
std::vector<Expr> strides_of(const Container& container);
/// The product of the extents.
Expr element_count(const Container& container);

/// The elements from the first to the last, with any padding between.
Expr element_span(const Container& container);
/// Of that span, with room for one element at least. Nothing if symbols decide it, or if it is beyond any memory.
std::optional<std::int64_t> constant_bytes(const Container& container);

}  // namespace sdfuse::core
