#include <algorithm>

#include "graph/algebra.h"
#include "graph/linear.h"
#include "graph/traverse.h"
#include "io/dace/import/operations.h"
#include "io/lower/complex.h"

namespace sdfuse::core::dace {
namespace {

/// The section's element at the same row-major position as `indices` in an array of `extents`.
Expr reshaped_element(const Section& section, const std::vector<Expr>& extents, const Indices& indices) {
  const std::vector<Expr> own = section.extents();
  if (own.size() == extents.size() && (own.size() < 2 || std::equal(own.begin() + 1, own.end(), extents.begin() + 1))) {
    return section.at(indices);
  }
  return reshaped(section, dense_layout(extents)).at(indices);
}

/// Whether no iteration writes what another reads: each index has a subscript of its own that both sides share, or
/// the two sides are a constant apart in a subscript that no index moves.
bool iterations_are_independent(const Expr& source, const Expr& target, const Indices& indices) {
  if (source.name() != target.name()) return true;
  std::set<std::string> separated;
  for (std::size_t d = 0; d < source.operands().size(); ++d) {
    const Expr& subscript = source.operand(d);
    Indices moving = indices;
    std::erase_if(moving, [&](const Expr& index) { return !mentions(subscript, index.name()); });
    const auto distance = constant_difference(subscript, target.operand(d));
    if (moving.empty() && distance.value_or(0) != 0) return true;
    const auto slope = moving.size() == 1 && distance == 0 ? slope_in(subscript, moving[0].name()) : std::nullopt;
    if (slope && slope->slope.as_int().value_or(0) != 0) separated.insert(moving[0].name());
  }
  return separated.size() == indices.size();
}

}  // namespace

void convert_copy(Context& context, const SourceLocation& location, const Section& source, const Section& target,
                  const std::string& resolution, Body& body) {
  if (const auto& record = source.window.record) {
    if (!resolution.empty()) refuse("a copy of records that resolves conflicts");
    for (const std::string& name : *record->members) {
      convert_copy(context, location, source.member(name), target.member(name), "", body);
    }
    return;
  }
  if (constant_difference(source.size(), target.size()).value_or(0) != 0) {
    throw Error("the two ends of a copy differ in size");
  }
  // Looping over the side with more axes keeps the other side's subscripts affine.
  const Section& guide = source.axes().size() >= target.axes().size() ? source : target;
  const std::vector<Expr> extents = guide.extents();
  bool independent = true;
  Body direct;
  context.nest(location, extents, guide.storage_order(), direct, [&](const Indices& indices, Body& inner) {
    const Expr from = reshaped_element(source, extents, indices);
    const Expr to = reshaped_element(target, extents, indices);
    independent = iterations_are_independent(from, to, indices);
    context.store(location, to, value_at(from), resolution, inner);
  });
  if (independent) return append(body, direct);
  const Section buffer = context.scratch_like(source, body, source.window.storage->name + "_copy", extents);
  convert_copy(context, location, source, buffer, "", body);
  convert_copy(context, location, buffer, target, resolution, body);
}

}  // namespace sdfuse::core::dace
