#include <algorithm>

#include "graph/algebra.h"
#include "io/dace/import/library/site.h"
#include "io/lower/complex.h"

namespace sdfuse::core::dace::library {
namespace {

constexpr const char* kSumReduction = "lambda a, b: a + b";
constexpr const char* kLeast = "lambda a, b: min(a, b)";
constexpr const char* kGreatest = "lambda a, b: max(a, b)";

/// An input, and which of its axes the result has too.
struct Reduction {
  const Site& site;
  const Section& input;
  std::vector<bool> is_kept;

  Indices kept(const Indices& at) const {
    Indices result;
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
      if (is_kept[axis]) result.push_back(at[axis]);
    }
    return result;
  }

  Section scratch(const std::string& name, Type type) const {
    return site.context.scratch(site.body, name, type, kept(input.extents()));
  }

  /// Folds the value of each element, which is given one index for each axis, into `target`.
  void fold_into(const Section& target, const std::string& resolution,
                 const std::function<Operand(const Indices&)>& value) const {
    site.context.nest(site.location, input.extents(), input.storage_order(), site.body,
                      [&](const Indices& at, Body& inner) {
                        site.context.store(site.location, target.at(kept(at)), value(at), resolution, inner);
                      });
  }

  /// Stores each element of the node's result, which `value` is given with one index for each axis.
  void finish(const std::function<Operand(const Indices&)>& value) const {
    site.context.nest(site.location, kept(input.extents()), {}, site.body, [&](const Indices& at, Body& inner) {
      site.context.store(site.location, site.result.at(at), value(at), "", inner);
    });
  }
};

/// The node counts dimensions; but where DaCe has folded a view such as `a[t]` into the memlet, it may still count
/// those of the view.
Reduction over_listed_axes(const Site& site) {
  const std::vector<int> reduced = site.list("axes");
  for (const bool counts_dimensions : {true, false}) {
    std::vector<bool> kept;
    for (const std::size_t dimension : site.only_input().axes()) {
      const auto number = static_cast<int>(counts_dimensions ? dimension : kept.size());
      kept.push_back(site.node.lists.contains("axes") && std::ranges::count(reduced, number) == 0);
    }
    if (std::ranges::count(kept, true) == std::ssize(site.result.axes())) return {site, site.only_input(), kept};
  }
  throw Error("the output does not have the axes that the reduction keeps");
}

/// The dimension that Fortran's `dim` names, counted from 0; nothing for the whole array.
std::optional<std::size_t> reduced_dimension(const Site& site, const Section& input) {
  const std::string text = site.property("dim", "None");
  if (text == "None" || text == "-1") return std::nullopt;
  const std::int64_t dimension = site.frame.index(text).as_int().value_or(0);
  if (dimension < 1 || dimension > std::ssize(input.spans)) throw Error("the input has no such dimension");
  return static_cast<std::size_t>(dimension - 1);
}

Reduction along_dim(const Site& site, const Section& input) {
  const std::optional<std::size_t> reduced = reduced_dimension(site, input);
  std::vector<bool> kept;
  for (const std::size_t dimension : input.axes()) kept.push_back(reduced && dimension != reduced);
  return {site, input, kept};
}

std::string operator_of(const Site& site) {
  std::string resolution = site.property("wcr");
  if (resolution.empty()) throw Error("the reduction has no operator");
  return resolution;
}

Expr is_true_at(const Section& mask, const Indices& at) { return coerced(Type::Bool, value_at(mask.at(at))); }

void reduce_mask(const Site& site, bool start, const std::string& resolution) {
  const Reduction reduction = along_dim(site, site.only_input());
  site.fill(site.result, {Expr::boolean(start)});
  reduction.fold_into(site.result, resolution,
                      [&](const Indices& at) { return Operand{is_true_at(reduction.input, at)}; });
}

/// What one step along each dimension adds to an element's place in the order of the search.
std::vector<Expr> search_strides(const Site& site, const Section& input) {
  std::vector<Expr> counts = input.counts();
  if (const std::optional<std::size_t> reduced = reduced_dimension(site, input)) {
    std::vector<Expr> strides(counts.size(), Expr::integer(0));
    strides[*reduced] = Expr::integer(1);
    return strides;
  }
  if (!site.context.dialect.is_column_major) return row_major_strides(counts);
  std::ranges::reverse(counts);
  const std::vector<Expr> strides = row_major_strides(counts);
  return {strides.rbegin(), strides.rend()};
}

// Two reductions, of the values and then of the places that hold the extreme one, so that both can run in parallel.
void locate_extreme(const Site& site, bool is_least) {
  const Section& input = site.input("_x");
  const Section* mask = site.find_input("_mask");
  const Reduction reduction = along_dim(site, input);
  const auto is_selected = [&](const Indices& at) { return mask ? is_true_at(*mask, at) : Expr::boolean(true); };

  const Expr worst = Expr::constant(is_least ? Value::highest(input.type()) : Value::lowest(input.type()));
  const Section extreme = reduction.scratch("extreme", input.type());
  site.fill(extreme, {worst});
  reduction.fold_into(extreme, is_least ? kLeast : kGreatest, [&](const Indices& at) {
    return apply_operator(Op::Select, {{is_selected(at)}, value_at(input.at(at)), {worst}});
  });

  const bool takes_last = site.flag("back");
  const Expr nowhere = takes_last ? Expr::integer(-1) : Expr::constant(Value::highest(Type::I64));
  const std::vector<Expr> strides = search_strides(site, input);
  const std::vector<std::size_t> axes = input.axes();
  const Section place = reduction.scratch("place", Type::I64);
  site.fill(place, {nowhere});
  reduction.fold_into(place, takes_last ? kGreatest : kLeast, [&](const Indices& at) {
    Expr own = Expr::integer(0);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) own = own + at[axis] * strides[axes[axis]];
    const Expr is_extreme = both(is_selected(at), equal(input.at(at), extreme.at(reduction.kept(at))));
    return Operand{select(is_extreme, own, nowhere)};
  });

  // Where nothing is selected, Fortran gives one less than the first index.
  const std::int64_t first = site.property("one_based") == "False" ? 0 : 1;
  const auto index = [&](const Expr& found, const Expr& offset) {
    return Operand{select(equal(found, nowhere), Expr::integer(-1), offset) + first};
  };
  if (reduced_dimension(site, input)) {
    return reduction.finish([&](const Indices& at) { return index(place.at(at), place.at(at)); });
  }
  for (std::size_t d = 0; d < strides.size(); ++d) {
    const Expr offset = fold(Op::Mod, {fold(Op::FloorDiv, {place.at({}), strides[d]}), input.spans[d].count});
    const Indices at(strides.size() > 1 ? 1 : 0, Expr::integer(static_cast<std::int64_t>(d)));
    site.context.store(site.location, site.result.at(at), index(place.at({}), offset), "", site.body);
  }
}

}  // namespace

void all_true(const Site& site) { reduce_mask(site, true, "lambda a, b: a & b"); }
void any_true(const Site& site) { reduce_mask(site, false, "lambda a, b: a | b"); }
void count_true(const Site& site) { reduce_mask(site, false, kSumReduction); }
void locate_greatest(const Site& site) { locate_extreme(site, false); }
void locate_least(const Site& site) { locate_extreme(site, true); }

void norm(const Site& site) {
  const Reduction reduction = along_dim(site, site.only_input());
  const Section squares = reduction.scratch("squares", reduction.input.type());
  site.fill(squares, {Expr::integer(0)});
  reduction.fold_into(squares, kSumReduction, [&](const Indices& at) {
    const Operand element = value_at(reduction.input.at(at));
    return apply_operator(Op::Mul, {element, element});
  });
  reduction.finish([&](const Indices& at) { return promoted(Op::Sqrt, {{squares.at(at)}}); });
}

void reduce(const Site& site) {
  const Reduction reduction = over_listed_axes(site);
  const std::string resolution = operator_of(site);
  if (site.node.properties.contains("identity")) site.fill(site.result, site.number("identity", ""));
  reduction.fold_into(site.result, resolution, [&](const Indices& at) { return value_at(reduction.input.at(at)); });
}

void reduce_neighbours(const Site& site) {
  constexpr std::int64_t kSkipValue = -1;
  const Section& input = site.input(site.property("input_conn", "_in"));
  const Section& table = site.input(site.property("mask_conn", "_mask"));
  const Expr identity = coerced(input.type(), site.number("identity", "0"));
  site.fill(site.result, {coerced(input.type(), site.number("init", "0"))});
  const Reduction reduction{site, input, std::vector<bool>(input.axes().size())};
  reduction.fold_into(site.result, operator_of(site), [&](const Indices& at) {
    const Expr is_skipped = equal(converted(Type::I64, table.at(at)), Expr::integer(kSkipValue));
    return apply_operator(Op::Select, {{is_skipped}, {identity}, value_at(input.at(at))});
  });
}

}  // namespace sdfuse::core::dace::library
