#pragma once

#include "api/internals.h"

// Between what a caller has given and what the entry or a foreign function takes. Each throws core::Error.
namespace sdfuse {

using Given = Internals::ArgumentsData;

/// Every name must be the program's, and no read-only array written.
void check_names(const core::Program& program, const Given& given);

/// The GPU that holds the arrays which are on one.
int device_of(const Given& given);

/// The caller's workspace if it will do. Without one, it is one that `given` keeps, or null for arrays on a GPU.
void* workspace_for(const PreparedCall& call, Given& given);

/// The argument's strides. Those that `sizes` leaves open become a dense array's.
core::Extents strides_for(const core::Container& argument, const core::Sizes& sizes);

std::vector<ArrayView> views_of(const core::Call& site, std::vector<core::Array>& arrays, Target target);

/// Pairs of arguments that are given the very same array, which the first may write.
using SameArrays = std::set<std::pair<std::string, std::string>>;
SameArrays same_arrays(const core::Program& program, const Given& given);

}  // namespace sdfuse
