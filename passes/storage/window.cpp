#include "passes/storage/window.h"

#include <algorithm>

#include "analysis/instance.h"
#include "graph/linear.h"

namespace sdfuse::core {
namespace {

/// Whether the subscript moves by one with the loop's index, and with nothing else inside the loop.
bool slides(const Site& site, std::size_t dim, const Loop& loop, const Effects& effects) {
  const Expr& subscript = site.memlet.operand(dim);
  const auto line = slope_in(subscript, loop.index);
  return line && std::abs(line->slope.as_int().value_or(0)) == 1 && is_fixed_input(subscript) &&
         !effects.changes(subscript) &&
         std::ranges::none_of(loops_of(site), [&](const Loop* inner) { return mentions(line->rest, inner->index); });
}

}  // namespace

std::int64_t Window::offset_of(const Expr& subscript) const {
  if (const auto offset = constant_difference(subscript, base)) return *offset;
  const auto found = std::ranges::find(pinned, subscript, &std::pair<Expr, std::int64_t>::first);
  if (found == pinned.end()) throw InternalError("a subscript lies outside its window");
  return found->second;
}

bool Window::pin(const Expr& subscript, std::int64_t offset) {
  low = std::min(low, offset);
  high = std::max(high, offset);
  if (!constant_difference(subscript, base)) pinned.emplace_back(subscript, offset);
  return offset_of(subscript) == offset;
}

std::optional<Window> find_window(const NodePtr& node, std::span<const Site* const> sites, std::size_t dim,
                                  const Place& place, PassContext& context) {
  const Loop& loop = *node->as<Loop>();
  const Effects& effects = context.effects(node);
  if (std::abs(loop.step) != 1) return std::nullopt;
  if (std::ranges::any_of(sites, [](const Site* site) { return is_region(site->use) || site->scope == nullptr; }))
    return std::nullopt;
  const auto model = std::ranges::find_if(sites, [&](const Site* site) { return slides(*site, dim, loop, effects); });
  if (model == sites.end()) return std::nullopt;

  Window window{.dim = dim, .base = (*model)->memlet.operand(dim)};
  const Expr next = substitute(window.base, {{loop.index, Expr::variable(loop.index) + loop.step}});
  window.direction = constant_difference(next, window.base) == 1 ? 1 : -1;
  const Changes changes = [&](const Container& other) { return effects.changes(other); };
  for (const Site* site : sites) {
    const Expr& subscript = site->memlet.operand(dim);
    std::optional<std::int64_t> offset = constant_difference(subscript, window.base);
    if (!offset && is_fixed_input(subscript)) {
      Facts facts = instance_of(*site, changes).facts;
      facts.insert(facts.end(), place.facts.begin(), place.facts.end());
      offset = context.solver().range(facts, subscript - window.base).single();
    }
    if (!offset || !window.pin(subscript, *offset)) return std::nullopt;
  }
  return window;
}

std::vector<Expr> make_carries(const Container& array, std::int64_t depth, NameSupply& names) {
  std::vector<Expr> carries;
  for (std::int64_t age = 0; age < depth; ++age) {
    const std::string suffix = age == 0 ? "_now" : age == 1 ? "_prev" : "_prev" + std::to_string(age);
    carries.push_back(Expr::load(make_container({.name = names.fresh(array.name + suffix),
                                                 .type = array.type,
                                                 .carried = age > 0,
                                                 .location = array.location})));
  }
  return carries;
}

std::vector<NodePtr> rotation(const Origin& origin, const std::vector<Expr>& carries) {
  std::vector<NodePtr> moves;
  for (std::size_t age = carries.size() - 1; age > 0; --age)
    moves.push_back(make_node(origin, Tasklet{carries[age], carries[age - 1]}));
  return moves;
}

std::vector<Expr> without(const std::vector<Expr>& subscripts, const std::vector<std::size_t>& dims) {
  std::vector<Expr> rest;
  for (std::size_t dim = 0; dim < subscripts.size(); ++dim) {
    if (std::ranges::find(dims, dim) == dims.end()) rest.push_back(subscripts[dim]);
  }
  return rest;
}

ContainerPtr without_dimensions(const Container& array, const std::vector<std::size_t>& dims, std::string name) {
  return make_container(
      {.name = std::move(name), .type = array.type, .shape = without(array.shape, dims), .location = array.location});
}

}  // namespace sdfuse::core
