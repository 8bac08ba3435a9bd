#pragma once

#include <set>
#include <string>

#include "passes/context.h"

namespace sdfuse::core {

// Stores to a flag become updates of a stand-in, so that no later stage has to know that they commute.

/// Whether all accesses store one constant, and a stand-in would be small or needless.
bool is_flag(const StorageEffects& storage, const Effects& effects);

/// The loop, with the stores to these containers gathered and made after it. Each is a flag, or is written at one
/// element only, which then gets the greatest value that was stored. Reads in the loop see the value from before it.
Body with_stores_gathered(const NodePtr& loop, const std::set<std::string>& containers, NameSupply& names);

/// Does so for the maps in which several iterations may set one flag. This also runs without optimization.
Body gather_flags_of_maps(const Body& body, PassContext& context);

}  // namespace sdfuse::core
