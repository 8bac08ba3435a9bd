#include <algorithm>
#include <boost/pending/disjoint_sets.hpp>
#include <utility>

#include "analysis/values/flow.h"
#include "analysis/values/versions.h"
#include "passes/normalize/normalize.h"

// The versions of a scalar that meet in a join that something reads are one live range. A range that is live at the
// head of a loop must be declared outside that loop.
namespace sdfuse::core {
namespace {

bool is_candidate(const Container& container) { return container.is_scalar() && container.space == Space::Unassigned; }

class Privatizer : public FlowWalk {
 public:
  Privatizer(Versions form, NameSupply& names) : form_(std::move(form)), ranges_(form_.versions.size()) {
    std::vector<int> scope_of(form_.versions.size(), Versions::kNone);
    for (const int version : join_live_versions()) {
      int& scope = scope_of[ranges_.find_set(version)];
      scope = form_.common_scope(scope, form_.versions[version].scope);
    }
    containers_.resize(form_.versions.size());
    newcomers_.resize(form_.scopes.size());
    stays_.resize(form_.scalars.size());
    std::vector<bool> is_name_taken(form_.scalars.size());
    for (const auto& [version, is_read, feeds] : form_.occurrences) {
      const std::size_t range = ranges_.find_set(version);
      if (containers_[range]) continue;
      const int scalar = form_.versions[version].scalar;
      const bool is_first = !is_name_taken[scalar];
      is_name_taken[scalar] = true;
      containers_[range] = is_first ? form_.scalars[scalar] : renamed(*form_.scalars[scalar], names);
      if (is_first && scope_of[range] == form_.home[scalar]) {
        stays_[scalar] = true;
      } else {
        newcomers_[scope_of[range]].push_back(containers_[range]);
      }
    }
  }

  Body walk(const Body& body) override {
    const std::vector<ContainerPtr>& newcomers = newcomers_[next_scope_++];
    Body result;
    for (const ContainerPtr& local : body.locals) {
      if (!is_candidate(*local) || stays_[form_.numbers.at(local->name)]) result.locals.push_back(local);
    }
    result.locals.insert(result.locals.end(), newcomers.begin(), newcomers.end());
    result.nodes = FlowWalk::walk(body).nodes;
    return result;
  }

 private:
  static ContainerPtr renamed(Container scalar, NameSupply& names) {
    scalar.name = names.fresh(scalar.name);
    return make_container(std::move(scalar));
  }

  std::vector<int> join_live_versions() {
    std::vector<int> live = form_.flowing_into([](const Versions::Occurrence&) { return true; });
    for (const int version : live) {
      for (const int input : form_.versions[version].inputs) {
        if (!form_.versions[input].is_undefined) ranges_.union_set(version, input);
      }
    }
    return live;
  }

  NodePtr evaluate(const NodePtr& node) override {
    return map_exprs(node, [&](const Expr& expr, Use) { return rewrite(expr); });
  }

  Expr rewrite(const Expr& expr) {
    if (!expr.has_load()) return expr;
    if (!expr.operands().empty()) return map_operands(expr, [&](const Expr& operand) { return rewrite(operand); });
    if (!form_.numbers.contains(expr.name())) return expr;
    const ContainerPtr& container = containers_[ranges_.find_set(form_.occurrences[next_occurrence_++].version)];
    return container->name == expr.name() ? expr : Expr::load(container);
  }

  Versions form_;
  boost::disjoint_sets_with_storage<> ranges_;
  std::vector<ContainerPtr> containers_;              // Per live range.
  std::vector<std::vector<ContainerPtr>> newcomers_;  // Per scope.
  std::vector<bool> stays_;                           // Per scalar.
  std::size_t next_scope_ = 0;
  std::size_t next_occurrence_ = 0;
};

}  // namespace

Body privatize_scalars(const Body& body, NameSupply& names) {
  return Privatizer(Versions::of(body, is_candidate), names).walk(body);
}

}  // namespace sdfuse::core
