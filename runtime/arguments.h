#pragma once

#include <map>
#include <span>
#include <string>

#include "graph/program.h"
#include "runtime/array.h"

namespace sdfuse::core {

/// What one call of a program works on. Scalars are arrays with an empty shape. Names that the program does not
/// declare are ignored, so one set serves a program before and after its defines are bound.
struct Arguments {
  Sizes sizes;
  std::map<std::string, Array> arrays;

  /// A deep copy, in which arrays that overlap here overlap in the same way. (A plain copy separates them.)
  Arguments clone() const;
};

/// The values of a container's extents, of which a transient's negative ones count as 0, and of its strides.
Extents shape_at(const Container& container, const Sizes& sizes);
Extents strides_at(const Container& container, const Sizes& sizes);

/// `arguments.sizes`, and each further symbol that the arrays' shapes or strides determine.
Sizes infer_sizes(const Program& program, const Arguments& arguments);

/// Throws Error if `sizes`, which may leave symbols open, break an assumption or make an array negative or too large.
void check_sizes(const Program& program, const Sizes& sizes);

/// Throws Error if an argument other than an Out one is missing, or any has the wrong number of dimensions.
void require_inputs(const Program& program, const Arguments& arguments);
/// Throws Error if a symbol has no value or an assumption is broken.
void require_sizes(const Program& program, const Sizes& sizes);

/// Makes a call of what a user gave: infers sizes, adds zeros for missing Out arguments, copies arrays into the strides
/// that the program declares where they differ, and checks the result.
Arguments complete_arguments(const Program& program, Arguments given);

/// Throws Error, naming the symbol or argument, for one that is missing, a broken assumption, a wrong type, shape or
/// stride, or a written array that overlaps another unless both are declared `may_alias`.
void check_arguments(const Program& program, const Arguments& arguments);
/// The part of that which depends on where the arrays are. They are in the order of the program's arguments.
void check_addresses(const Program& program, std::span<Array* const> arrays);

}  // namespace sdfuse::core
