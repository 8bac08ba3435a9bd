#pragma once

// The whole C++ interface, which docs/library.md introduces.
#include "sdfuse/check.h"    // IWYU pragma: export
#include "sdfuse/compile.h"  // IWYU pragma: export
#include "sdfuse/explain.h"  // IWYU pragma: export
#include "sdfuse/launch.h"   // IWYU pragma: export
#include "sdfuse/viz.h"      // IWYU pragma: export

namespace sdfuse {

/// Such as "0.1.0".
const char* version();

}  // namespace sdfuse
