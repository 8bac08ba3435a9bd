#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/dace/format/dialect.h"
#include "io/lower/limits.h"
#include "io/text/promotion.h"

// DaCe's three expression languages (SymPy's printed form, interstate code and tasklet code) as simplified Exprs.
namespace sdfuse::core::dace {

/// The value of `name` or `name[subscripts]`, or nothing if the name is unknown.
using Lookup = std::function<std::optional<Operand>(const std::string& name, const std::vector<Expr>& subscripts)>;

/// What an expression is read with.
struct Names {
  Lookup lookup;
  Dialect dialect;
};

/// Real or complex, in its own type.
Operand parse_value(std::string_view text, const Names& names);
/// As assigned to this element.
Operand parse_for(const Expr& target, std::string_view text, const Names& names);
/// Real, in its own type.
Expr parse_python(std::string_view text, const Names& names);
/// As assigned to a `type`. Where no float takes part, `/` divides integers as DaCe's generated code does.
Expr parse_python(std::string_view text, const Names& names, Type type);
/// An extent, subscript or bound. As in SymPy, `/` is exact; the result is rounded down.
Expr parse_index(std::string_view text, const Names& names);

/// The functions that DaCe's frontends emit beyond those of the text form: casts, ufuncs and SymPy's.
std::optional<Operand> call_function(const Dialect& dialect, const std::string& function,
                                     const std::vector<Operand>& arguments);
/// An operator, as the dialect means it.
Operand apply_in(const Dialect& dialect, Op op, std::vector<Operand> operands);
/// Of two integers, rounded towards 0.
Operand truncated_quotient(const Operand& a, const Operand& b);

}  // namespace sdfuse::core::dace
