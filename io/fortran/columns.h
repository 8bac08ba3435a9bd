#pragma once

#include "graph/program.h"

namespace sdfuse::core::fortran {

/// Schemes work on some of their arrays' columns, but initialize all of them. This cuts each such loop where the
/// columns start and end, so that its middle fuses without guards, and drops the parts whose values nothing reads:
///
///   t(:) = 0; out(:) = 0              ->   t(first:last) = 0; out(first:last) = 0
///   do i = first, last ...                 out(:first - 1) = 0; out(last + 1:) = 0; do i = first, last ...
///
/// The result assumes that the columns lie within the arrays.
Program cut_at_columns(const Program& program);

}  // namespace sdfuse::core::fortran
