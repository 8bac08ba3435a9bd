#pragma once

#include "passes/plan.h"

namespace sdfuse::core {

/// Makes that dimension of a transient the last along which its loops find the arguments contiguous.
Answer plan_layout(const Sequence& sequence, const ContainerPtr& array);
Body choose_layouts(const Body& body, const Place& place, PassContext& context);

}  // namespace sdfuse::core
