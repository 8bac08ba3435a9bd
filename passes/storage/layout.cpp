#include "passes/storage/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "analysis/estimate/strides.h"
#include "graph/kinds.h"
#include "graph/print.h"
#include "passes/plan.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

/// The bytes of arguments that lie side by side along a loop.
double contiguous_bytes(const Effects& effects, const Loop& loop, const CostModel& costs) {
  double bytes = 0;
  for (const StorageEffects& storage : effects.storages()) {
    if (!storage.container->is_argument() || storage.container->rank() < 2) continue;
    double most = 0;
    for (const Site* site : storage.sites()) {
      if (site->memlet.operands().size() > 1 && mentions(fastest_subscript(site->memlet), loop.index))
        most = std::max(most, costs.footprint(*site));
    }
    bytes += most;
  }
  return bytes;
}

/// For each dimension, how much the loops that run along it gain from being innermost.
std::vector<double> votes_for(const Sequence& sequence, const Container& array, const Dataflow::Users& users) {
  std::vector<double> votes(array.rank());
  for (const Dataflow::User& user : users) {
    std::set<std::pair<std::string, std::size_t>> counted;
    for (const Site* site : user.storage->sites()) {
      if (is_region(site->use)) return {};
      for (const Loop* loop : loops_of(*site)) {
        for (std::size_t d = 0; d < array.rank(); ++d) {
          if (!mentions(site->memlet.operand(d), loop->index) || !counted.emplace(loop->index, d).second) continue;
          votes[d] += contiguous_bytes(sequence.dataflow().effects(user.position), *loop, sequence.context.costs());
        }
      }
    }
  }
  return votes;
}

std::vector<Expr> permuted(const std::vector<Expr>& items, const std::vector<std::size_t>& order) {
  std::vector<Expr> result;
  result.reserve(order.size());
  for (const std::size_t d : order) result.push_back(items[d]);
  return result;
}

}  // namespace

Answer plan_layout(const Sequence& sequence, const ContainerPtr& array) {
  if (sequence.place.maps > 0 || array->rank() < 2 || array->is_complex) return {};
  const Dataflow::Users& users = *sequence.dataflow().users_of(array->name);
  const auto is_placed = [&](const Dataflow::User& user) { return any_node(*sequence[user.position], is_scheduled); };
  const std::vector<double> votes = votes_for(sequence, *array, users);
  if (votes.empty() || std::ranges::any_of(users, is_placed)) return {};
  const Site& first = *users.front().storage->sites().front();
  const auto current = static_cast<std::size_t>(&fastest_subscript(first.memlet) - first.memlet.operands().data());
  const auto best = static_cast<std::size_t>(std::ranges::max_element(votes) - votes.begin());
  // The schedules may drop strides, so the order of the dimensions itself must be right.
  const std::size_t fastest = votes[best] > tuning::kClearMajority * votes[current] ? best : current;
  if (fastest == array->rank() - 1 && fastest == current) return {};

  std::vector<std::size_t> order(array->rank());
  std::iota(order.begin(), order.end(), 0);
  if (fastest == 0) {
    std::ranges::reverse(order);
  } else {
    std::rotate(order.begin() + static_cast<std::ptrdiff_t>(fastest),
                order.begin() + static_cast<std::ptrdiff_t>(fastest) + 1, order.end());
  }
  Container turned = *array;
  turned.shape = permuted(array->shape, order);
  turned.strides.clear();
  return Plan{{Rule::Layout,
               fmt::format("{} has its dimensions in the order {}", quote_name(array->name), fmt::join(order, ", ")),
               {first.node->origin}},
              [order, container = make_container(std::move(turned))](Edits& edits) {
                edits.declare(container);
                edits.redirect(*container, [=](const Expr& memlet) {
                  return Expr::load(container, permuted(memlet.operands(), order));
                });
              }};
}

Body choose_layouts(const Body& body, const Place& place, PassContext& context) {
  const auto has_choice = [](const ContainerPtr& local) { return local->rank() > 1; };
  if (place.maps > 0 || !context.allows(Rule::Layout) || std::ranges::none_of(body.locals, has_choice)) return body;
  return at_each_array({body, place, context}, plan_layout);
}

}  // namespace sdfuse::core
