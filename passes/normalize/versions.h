#pragma once

#include <optional>
#include <string>

#include "passes/plan.h"

namespace sdfuse::core {

/// A condition on symbols and scalar inputs under which an ordered loop could be a map.
struct Version {
  Expr condition;
  NodePtr then;                       ///< The loop, simplified by what the condition says.
  NodePtr otherwise;                  ///< And by what its failure says.
  std::string option;                 ///< What asserts the condition on the command line.
  std::vector<ContainerPtr> scratch;  ///< What each iteration then writes before it reads it.
};
std::optional<Version> parallel_version(const Sequence& sequence, std::size_t position);

}  // namespace sdfuse::core
