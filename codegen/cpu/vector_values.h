#pragma once

#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

#include "analysis/values/uniformity.h"
#include "codegen/c/expressions.h"
#include "codegen/c/writer.h"
#include "codegen/cpu/math.h"

namespace sdfuse::core {

/// The lanes that run a piece of code.
struct Mask {
  std::string name;
  bool has_any = false;     ///< One at least surely does, so what all of them would load may be loaded.
  bool is_of_body = false;  ///< It holds for whole statements, and not for one arm of an expression.
};

/// Prints the expressions of a map as vectors, one lane for each iteration. The map's index stands for the first lane,
/// and a bool is a mask. Each text needs no parentheses, and may follow lines that prepare it.
class VectorValues {
 public:
  VectorValues(const Loop& map, const Uniformity& uniformity, Identifiers& names, ExprPrinter& exprs, CpuMath& math,
               Writer& out);

  /// The lanes that run the map's body at all.
  const Mask& all_lanes() const { return all_lanes_; }
  /// Whether each of those writes this element, whichever branches it takes.
  bool is_surely_written(const Expr& memlet) const { return surely_written_.contains(memlet); }

  static std::string type_of(Type type);
  /// `then` in the lanes of `mask`, and `otherwise` in the rest.
  static std::string picked(const std::string& mask, const std::string& then, const std::string& otherwise);

  std::string vector(const Expr& expr, const Mask& mask);
  /// An expression that is the same in all lanes.
  std::string scalar(const Expr& expr, const Mask& mask);
  /// A new constant with this value.
  std::string named(const std::string& stem, Type type, const std::string& value);

  /// Runs `print`, whose lines are a scope of their own.
  void in_scope(const std::function<void()>& print);
  /// Of the map's body, with its locals.
  const Effects& effects() const { return effects_; }
  /// Whether neighbouring lanes name neighbouring elements.
  bool is_contiguous(const Expr& memlet) const;
  /// If the lanes are neighbours but for rows that data choose, the arguments of `load_in_rows`. Otherwise nothing.
  std::string in_rows(const Expr& memlet, const Mask& mask);
  /// What `print` makes of scalar code for lane `sdf_lane`, as a lambda. `values` are the vectors of `parts`.
  std::string for_one_lane(const std::function<std::string()>& print, const std::vector<Expr>& parts = {},
                           const std::vector<std::string>& values = {});

 private:
  /// Of an element: what all lanes add, and what each adds of its own.
  struct Offset {
    Expr shared;
    Expr own;
    bool is_in_rows;
  };

  void note_sure_loads(const Expr& expr);
  Offset offset_of(const Expr& memlet) const;
  std::string load(const Expr& memlet, const Mask& mask);
  std::string gather(const Expr& memlet, const Mask& mask);
  std::string remembered(const Expr& expr, const std::string& stem, const std::string& value, const Mask& mask);
  const std::string* name_of_known(const Expr& expr) const;
  std::string cast(const Expr& expr, const Mask& mask);
  std::string choice(const Expr& expr, const Mask& mask);
  std::string arm(const Expr& expr, const Mask& mask, const std::string& condition);
  std::string call(const Expr& expr, const Mask& mask);
  std::string arithmetic(const Expr& expr, const Mask& mask);
  std::string on_integers(const Expr& expr, const Mask& mask);
  std::string infix(const Expr& expr, const Mask& mask);
  std::string lane_by_lane(const Expr& expr, const Mask& mask);

  const Loop& map_;
  const Uniformity& uniformity_;
  Effects effects_;
  std::vector<std::pair<Expr, std::string>> known_;  ///< Named in the scopes around, and unchanged since.
  Mask all_lanes_;
  std::unordered_set<Expr> surely_touched_;
  std::unordered_set<Expr> surely_written_;
  Identifiers& names_;
  ExprPrinter& exprs_;
  CpuMath& math_;
  Writer& out_;
};

}  // namespace sdfuse::core
