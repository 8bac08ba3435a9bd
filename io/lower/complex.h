#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/names.h"
#include "io/text/promotion.h"

// Complex numbers as pairs of reals. An element of a complex container is named by the Load of its real part.
namespace sdfuse::core::lower {

bool is_complex_element(const Expr& element);
Expr imaginary_part(const Expr& element);
/// What the element holds, real or complex.
Operand value_at(const Expr& element);
/// The number with both parts of this type.
Operand as_complex(Type type, const Operand& operand);

/// Like `promoted`, for real and complex operands.
Operand apply_operator(Op op, std::vector<Operand> operands);
/// A function that makes or takes complex numbers; nothing if neither the function nor an argument is complex.
std::optional<Operand> call_complex(const std::string& function, const std::vector<Operand>& arguments);

/// Replaces each complex transient by two real ones, which the passes can then fuse and shrink as they do any other.
Body with_split_parts(const Body& body, NameSupply& names);

}  // namespace sdfuse::core::lower
