#include <algorithm>

#include "analysis/bounds/division.h"
#include "graph/algebra.h"
#include "graph/linear.h"
#include "io/lower/limits.h"
#include "io/lower/window.h"

// A view is an address and strides. This turns its subscripts into those of what it shows, and keeps them affine where
// the two layouts have dimensions in common.
namespace sdfuse::core::lower {
namespace {

/// How a view's dimensions move through those of its parent.
struct Correspondence {
  struct Match {
    std::size_t inner;
    std::size_t outer;
    Expr step;
  };
  std::vector<Match> matches;
  std::vector<std::size_t> inner_rest;  ///< Reshaped into `outer_rest`.
  std::vector<std::size_t> outer_rest;  ///< From the largest stride down.
};

bool exceeds(const Expr& a, const Expr& b) { return constant_difference(a, b).value_or(0) > 0; }

class Matcher {
 public:
  Matcher(const Section& section, const Layout& inner)
      : section_(section), outer_(section.window.layout), inner_(inner) {}

  Correspondence match() const {
    Correspondence unmatched{.outer_rest = section_.axes()};
    for (std::size_t k = 0; k < inner_.shape.size(); ++k) {
      if (!is_one(inner_.shape[k]) && inner_.strides[k].as_int() != 0) unmatched.inner_rest.push_back(k);
    }
    // A dimension of length 1 may repeat its neighbour's stride, and then says nothing.
    const auto is_flat = [&](std::size_t d) { return is_one(outer_.shape[d]) || overruns(d, d); };
    if (inner_.strides == outer_.strides && std::ranges::none_of(unmatched.inner_rest, is_flat)) {
      Correspondence same;
      for (std::size_t d = 0; d < inner_.shape.size(); ++d) same.matches.push_back({d, d, Expr::integer(1)});
      return same;
    }
    Correspondence part = matched(unmatched, [&](std::size_t k, std::size_t d) { return slack(k, d) >= 0; });
    if (part.inner_rest.empty()) return part;
    // Declared extents are often loose. With as many dimensions on both sides, equal strides rule out a reshape.
    part = matched(part, [&](std::size_t k, std::size_t d) { return !overruns(k, d); });
    if (part.inner_rest.empty() && part.outer_rest.empty()) return part;
    // A reshape can leave alone only the dimensions that it has whole.
    part = with_outer_rest(matched(unmatched, [&](std::size_t k, std::size_t d) { return slack(k, d) == 0; }));
    if (misses_elements(part)) part = with_outer_rest(unmatched, true);
    if (misses_elements(part)) refuse("a view that reaches between the elements of what it shows");
    return part;
  }

 private:
  /// How much longer the section is than the view.
  std::optional<std::int64_t> slack(std::size_t k, std::size_t d) const {
    return constant_difference(section_.spans[d].count, inner_.shape[k]);
  }

  /// Whether the view runs on from the end of this dimension into the next row.
  bool overruns(std::size_t k, std::size_t d) const {
    if (!exceeds(section_.spans[d].begin + outer_.offsets[d] + inner_.shape[k], outer_.shape[d])) return false;
    for (std::size_t other = 0; other < outer_.shape.size(); ++other) {
      if (!is_one(outer_.shape[other]) && other != d && stride_rank(outer_, other) > stride_rank(outer_, d))
        return !runs_backwards(inner_.strides[k]);
    }
    return false;
  }

  Correspondence matched(Correspondence how, const std::function<bool(std::size_t, std::size_t)>& fits) const {
    std::erase_if(how.inner_rest, [&](std::size_t k) {
      const auto found = std::ranges::find_if(how.outer_rest, [&](std::size_t d) {
        return inner_.strides[k] == outer_.strides[d] * section_.spans[d].step && fits(k, d);
      });
      if (found == how.outer_rest.end()) return false;
      how.matches.push_back({k, *found, section_.spans[*found].step});
      how.outer_rest.erase(found);
      return true;
    });
    return how;
  }

  /// Adds the dimensions in which the section has one element, if the view may leave that.
  Correspondence with_outer_rest(Correspondence how, bool takes_all = false) const {
    const auto rank = [&](std::size_t d) { return stride_rank(outer_, d); };
    const bool leaves_section =
        takes_all || how.outer_rest.empty() || exceeds(product_of(inner_.shape), section_.size());
    std::ranges::stable_sort(how.outer_rest, std::greater{}, rank);
    const std::vector<std::size_t> axes = how.outer_rest;
    for (std::size_t d = 0; d < outer_.shape.size(); ++d) {
      if (!is_one(section_.spans[d].count) || is_one(outer_.shape[d])) continue;
      if (leaves_section || (rank(d) < rank(axes.front()) && rank(d) > rank(axes.back()))) how.outer_rest.push_back(d);
    }
    std::ranges::stable_sort(how.outer_rest, std::greater{}, rank);
    return how;
  }

  /// Whether a stride that is left is known to be no multiple of the parent's smallest.
  bool misses_elements(const Correspondence& how) const {
    if (how.outer_rest.empty()) return false;
    const Expr& smallest = outer_.strides[how.outer_rest.back()];
    return std::ranges::any_of(how.inner_rest, [&](std::size_t k) {
      const Expr& stride = inner_.strides[k];
      const bool can_tell =
          smallest.as_int() ? stride.as_int() && !is_one(-smallest) : is_one(stride) && has_unit_stride();
      return can_tell && !exact_quotient(stride, runs_backwards(smallest) ? -smallest : smallest);
    });
  }

  bool has_unit_stride() const { return std::ranges::any_of(outer_.strides, is_one); }

  const Section& section_;
  const Layout& outer_;
  const Layout& inner_;
};

/// Moves `indices` on by an address, over dimensions whose strides are ordered from the largest down.
void advance(const Layout& layout, const std::vector<std::size_t>& dimensions, Expr address, Indices& indices) {
  // A row is full sooner if the start lies inside it.
  for (std::size_t i = 1; i < dimensions.size(); ++i) {
    const std::size_t d = dimensions[i];
    address = address + (indices[d] + layout.offsets[d]) * layout.strides[d];
    indices[d] = -layout.offsets[d];
  }
  Expr rest = address;
  bool divides_all = true;
  for (std::size_t i = 0; i < dimensions.size(); ++i) {
    const Expr& stride = layout.strides[dimensions[i]];
    const std::optional<Expr> exact = exact_quotient(rest, stride);
    indices[dimensions[i]] = indices[dimensions[i]] + (exact ? *exact : fold(Op::FloorDiv, {rest, stride}));
    if (exact) return;
    divides_all = divides_all && (i == 0 || exact_quotient(layout.strides[dimensions[i - 1]], stride));
    rest = fold(Op::Mod, {divides_all ? address : rest, stride});
  }
}

}  // namespace

Window view_of(const Section& section, Layout layout) {
  if (const auto& record = section.window.record) {
    if (record->is_structure) return section.window;
    const auto member = [section, layout](const std::string& name) { return view_of(section.member(name), layout); };
    return {.layout = layout, .record = std::make_shared<const Record>(Record{record->members, false, member})};
  }
  const Correspondence how = Matcher(section, layout).match();
  const auto is_backwards = [&](std::size_t d) { return runs_backwards(section.window.layout.strides[d]); };
  if (!how.inner_rest.empty() && how.outer_rest.size() > 1 && std::ranges::any_of(how.outer_rest, is_backwards))
    refuse("a reshaped view of data with a negative stride");
  auto element = [section, how, strides = layout.strides](const Indices& indices) {
    Indices outer;
    for (const Span& span : section.spans) outer.push_back(span.begin);
    for (const auto& match : how.matches) outer[match.outer] = outer[match.outer] + indices[match.inner] * match.step;
    Expr address = Expr::integer(0);
    for (const std::size_t k : how.inner_rest) address = address + indices[k] * strides[k];
    if (!how.inner_rest.empty()) advance(section.window.layout, how.outer_rest, address, outer);
    return section.window.at(std::move(outer));
  };
  return {std::move(layout), section.window.storage, std::move(element)};
}

bool is_reshape(const Section& section, const Layout& layout) {
  return !section.window.record && is_row_major(layout) && product_of(layout.shape) == section.size() &&
         std::ranges::is_sorted(section.storage_order());
}

Window reshaped(const Section& section, Layout layout) {
  const Window dense{dense_layout(section.extents()), section.window.storage,
                     [section](const Indices& at) { return section.at(at); }};
  return view_of(whole(dense), std::move(layout));
}

}  // namespace sdfuse::core::lower
