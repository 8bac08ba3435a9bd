#pragma once

// The C++ interface for programs, which docs/library.md introduces. The array algorithms are in algorithms.h.
#include "sdfuse/builder.h"  // IWYU pragma: export
#include "sdfuse/check.h"    // IWYU pragma: export
#include "sdfuse/compile.h"  // IWYU pragma: export
#include "sdfuse/explain.h"  // IWYU pragma: export
#include "sdfuse/fortran.h"  // IWYU pragma: export
#include "sdfuse/launch.h"   // IWYU pragma: export
#include "sdfuse/query.h"    // IWYU pragma: export
#include "sdfuse/tune.h"     // IWYU pragma: export
#include "sdfuse/viz.h"      // IWYU pragma: export

#pragma GCC visibility push(default)
namespace sdfuse {

/// Such as "0.1.0".
const char* version();

}  // namespace sdfuse
#pragma GCC visibility pop
