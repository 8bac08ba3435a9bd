#pragma once

#include <span>
#include <string>
#include <vector>

#include "analysis/dataflow/memlets.h"
#include "viz/diagram.h"

// The wording of boxes and edges.
namespace sdfuse::core::viz {

/// The shape, label, text and origins for a node, or for directly nested loops of one kind.
Box labelled_box(const std::vector<const Node*>& nest);

/// The access node for the containers of these memlets.
Box access_box(const std::vector<const Memlet*>& memlets);

/// The label and containers for memlets that start or end at `access`.
Edge memlet_edge(const Box& access, const std::vector<const Memlet*>& memlets);

/// Such as `q[0:K, i]` for each memlet of a scope.
std::vector<std::string> memlet_texts(const Memlets& memlets);

/// Such as `column.py:102–171`, for the first source file that the nodes name. Empty if they name none.
std::string source_range(std::span<const NodePtr> nodes);

}  // namespace sdfuse::core::viz
