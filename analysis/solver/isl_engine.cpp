#include "analysis/solver/isl_engine.h"

#include <isl/constraint.h>
#include <isl/cpp.h>

#include <new>

namespace sdfuse::core {
namespace {

using Kind = Clause::Kind;

isl_basic_set* with_constraint(isl_basic_set* set, const Clause& clause) {
  isl_ctx* context = isl_basic_set_get_ctx(set);
  isl_local_space* space = isl_local_space_from_space(isl_basic_set_get_space(set));
  isl_constraint* row =
      clause.kind == Kind::Zero ? isl_constraint_alloc_equality(space) : isl_constraint_alloc_inequality(space);
  if (row != nullptr) {
    row = isl_constraint_set_constant_val(row, isl_val_int_from_si(context, clause.constant));
    for (const auto& [unknown, coefficient] : clause.terms) {
      row = isl_constraint_set_coefficient_val(row, isl_dim_set, unknown, isl_val_int_from_si(context, coefficient));
    }
  }
  return isl_basic_set_add_constraint(set, row);
}

// A failed C call gives null, which every later one passes on and this turns into the C++ interface's exception.
isl::set checked(isl_set* set) { return isl::manage(set); }

isl::set to_set(const Clause& clause, const isl::space& space) {
  if (clause.kind == Kind::Any) {
    isl::set any = isl::set::empty(space);
    for (const Clause& part : clause.parts) any = any.unite(to_set(part, space));
    return any;
  }
  const std::span<const Clause> parts = clause.kind == Kind::All ? std::span(clause.parts) : std::span(&clause, 1);
  isl_basic_set* convex = isl_basic_set_universe(space.copy());
  for (const Clause& part : parts) {
    if (part.kind == Kind::Zero || part.kind == Kind::NonNegative) convex = with_constraint(convex, part);
  }
  isl::set all = checked(isl_set_from_basic_set(convex));
  for (const Clause& part : parts) {
    if (part.kind == Kind::All || part.kind == Kind::Any) all = all.intersect(to_set(part, space));
  }
  return all;
}

isl::set start_query(isl_ctx* context, const Clause& clause, int unknowns) {
  isl_ctx_reset_error(context);
  isl_ctx_reset_operations(context);
  return to_set(clause, isl::manage(isl_space_set_alloc(context, 0, unknowns)));
}

std::optional<std::int64_t> to_integer(const isl::val& value) {
  constexpr long kLargest = 1L << 60;
  if (!value.is_int() || value.abs().gt(kLargest)) return std::nullopt;
  return value.num_si();
}

isl::set non_negative_part(const isl::set& set, int unknowns) {
  isl_set* part = set.copy();
  for (int unknown = 0; unknown < unknowns; ++unknown) part = isl_set_lower_bound_si(part, isl_dim_set, unknown, 0);
  return checked(part);
}

}  // namespace

IslEngine::IslEngine(unsigned long budget) : context_(isl_ctx_alloc(), isl_ctx_free) {
  if (!context_) throw std::bad_alloc();
  isl_options_set_on_error(context_.get(), ISL_ON_ERROR_CONTINUE);
  isl_ctx_set_max_operations(context_.get(), budget);
}

Range IslEngine::range(const Clause& set, int unknowns, std::optional<int> objective) {
  try {
    const isl::set points = start_query(context_.get(), set, unknowns);
    if (points.is_empty()) return Range::none();
    if (!objective) return {};
    return {.low = to_integer(points.dim_min_val(*objective)), .high = to_integer(points.dim_max_val(*objective))};
  } catch (const isl::exception&) {
    return {.gave_up = true};
  }
}

bool IslEngine::is_subset(const Clause& set, int unknowns, std::span<const Projection> pieces) {
  try {
    const isl::set points = start_query(context_.get(), set, unknowns);
    isl::set all = isl::set::empty(points.space());
    for (const Projection& piece : pieces) {
      isl_set* shadow = to_set(piece.clause, points.space()).release();
      for (const int unknown : piece.hidden) {
        shadow = isl_set_insert_dims(isl_set_project_out(shadow, isl_dim_set, unknown, 1), isl_dim_set, unknown, 1);
      }
      all = all.unite(checked(shadow));
    }
    return points.is_subset(all);
  } catch (const isl::exception&) {
    return false;
  }
}

std::optional<std::vector<std::int64_t>> IslEngine::sample(const Clause& set, int unknowns) {
  try {
    const isl::set points = start_query(context_.get(), set, unknowns);
    if (points.is_empty()) return std::nullopt;
    const isl::set natural = non_negative_part(points, unknowns);
    const isl::multi_val point = (natural.is_empty() ? points : natural.lexmin()).sample_point().multi_val();
    std::vector<std::int64_t> coordinates(unknowns);
    for (int unknown = 0; unknown < unknowns; ++unknown)
      coordinates[unknown] = to_integer(point.at(unknown)).value_or(0);
    return coordinates;
  } catch (const isl::exception&) {
    return std::nullopt;
  }
}

}  // namespace sdfuse::core
