#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/fortran/builder.h"

// Fortran's operators and intrinsic functions.
namespace sdfuse::core::fortran {

/// The name that gfortran resolves a call to, such as `__max_r8` or `_gfortran_sum_i4`, taken apart.
struct Intrinsic {
  explicit Intrinsic(const std::string& resolved);

  std::string name;
  std::vector<std::string> suffixes;  ///< Such as `r8` and `4`.
};

using Values = std::vector<Expr>;

/// `op` on operands that are first given one type, since the dump does not say of which type a zero is.
Expr arithmetic(Op op, Values operands);
Values with_one_type(Values values);
/// An operator of the dump, other than `AND` and `OR`.
Expr operate(const std::string& name, const Values& operands);

/// Applies `function` to each element. Scalars are read once, and absent arguments left out.
Datum elementwise(Builder& builder, std::vector<Datum> operands, const std::function<Expr(const Values&)>& function);
/// A list under these axes. Anything else stays as it is.
Datum conformed(const Datum& datum, const Axes& axes);

std::optional<Datum> call_elemental(Builder& builder, const Intrinsic& intrinsic, const std::vector<Datum>& arguments);
/// Inquiries, reductions and rearrangements.
std::optional<Datum> call_on_arrays(Builder& builder, const Intrinsic& intrinsic, std::vector<Datum> arguments);

}  // namespace sdfuse::core::fortran
