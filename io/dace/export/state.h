#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "analysis/bounds/signs.h"
#include "analysis/dataflow/dataflow.h"
#include "io/dace/export/spelling.h"
#include "io/dace/format/sdfg.h"

// The dataflow inside the states of an exported graph.
namespace sdfuse::core::dace {

/// What a state needs from the graph around it.
struct Surroundings {
  const Spelling& spelling;
  const Spelling& nested_spelling;
  /// Declares the container if it is new, and returns its name in the graph.
  std::function<std::string(const ContainerPtr&)> data;
  /// The graph that runs `body` on these arguments and variables.
  std::function<std::shared_ptr<const Graph>(const std::vector<ContainerPtr>& arguments,
                                             const std::set<std::string>& variables, const Body& body, const Signs&)>
      nested;
};

/// How many nodes from `first` on fit in one state: tasklets, maps and products whose every dependence follows from the
/// flow of data between them.
std::size_t fitting_one_state(const Body& body, const Dataflow& dataflow, std::size_t first);

/// The nodes must be lowered, and fit in one state.
State state_of(std::span<const NodePtr> nodes, const Signs& signs, const Surroundings& around);

}  // namespace sdfuse::core::dace
