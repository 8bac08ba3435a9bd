#pragma once

#include <cstdint>
#include <functional>

#include "analysis/effects.h"

namespace sdfuse::core {

// Estimates as expressions, for choices that generated code makes when it knows the sizes.

using NodePrice = std::function<std::int64_t(const Node&)>;
/// A rough sum of the price over all executions of the nodes in a subtree, in terms of the variables around it.
Expr total_of(const Node& node, const NodePrice& price);
/// That of its operations.
Expr work_of(const Node& node);
/// An estimate without the terms that hardly count at large sizes: `M * N` for `(M - 2) * (N - 2)`.
Expr leading_terms(const Expr& estimate);
/// About the size of all arrays that are touched.
Expr array_bytes(const Effects& effects);

}  // namespace sdfuse::core
