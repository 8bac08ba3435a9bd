#include "runtime/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "graph/print.h"

namespace sdfuse::core {
namespace {

double largest_finite(const Array& array) {
  double largest = 0;
  for (std::int64_t position = 0; position < array.size(); ++position) {
    const double magnitude = std::abs(array.get(position).as_real());
    if (std::isfinite(magnitude)) largest = std::max(largest, magnitude);
  }
  return largest;
}

bool matches(Value expected, Value actual, double relative, double scale) {
  if (expected == actual) return true;
  if (!is_float(expected.type())) return false;
  const double want = expected.as_real();
  const double got = actual.as_real();
  if (std::isnan(want)) return std::isnan(got);
  return relative > 0 && std::isfinite(want) && std::abs(got - want) <= relative * (std::abs(want) + scale);
}

std::optional<std::int64_t> first_mismatch(const Array& expected, const Array& actual, Tolerance tolerance) {
  if (expected.type() != actual.type() || expected.shape() != actual.shape()) {
    throw InternalError("arrays of different types or shapes were compared");
  }
  if (expected.strides() == actual.strides() && std::ranges::equal(expected.bytes(), actual.bytes()))
    return std::nullopt;
  const double relative = expected.type() == Type::F32 ? tolerance.f32 : tolerance.f64;
  const double scale = is_float(expected.type()) && relative > 0 ? largest_finite(expected) : 0;
  for (std::int64_t position = 0; position < expected.size(); ++position) {
    if (!matches(expected.get(position), actual.get(position), relative, scale)) return position;
  }
  return std::nullopt;
}

}  // namespace

std::string to_string(const Difference& difference) {
  return fmt::format("{}{} is {}, expected {}", quote_name(difference.argument),
                     difference.subscripts.empty() ? "" : to_string(difference.subscripts),
                     to_string(Expr::constant(difference.actual)), to_string(Expr::constant(difference.expected)));
}

std::optional<Difference> first_difference(const Program& program, const Arguments& expected, const Arguments& actual,
                                           Tolerance tolerance) {
  for (const ContainerPtr& argument : program.arguments) {
    const Array& want = expected.arrays.at(argument->name);
    const Array& got = actual.arrays.at(argument->name);
    if (const std::optional<std::int64_t> position = first_mismatch(want, got, tolerance)) {
      return Difference{argument->name, want.subscripts_of(*position), want.get(*position), got.get(*position)};
    }
  }
  return std::nullopt;
}

}  // namespace sdfuse::core
