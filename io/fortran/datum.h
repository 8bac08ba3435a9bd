#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "graph/routine.h"
#include "io/lower/window.h"

// What a Fortran variable or expression stands for: a rule for each element. Whoever uses an array writes the loops.
namespace sdfuse::core::fortran {

using lower::Indices;

struct Axis {
  Expr extent;  ///< Negative for some empty arrays.
  Expr lower = Expr::integer(1);
  /// Where a loop over it starts, so that `a(its:ite)` lines up with `do i = its, ite`.
  Expr origin = Expr::integer(1);
  Expr capacity;            ///< If set, the extent is at most this.
  bool is_assumed = false;  ///< The extent is a symbol that only this array has.

  static Axis between(const Expr& lower, const Expr& upper);
};
using Axes = std::vector<Axis>;

struct Datum {
  TypeSpec type;  ///< Of a variable or a record.
  Axes axes;
  /// By indices from 0. For a variable, the Load as it is stored. It may append statements where it is called.
  std::function<Expr(const Indices&)> at;
  std::function<Datum(const Indices&, const std::string& name)> member;  ///< Of a record.
  std::function<void(const std::string&)> set_text;                      ///< Of the caller's character variable.
  /// Of a text that may be compared: the number of the literal that it equals, or else 0.
  std::function<Expr()> code;
  /// Must hear of each store to the text. It is given nothing if the new value has no number.
  std::function<void(const Expr&)> set_code;
  bool is_variable = false;
  bool is_list = false;  ///< The dump gives constants of any rank as a list.
  /// Set while a variable is taken to be constant. A store calls it instead, and all is then lowered anew.
  std::function<void()> thaw;
  Expr present = Expr::boolean(true);  ///< Or allocated, or associated.
  /// Of an element: its array and its indices, since a dummy array goes on from there.
  std::shared_ptr<const Datum> array;
  Indices position;

  static Datum of(const Expr& value);
  std::size_t rank() const { return axes.size(); }
  bool is_text() const { return type.base == TypeSpec::Base::Character; }
  explicit operator bool() const { return at || member || is_text(); }
};

using IndexMap = std::function<Indices(const Indices&)>;
/// The same data under other axes.
Datum remapped(const Datum& datum, Axes axes, const IndexMap& to_own);
/// With these indices for its last axes.
Datum with_last_fixed(const Datum& datum, const Indices& last);
Datum member_of(const Datum& record, const std::string& name);
/// The place of an element in Fortran's order.
Expr flat_index(const Axes& axes, const Indices& indices);
Expr size_of(const Axes& axes);

/// Sequence association: the elements from the actual argument on, under the dummy's axes. The extent of the last may
/// be missing. Subscripts stay affine if the shapes agree, which `assume` may be asked to take for granted.
Datum in_sequence(const Datum& actual, Axes axes, const std::function<bool(const Expr&)>& assume);

}  // namespace sdfuse::core::fortran
