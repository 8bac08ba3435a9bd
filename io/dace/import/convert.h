#pragma once

#include "io/dace/import/frame.h"

namespace sdfuse::core::dace {

/// The whole graph of `frame`, with its transients declared. `first` runs before its own code.
Body convert_graph(Frame& frame, const Body& first = {});
/// One state. It declares only the temporaries and nested graphs' transients that it needs outside its maps.
Body convert_state(Frame& frame, const Block& block);

}  // namespace sdfuse::core::dace
