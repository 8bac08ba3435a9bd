#pragma once

#include <gmock/gmock.h>

#include <ostream>
#include <string>
#include <string_view>

#include "graph/program.h"
#include "io/text/text.h"
#include "runtime/arguments.h"
#include "runtime/compare.h"
#include "runtime/inputs.h"
#include "runtime/interpreter.h"

namespace sdfuse::core {

/// A program in the text form, from the file "test.sfg". The `program` line may be left out.
Program parse(std::string_view text);

/// Random values for every argument. Symbols that `sizes` leaves out get small values.
Arguments random_inputs(const Program& program, const Sizes& sizes = {}, std::uint64_t seed = 1);
/// The arguments after interpreting the program on a clone of `inputs`.
Arguments interpreted(const Program& program, const Arguments& inputs, const InterpreterOptions& options = {});

/// Whether the program holds a matrix product, or a float sum or product whose order a map leaves open.
bool has_unordered_rounding(const Program& program);

/// The program is valid and, run both in order and shuffled, leaves what `before` leaves: the same bits, or within
/// kRoundingTolerance if either has_unordered_rounding.
testing::Matcher<const Program&> ComputesSameAs(const Program& before, const Sizes& sizes = {});
testing::Matcher<const Program&> ComputesSameOn(const Program& before, const Arguments& inputs,
                                                const InterpreterOptions& options = {});

/// The program's body, its `tmp` declarations included, is this text, whatever the layout.
testing::Matcher<const Program&> HasBody(std::string_view text);

/// For a lambda: it throws Error with `part` in the message.
inline auto FailsWith(const std::string& part) { return testing::ThrowsMessage<Error>(testing::HasSubstr(part)); }

/// Loops of either kind at any depth; `map i in .., j in ..` counts as two.
int count_loops(const Program& program);
/// Loops with no loop around them.
int count_nests(const Program& program);
/// The transient of this name in any scope, or null.
ContainerPtr find_transient(const Program& program, const std::string& name);

// How GoogleTest shows these.
void PrintTo(const Program& program, std::ostream* out);
void PrintTo(const Expr& expr, std::ostream* out);
void PrintTo(const Value& value, std::ostream* out);
void PrintTo(const Difference& difference, std::ostream* out);

}  // namespace sdfuse::core
