#include "analysis/bounds/subset.h"

#include "analysis/bounds/signs.h"
#include "analysis/bounds/symbolic.h"
#include "graph/linear.h"
#include "graph/print.h"

namespace sdfuse::core {

Span whole_extent(const Expr& extent) { return {Expr::integer(0), extent - 1}; }

Subset subset_of(const Expr& memlet, Use use) {
  Subset subset;
  for (std::size_t d = 0; d < memlet.operands().size(); ++d) {
    const Expr& subscript = memlet.operand(d);
    subset.push_back(is_region(use) ? whole_extent(memlet.container()->shape[d]) : Span{subscript, subscript});
  }
  return subset;
}

void widen(Subset& box, const Subset& more, const Container& container) {
  for (std::size_t d = 0; d < box.size(); ++d) {
    const auto before = constant_difference(box[d].first, more[d].first);
    const auto beyond = constant_difference(more[d].last, box[d].last);
    const Span all = whole_extent(container.shape[d]);
    box[d] = {!before ? all.first : (*before > 0 ? more[d] : box[d]).first,
              !beyond ? all.last : (*beyond > 0 ? more[d] : box[d]).last};
  }
}

Expr end_over(const Loop& loop, const Span& span, bool is_last, const Expr& extent, const Signs* signs) {
  Expr end = extreme_in(loop, is_last ? span.last : span.first, is_last, signs);
  const Span all = whole_extent(extent);
  const bool is_beyond = end && constant_difference(is_last ? end : all.first, is_last ? all.last : end) > 0;
  return is_beyond ? Expr() : end;
}

std::string to_string(const Span& span) {
  return to_string(span.first) + (span.first == span.last ? "" : ":" + to_string(span.last + 1));
}

std::string to_string(const Subset& subset) {
  std::string text;
  for (const Span& span : subset) text += (text.empty() ? "[" : ", ") + to_string(span);
  return text.empty() ? text : text + "]";
}

}  // namespace sdfuse::core
