#pragma once

#include <cstdint>
#include <functional>
#include "graph/names.h"

namespace sdfuse::core {

/// The nodes that fold the `count` elements `row(0)`, `row(1)`, ... into the first, by halves. It is a power of two.
Body fold_by_halves(const Origin& origin, const std::function<Expr(const Expr&)>& row, std::int64_t count, Op op,
                    NameSupply& names);

}  // namespace sdfuse::core
