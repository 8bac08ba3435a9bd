#pragma once

#include <span>
#include <vector>

#include "analysis/dataflow/dataflow.h"

namespace sdfuse::core::viz {

/// Cuts a sequence into few enough parts for one sheet: single nodes if it is short, else stretches that keep source
/// lines whole and pass few values to each other. No part of a longer sequence is the whole of it.
std::vector<std::span<const NodePtr>> split_into_groups(std::span<const NodePtr> nodes, const Dataflow& dataflow);

}  // namespace sdfuse::core::viz
