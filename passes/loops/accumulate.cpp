#include "passes/loops/accumulate.h"

#include <algorithm>
#include "graph/algebra.h"
#include "graph/make.h"

namespace sdfuse::core {
namespace {

constexpr std::int64_t kFoldedAtOnce = 8;

}  // namespace

Body fold_by_halves(const Origin& origin, const std::function<Expr(const Expr&)>& row, std::int64_t count, Op op,
                    NameSupply& names) {
  Body body;
  for (std::int64_t half = count / 2; half >= kFoldedAtOnce; half /= 2) {
    const Expr lane = Expr::variable(names.fresh("lane"));
    body.nodes.push_back(make_map(origin, lane.name(), Expr::integer(0), Expr::integer(half),
                                  body_of({assignment(origin, row(lane), fold(op, {row(lane), row(lane + half)}))}),
                                  Mapping::Level::Block));
  }
  std::vector<Expr> rest;
  rest.reserve(kFoldedAtOnce);
  for (std::int64_t i = 0; i < std::min(count, kFoldedAtOnce); ++i) rest.push_back(row(Expr::integer(i)));
  for (std::size_t half = rest.size() / 2; half > 0; half /= 2) {
    for (std::size_t i = 0; i < half; ++i) rest[i] = fold(op, {rest[i], rest[i + half]});
  }
  body.nodes.push_back(assignment(origin, row(Expr::integer(0)), rest.front()));
  return body;
}

}  // namespace sdfuse::core
