#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "analysis/effects.h"
#include "graph/names.h"

// Keeping elements of an array in scalars.
namespace sdfuse::core {

/// The distinct elements that the accesses name. None unless all their subscripts are `is_fixed`, and each two
/// accesses surely name the same element or different ones.
std::vector<Expr> fixed_elements(const StorageEffects& storage, const std::function<bool(const Expr&)>& is_fixed);

/// A body of assignments and loops that all run, with each element that it writes loaded once and stored once. Nothing
/// unless they are all fixed throughout it.
std::optional<Body> with_targets_in_scalars(const Body& body, const Origin& origin, NameSupply& names);

}  // namespace sdfuse::core
