#include "io/dace/window.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "graph/algebra.h"
#include "graph/linear.h"
#include "io/dace/expressions.h"

namespace sdfuse::core::dace {
namespace {

bool is_one(const Expr& expr) { return expr.as_int() == 1; }

/// The value when every size is large, which is enough to order the strides of one array.
std::int64_t typical_value(const Expr& stride) {
  constexpr std::int64_t kTypicalSize = 101;
  const Expr value = transform(stride, [](const Expr& part) {
    return part.is(Op::Variable) || part.is(Op::Load) ? converted(part.type(), Expr::integer(kTypicalSize)) : part;
  });
  return value.as_int().value_or(0);
}

bool has_power(const Expr& stride) {
  return any_part(stride, [](const Expr& part) { return part.is(Op::PowInt); });
}

/// A number that is larger for a dimension with a larger stride.
std::int64_t stride_rank(const Layout& layout, std::size_t dimension) {
  if (std::ranges::none_of(layout.strides, has_power)) return typical_value(layout.strides[dimension]);
  // `R ** (K - i)` has no typical value.
  const bool is_row_major = is_one(layout.strides.back());
  if (is_row_major == is_one(layout.strides.front())) refuse("an array with powers in its strides that is not dense");
  return is_row_major ? -static_cast<std::int64_t>(dimension) : static_cast<std::int64_t>(dimension);
}

/// `a / b`, if `b` is a single term that divides each term of `a`, or is `a` itself.
std::optional<Expr> exact_quotient(const Expr& a, const Expr& b) {
  if (a == b) return Expr::integer(1);
  if (is_one(b)) return a;
  const LinearForm dividend = LinearForm::of(a);
  const LinearForm divisor = LinearForm::of(b);
  if (divisor.terms.empty()) return std::nullopt;
  // Guesses from the divisor's leading term, then checks.
  const auto& [leading, scale] = divisor.terms.front();
  Expr guess = Expr::integer(0);
  for (const auto& [atom, coefficient] : dividend.terms) {
    std::vector<Expr> factors = flatten(Op::Mul, atom);
    const bool divides = std::ranges::all_of(flatten(Op::Mul, leading), [&](const Expr& factor) {
      const auto found = std::ranges::find(factors, factor);
      return found != factors.end() && (factors.erase(found), true);
    });
    if (divides)
      guess = guess +
              std::accumulate(factors.begin(), factors.end(), Expr::integer(coefficient / scale), std::multiplies{});
  }
  return guess * b == a ? std::optional(guess) : std::nullopt;
}

/// Spreads an address over dimensions whose strides are ordered from the largest down.
void add_delinearized(const Expr& address, const std::vector<std::size_t>& dimensions, const std::vector<Expr>& strides,
                      Indices& indices) {
  Expr rest = address;
  for (std::size_t i = 0; i < dimensions.size(); ++i) {
    const Expr& stride = strides[dimensions[i]];
    const std::optional<Expr> exact = exact_quotient(rest, stride);
    indices[dimensions[i]] = indices[dimensions[i]] + (exact ? *exact : fold(Op::FloorDiv, {rest, stride}));
    if (exact) return;
    const bool divides_previous = i > 0 && exact_quotient(strides[dimensions[i - 1]], stride);
    rest = fold(Op::Mod, {divides_previous ? address : rest, stride});
  }
}

/// How a view's dimensions move through those of its parent.
struct Correspondence {
  struct Match {
    std::size_t inner;
    std::size_t outer;
    Expr step;
  };
  std::vector<Match> matches;
  std::vector<std::size_t> inner_rest;  ///< Reshaped into `outer_rest`.
  std::vector<std::size_t> outer_rest;
};

class Matcher {
 public:
  Matcher(const Section& section, const Layout& inner)
      : section_(section), outer_(section.window.layout), inner_(inner) {
    for (std::size_t k = 0; k < inner.shape.size(); ++k) {
      if (!is_one(inner.shape[k])) result_.inner_rest.push_back(k);
    }
    result_.outer_rest = section.axes();
  }

  Correspondence match() {
    if (inner_.strides == outer_.strides) {
      Correspondence same;
      for (std::size_t d = 0; d < inner_.shape.size(); ++d) same.matches.push_back({d, d, Expr::integer(1)});
      // A dimension of length 1 may repeat its neighbour's stride, and then says nothing.
      if (std::ranges::none_of(result_.inner_rest, [&](std::size_t d) { return is_one(outer_.shape[d]); })) return same;
    }
    match_where([&](std::size_t k, std::size_t d) {
      return constant_difference(inner_.shape[k], section_.spans[d].count).value_or(1) <= 0;
    });
    // Declared extents are often loose. With as many dimensions on both sides, equal strides rule out a reshape.
    const Correspondence before = result_;
    match_where([](std::size_t, std::size_t) { return true; });
    if (!result_.inner_rest.empty() || !result_.outer_rest.empty()) result_ = before;
    if (!result_.inner_rest.empty() && result_.outer_rest.empty()) take_unmatched_dimensions();
    std::ranges::stable_sort(result_.outer_rest, std::greater{}, [&](std::size_t d) { return stride_rank(outer_, d); });
    return result_;
  }

 private:
  void match_where(const std::function<bool(std::size_t, std::size_t)>& fits) {
    std::erase_if(result_.inner_rest, [&](std::size_t k) {
      const auto found = std::ranges::find_if(result_.outer_rest, [&](std::size_t d) {
        return inner_.strides[k] == outer_.strides[d] * section_.spans[d].step && fits(k, d);
      });
      if (found == result_.outer_rest.end()) return false;
      result_.matches.push_back({k, *found, section_.spans[*found].step});
      result_.outer_rest.erase(found);
      return true;
    });
  }

  /// For a view that is declared larger than the subset that it is given.
  void take_unmatched_dimensions() {
    for (std::size_t d = 0; d < outer_.shape.size(); ++d) {
      if (is_one(section_.spans[d].count) && !is_one(outer_.shape[d])) result_.outer_rest.push_back(d);
    }
  }

  const Section& section_;
  const Layout& outer_;
  const Layout& inner_;
  Correspondence result_;
};

}  // namespace

Expr Window::at(Indices indices) const {
  if (record) refuse("a structure or a record in place of a number");
  if (indices.size() != layout.shape.size()) {
    throw Error(fmt::format("{} subscripts are given for {} dimensions", indices.size(), layout.shape.size()));
  }
  for (std::size_t d = 0; d < indices.size(); ++d) {
    if (layout.offsets[d].as_int() != 0) indices[d] = indices[d] + layout.offsets[d];
  }
  return within_limits({element(indices)}).expr;
}

Window Window::member(const std::string& path) const {
  if (path.empty()) return *this;
  const auto [first, rest] = split_path(path);
  if (!record || !record->members->contains(first)) throw Error(fmt::format("there is no member '{}'", first));
  return record->member(first).member(rest);
}

Type Section::type() const {
  if (window.record) refuse("a structure or a record in place of a number");
  return window.storage->type;
}

Section Section::member(const std::string& path) const {
  const Window part = window.member(path);
  return window.record && window.record->is_structure ? whole(part) : Section{part, spans};
}

std::vector<Expr> Section::counts() const {
  std::vector<Expr> result;
  result.reserve(spans.size());
  for (const Span& span : spans) result.push_back(span.count);
  return result;
}

std::vector<std::size_t> Section::axes() const {
  std::vector<std::size_t> result;
  for (std::size_t d = 0; d < spans.size(); ++d) {
    if (!is_one(spans[d].count)) result.push_back(d);
  }
  return result;
}

std::vector<Expr> Section::extents() const {
  std::vector<Expr> result;
  for (const std::size_t d : axes()) result.push_back(spans[d].count);
  return result;
}

std::vector<std::size_t> Section::storage_order() const {
  const std::vector<std::size_t> dimensions = axes();
  std::vector<std::size_t> order(dimensions.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](std::size_t axis) { return stride_rank(window.layout, dimensions[axis]); });
  return order;
}

Expr Section::at(const Indices& indices) const {
  const std::vector<std::size_t> dimensions = axes();
  const bool is_full = indices.size() == spans.size();
  if (!is_full && indices.size() != dimensions.size()) {
    throw Error(fmt::format("{} subscripts are given for {} dimensions", indices.size(), dimensions.size()));
  }
  Indices absolute;
  for (const Span& span : spans) absolute.push_back(span.begin);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const std::size_t d = is_full ? i : dimensions[i];
    absolute[d] = absolute[d] + indices[i] * spans[d].step;
  }
  return window.at(std::move(absolute));
}

Section whole(const Window& window) {
  Section section{window, {}};
  for (std::size_t d = 0; d < window.layout.shape.size(); ++d) {
    section.spans.push_back({-window.layout.offsets[d], window.layout.shape[d], Expr::integer(1)});
  }
  return section;
}

std::vector<Expr> row_major_strides(const std::vector<Expr>& shape) {
  std::vector<Expr> strides(shape.size(), Expr::integer(1));
  for (std::size_t d = shape.size(); d-- > 1;) strides[d - 1] = strides[d] * shape[d];
  return strides;
}

Window window_on(const ContainerPtr& storage, Layout layout, std::vector<std::size_t> dimensions) {
  return {std::move(layout), storage, [storage, dimensions = std::move(dimensions)](const Indices& indices) {
            Indices subscripts;
            for (const std::size_t d : dimensions) subscripts.push_back(indices[d]);
            if (storage->is_complex) subscripts.push_back(Expr::integer(0));
            return Expr::load(storage, std::move(subscripts));
          }};
}

Window record_window(const Descriptor& data, Layout layout,
                     const std::function<Window(const std::string& name, const Descriptor& member)>& declare) {
  const auto member = [declare, members = data.members,
                       known = std::make_shared<std::map<std::string, Window>>()](const std::string& name) {
    if (const auto found = known->find(name); found != known->end()) return found->second;
    const Descriptor& part = members->at(name);
    if (!part.unsupported.empty()) refuse(fmt::format("{} (the member '{}')", part.unsupported, name));
    return known->emplace(name, declare(name, part)).first->second;
  };
  return {.layout = std::move(layout),
          .record = std::make_shared<const Record>(Record{data.members, data.is_structure, member})};
}

void add_complex_dimension(Container& container) {
  container.is_complex = true;
  container.shape.push_back(Expr::integer(2));
  for (Expr& stride : container.strides) stride = stride * 2;
  if (!container.strides.empty()) container.strides.push_back(Expr::integer(1));
}

bool can_show(const Descriptor& data, const Section& section) {
  if (const auto& record = section.window.record) return data.members && data.is_structure == record->is_structure;
  return !data.members && data.type == section.type() && data.is_complex == section.is_complex();
}

Window view_of(const Section& section, Layout layout) {
  if (const auto& record = section.window.record) {
    if (record->is_structure) return section.window;
    const auto member = [section, layout](const std::string& name) { return view_of(section.member(name), layout); };
    return {.layout = layout, .record = std::make_shared<const Record>(Record{record->members, false, member})};
  }
  const Correspondence how = Matcher(section, layout).match();
  const bool runs_backwards = std::ranges::any_of(how.inner_rest, [&](std::size_t k) {
    return !has_power(layout.strides[k]) && typical_value(layout.strides[k]) < 0;
  });
  if (runs_backwards && how.outer_rest.size() > 1) refuse("a reshaped view with a negative stride");
  auto element = [section, how, strides = layout.strides](const Indices& indices) {
    Indices outer;
    for (const Span& span : section.spans) outer.push_back(span.begin);
    for (const auto& match : how.matches) outer[match.outer] = outer[match.outer] + indices[match.inner] * match.step;
    Expr address = Expr::integer(0);
    for (const std::size_t k : how.inner_rest) address = address + indices[k] * strides[k];
    if (!how.inner_rest.empty()) add_delinearized(address, how.outer_rest, section.window.layout.strides, outer);
    return section.window.at(std::move(outer));
  };
  return {std::move(layout), section.window.storage, std::move(element)};
}

}  // namespace sdfuse::core::dace
