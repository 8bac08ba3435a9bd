#pragma once

#include <string>
#include <vector>

#include "codegen/fortran/writer.h"
#include "passes/options.h"

// The replacement of a Fortran routine has two halves. A block at the head of the routine passes the address of all
// that it shares, and what only Fortran knows of it. A bridge in C++ decides whether the generated code can serve the
// call:
//
//   void NAME_fortran(NUMBER*, ..., const int64_t* facts, int32_t* texts, int32_t* outcome);
//   int64_t NAME_fortran_served(void);  // How many calls of this thread it has served.
namespace sdfuse::core::fortran {

enum class Outcome : std::uint8_t { Declined, Served, DeviceFailed, DeclinedWithDeviceData };

/// An entry of `facts`: the value of a symbol or input of the program.
struct Fact {
  enum class Kind : std::uint8_t { Extent, LowerBound, Presence, Choice };
  Kind kind;
  const Shared* shared;
  int dimension;  ///< From 1.
  std::string name;
};
std::vector<Fact> facts_of(const Routine& routine);
/// The character variables that the program assigns, in the order of `texts`.
std::vector<const Shared*> texts_of(const Routine& routine);

/// Whether the routine can see all that the program needs.
bool can_replace(const Routine& routine);
/// The block for Routine::head. `entry` is NAME. Throws Error unless can_replace.
std::string head_of(const Routine& routine, const Program& source, const std::string& entry, Device device);
/// What to append to the source that was generated for `scheduled`.
std::string bridge_of(const Routine& routine, const Program& source, const Program& scheduled, const Options& options);
/// NAME
std::string entry_name(const Program& scheduled, Device device);

}  // namespace sdfuse::core::fortran
