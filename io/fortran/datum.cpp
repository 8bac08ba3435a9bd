#include "io/fortran/datum.h"

#include <algorithm>
#include <utility>

#include "graph/algebra.h"
#include "graph/linear.h"
#include "io/lower/limits.h"

namespace sdfuse::core::fortran {
namespace {

/// Whether it would hold if all sizes were equal. That tells a row from a run over several rows.
bool is_plausible(const Expr& condition) {
  constexpr int kAnySize = 16;
  return transform(condition, [](const Expr& part) { return part.is(Op::Variable) ? Expr::integer(kAnySize) : part; })
      .is_true();
}

Axes from(const Axes& axes, std::size_t first) { return {axes.begin() + first, axes.end()}; }
Indices from(const Indices& indices, std::size_t first) { return {indices.begin() + first, indices.end()}; }

}  // namespace

Axis Axis::between(const Expr& lower, const Expr& upper) {
  return {.extent = upper - lower + 1, .lower = lower, .origin = lower};
}

Datum Datum::of(const Expr& value) {
  return {.at = [value](const Indices&) { return value; }};
}

Datum remapped(const Datum& datum, Axes axes, const IndexMap& to_own) {
  Datum result{.type = datum.type, .axes = std::move(axes), .is_variable = datum.is_variable, .thaw = datum.thaw};
  result.present = datum.present;
  if (datum.at) result.at = [at = datum.at, to_own](const Indices& indices) { return at(to_own(indices)); };
  if (datum.member) {
    result.member = [member = datum.member, to_own](const Indices& indices, const std::string& name) {
      return member(to_own(indices), name);
    };
  }
  return result;
}

Datum with_last_fixed(const Datum& datum, const Indices& last) {
  if (last.empty()) return datum;
  return remapped(datum, {datum.axes.begin(), datum.axes.end() - last.size()}, [last](Indices indices) {
    indices.insert(indices.end(), last.begin(), last.end());
    return indices;
  });
}

Datum member_of(const Datum& record, const std::string& name) {
  if (!record.member) lower::refuse("the member '" + name + "' of this value");
  Datum result = record.member(Indices(record.rank(), Expr::integer(0)), name);
  if (record.rank() == 0) return result;
  if (result.rank() != 0) lower::refuse("an array member of a section of records");
  result.axes = record.axes;
  for (Axis& axis : result.axes) axis.lower = Expr::integer(1);
  const auto one = [member = record.member, name](const Indices& indices) { return member(indices, name); };
  if (result.at) result.at = [one](const Indices& indices) { return one(indices).at({}); };
  if (result.member)
    result.member = [one](const Indices& indices, const std::string& inner) { return one(indices).member({}, inner); };
  return result;
}

Expr flat_index(const Axes& axes, const Indices& indices) {
  Expr index = Expr::integer(0);
  for (std::size_t d = axes.size(); d-- > 0;)
    index = (d + 1 < axes.size() ? index * axes[d].extent : index) + indices[d];
  return index;
}

Expr size_of(const Axes& axes) {
  Expr size = Expr::integer(1);
  for (const Axis& axis : axes) size = size * axis.extent;
  return size;
}

Datum in_sequence(const Datum& actual, Axes axes, const std::function<bool(const Expr&)>& assume) {
  const Datum& source = actual.array ? *actual.array : actual;
  if (source.rank() == 0) lower::refuse("a scalar in place of an array");
  const Indices start = actual.array ? actual.position : Indices(source.rank(), Expr::integer(0));
  // The dummy's axis for each of the source's first ones. From `rest` on, the dummy's run through the others.
  std::vector<std::size_t> matched;
  std::size_t rest = 0;
  for (; rest < axes.size() && matched.size() < source.rank(); ++rest) {
    const Axis& own = source.axes[matched.size()];
    const Expr& first = start[matched.size()];
    const Expr& extent = axes[rest].extent;
    if (extent && extent.as_int() == 1 && own.extent != extent) continue;
    const bool is_last = std::ranges::all_of(from(axes, rest + 1),
                                             [](const Axis& axis) { return axis.extent && axis.extent.as_int() == 1; });
    const bool ends_both = is_last && matched.size() + 1 == source.rank();
    if (!ends_both && !extent) break;
    if (is_last && !ends_both) {
      const Expr fits = at_most(first + extent, own.extent);
      if (constant_difference(own.extent, first + extent).value_or(-1) < 0 &&
          !(actual.array && is_plausible(fits) && assume(fits)))
        break;
    }
    if (!is_last && (first.as_int() != 0 || matched.size() + 1 == source.rank() ||
                     (extent != own.extent && !(own.is_assumed && assume(equal(own.extent, extent)))))) {
      break;
    }
    axes[rest].capacity = own.capacity ? own.capacity : own.extent;
    matched.push_back(rest);
  }
  if (!axes.back().extent) axes.back().extent = size_of(source.axes);
  const Axes own_rest = from(source.axes, matched.size());
  const Axes dummy_rest = from(axes, rest);
  return remapped(source, axes, [=](const Indices& indices) {
    Indices result = start;
    for (std::size_t d = 0; d < matched.size(); ++d) result[d] = result[d] + indices[matched[d]];
    const Expr offset = flat_index(dummy_rest, from(indices, rest));
    if (offset.as_int() == 0) return result;
    Expr address = flat_index(own_rest, from(start, matched.size())) + offset;
    for (std::size_t d = 0; d < own_rest.size(); ++d) {
      result[matched.size() + d] = d + 1 == own_rest.size() ? address : fold(Op::Mod, {address, own_rest[d].extent});
      address = fold(Op::FloorDiv, {address, own_rest[d].extent});
    }
    return result;
  });
}

}  // namespace sdfuse::core::fortran
