#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/bounds/signs.h"
#include "analysis/bounds/subset.h"
#include "analysis/effects.h"
#include "io/dace/export/symbolic.h"

// Which data a part of a lowered program touches: what DaCe's memlets state.
namespace sdfuse::core::dace {

struct Footprint {
  ContainerPtr container;
  core::Subset box;      ///< Holds every element that is touched.
  Expr volume;           ///< The most accesses, or nothing if that is unknown.
  bool dynamic = false;  ///< Some of the box may be left untouched.
  std::optional<Op> resolve;

  static Footprint of_element(const Expr& load);
  static Footprint of_matrix(const MatrixView& view, const Expr& rows, const Expr& columns);

  void include(const Footprint& other);
  /// Over all iterations of these nested maps. `signs` hold outside them.
  Footprint over(const std::vector<const Loop*>& maps, const Signs& signs) const;
  /// Whether the box plainly leaves the container, as it may in code that never runs.
  bool is_out_of_bounds() const;
};

/// The subscripts that pick the element out of Footprint::of_element(load): none unless one of them is data.
std::vector<Expr> open_subscripts(const Expr& load);

/// How a body uses a container that is declared outside it.
struct Usage {
  ContainerPtr container;
  bool is_read = false;
  bool is_written = false;
  std::optional<Op> resolve;  ///< If every write is an update with this operator. Other updates count as reads too.
  /// For each dimension, the subscript that every access has throughout the body, or nothing.
  std::vector<Expr> common_subscripts;
};
using Usages = std::map<std::string, Usage>;
Usages usages_in(const Effects& effects);

/// The symbols and outer indices that occur in the body or in the layout of a container that it or `arguments` declare.
std::set<std::string> free_variables(const Body& body, const std::vector<ContainerPtr>& arguments);

/// The part of a container that is left when the subscripts common to all its accesses are fixed.
class Slice {
 public:
  Slice(const Usage& usage, const Signs& signs);

  /// The slice as an argument of the same name, with the free dimensions only.
  const ContainerPtr& container() const { return container_; }
  const Footprint& footprint() const { return footprint_; }
  /// An element of the whole container as one of the slice.
  Expr element(const Expr& load) const;

 private:
  std::vector<std::size_t> free_dimensions_;
  ContainerPtr container_;
  Footprint footprint_;
};

/// DaCe gets every transient dense, and every argument as the caller has it.
std::vector<Expr> exported_strides(const Container& container);

}  // namespace sdfuse::core::dace
