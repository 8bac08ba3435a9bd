#include <algorithm>
#include <set>

#include "analysis/values/flow.h"
#include "analysis/values/versions.h"
#include "graph/traverse.h"
#include "io/lower/symbols.h"

namespace sdfuse::core::lower {
namespace {

/// Meets the memlets of the symbols' scalars in the order of Versions::occurrences.
class DeadSymbolRemover : public FlowWalk {
 public:
  explicit DeadSymbolRemover(Versions form) : form_(std::move(form)), is_needed_(form_.versions.size()) {
    const auto is_use = [](const Versions::Occurrence& each) { return each.is_read && each.feeds == Versions::kNone; };
    for (const int version : form_.flowing_into(is_use)) is_needed_[version] = true;
  }

  Body walk(const Body& body) override {
    Body result = FlowWalk::walk(body);
    std::erase(result.nodes, nullptr);
    return result;
  }

 private:
  NodePtr evaluate(const NodePtr& node) override {
    bool is_dead = false;
    for_each_memlet(*node, [&](const Expr& memlet, Use use) {
      if (form_.numbers.contains(memlet.name()))
        is_dead = !is_needed_[form_.occurrences[next_++].version] && use == Use::Write;
    });
    return is_dead ? nullptr : node;
  }

  Versions form_;
  std::vector<bool> is_needed_;
  std::size_t next_ = 0;
};

}  // namespace

Body without_dead_symbols(const Context& context, const Body& body) {
  std::set<std::string> seen;
  std::vector<ContainerPtr> symbols;
  for_all_memlets(body, [&](const Expr& memlet, Use) {
    if (context.symbol_scalars.contains(memlet.name()) && seen.insert(memlet.name()).second)
      symbols.push_back(memlet.container());
  });
  return DeadSymbolRemover(Versions::of(body, symbols)).walk(body);
}

}  // namespace sdfuse::core::lower
