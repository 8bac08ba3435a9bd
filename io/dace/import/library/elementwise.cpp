#include <algorithm>
#include <numeric>

#include "graph/algebra.h"
#include "io/dace/import/library/site.h"
#include "io/lower/complex.h"

namespace sdfuse::core::dace::library {
namespace {

/// The dimension that a property counts from 1.
std::size_t fortran_dimension(const Site& site) {
  const std::int64_t dimension = site.frame.index(site.property("dim", "1")).as_int().value_or(0);
  if (dimension < 1 || dimension > std::ssize(site.result.spans)) throw Error("the result has no such dimension");
  return static_cast<std::size_t>(dimension - 1);
}

/// The element of a vector that goes with these indices of another.
Operand matching_value(const Section& vector, const Section& other, const Indices& indices) {
  Indices own;
  for (const std::size_t d : other.axes()) own.push_back(indices[d]);
  return value_at(vector.at(own));
}

}  // namespace

void axpy(const Site& site) {
  if (site.node.properties.contains("n") &&
      site.result.extents() != std::vector{site.frame.index(site.property("n"))}) {
    refuse("an Axpy with its own length");
  }
  site.compute(site.result, [&](const Indices& at) {
    const Operand scaled =
        apply_operator(Op::Mul, {site.number("a", "a"), matching_value(site.input("_x"), site.result, at)});
    return apply_operator(Op::Add, {scaled, matching_value(site.input("_y"), site.result, at)});
  });
}

void broadcast(const Site& site) {
  const bool is_numpys = site.property("dim") == "None";
  site.compute(site.result, [&](Indices at) {
    if (!is_numpys) at.erase(at.begin() + static_cast<std::ptrdiff_t>(fortran_dimension(site)));
    return broadcast_value(site.only_input(), at);
  });
}

void copy(const Site& site) {
  convert_copy(site.context, site.location, site.only_input(), site.result, "", site.body);
}

void fill(const Site& site) {
  site.fill(site.result, site.ports.inputs.empty() ? site.number("value", "0") : value_at(site.only_input().at({})));
}

void merge(const Site& site) {
  site.compute(site.result, [&](const Indices& at) {
    const auto value = [&](const char* connector) { return broadcast_value(site.input(connector), at); };
    return apply_operator(Op::Select, {value("_mrg_mask"), value("_mrg_t"), value("_mrg_f")});
  });
}

void shift(const Site& site) {
  const std::size_t dimension = fortran_dimension(site);
  const Expr distance = site.frame.index(site.property("shift"));
  const bool is_numpys = site.property("direction").ends_with("NUMPY");
  site.compute(site.result, [&](Indices at) {
    at[dimension] =
        fold(Op::Mod, {at[dimension] + (is_numpys ? -distance : distance), site.result.spans[dimension].count});
    return value_at(site.only_input().at(at));
  });
}

void tensor_transpose(const Site& site) {
  const std::vector<int> axes = site.list("axes");
  std::vector<int> all(site.result.spans.size());
  std::iota(all.begin(), all.end(), 0);
  if (!std::ranges::is_permutation(axes, all)) throw Error("the axes are no permutation of the result's");
  if (simplify(coerced(Type::F64, site.number("beta", "0"))) != Expr::real(0)) refuse("a TensorTranspose with beta");
  site.compute(site.result, [&](const Indices& at) {
    Indices from(at.size());
    for (std::size_t d = 0; d < at.size(); ++d) from[static_cast<std::size_t>(axes[d])] = at[d];
    const Operand value = value_at(site.only_input().at(from));
    return site.node.properties.contains("alpha") ? apply_operator(Op::Mul, {site.number("alpha", "1"), value}) : value;
  });
}

void transpose(const Site& site) {
  const Section& input = site.only_input();
  if (input.axes().size() > 2) refuse("a Transpose of more than two dimensions");
  site.context.nest(
      site.location, input.extents(), input.storage_order(), site.body, [&](const Indices& at, Body& inner) {
        site.context.store(site.location, site.result.at({at.rbegin(), at.rend()}), value_at(input.at(at)), "", inner);
      });
}

}  // namespace sdfuse::core::dace::library
