#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "analysis/values/flow.h"
#include "passes/normalize/normalize.h"

namespace sdfuse::core {
namespace {

/// Mark and sweep: a node is live if it writes a live container, or decides whether such a node runs.
class Slicer : FlowWalk {
 public:
  Slicer(const Body& body, const std::function<bool(const Container&)>& is_observed) : is_observed_(is_observed) {
    FlowWalk::walk(body);
    while (!pending_.empty()) {
      const std::size_t number = pending_.back();
      pending_.pop_back();
      mark(number);
    }
  }

  Body sweep(const Body& body) {
    Body result;
    for (const ContainerPtr& local : body.locals) {
      if (mentioned_.contains(local->name)) result.locals.push_back(local);
    }
    for (const NodePtr& node : body.nodes) {
      const Entry& entry = entries_[next_++];
      if (entry.is_live) {
        result.nodes.push_back(map_bodies(node, [&](const Body& inner) { return sweep(inner); }));
      } else {
        next_ = entry.end;
      }
    }
    return result;
  }

 private:
  static constexpr std::size_t kNone = -1;
  struct Entry {
    const Node* node;
    std::size_t parent;
    std::size_t end = 0;                 // One past the last node below it.
    std::vector<std::size_t> followers;  // Breaks and barriers, which live as long as their loop.
    bool is_live = false;
  };

  NodePtr visit(const NodePtr& node) override {
    const std::size_t number = entries_.size();
    entries_.push_back({node.get(), parent_});
    if (node->as<Barrier>() != nullptr) leave();
    if (node->as<Call>() != nullptr) pending_.push_back(number);
    for_each_expr(*node, [&](const Expr& expr, Use use) {
      if (writes(use)) (is_observed_(*expr.container()) ? pending_ : writers_[expr.name()]).push_back(number);
    });
    parent_ = number;
    FlowWalk::visit(node);
    parent_ = entries_[number].parent;
    entries_[number].end = entries_.size();
    return node;
  }

  NodePtr repeat(const NodePtr& loop) override {
    const std::size_t outer = std::exchange(loop_, parent_);
    FlowWalk::repeat(loop);
    loop_ = outer;
    return loop;
  }

  void leave() override { (loop_ == kNone ? pending_ : entries_[loop_].followers).push_back(entries_.size() - 1); }

  void mark(std::size_t number) {
    Entry& entry = entries_[number];
    if (entry.is_live) return;
    entry.is_live = true;
    if (entry.parent != kNone) pending_.push_back(entry.parent);
    pending_.insert(pending_.end(), entry.followers.begin(), entry.followers.end());
    for_each_memlet(*entry.node, [&](const Expr& memlet, Use) {
      if (!mentioned_.insert(memlet.name()).second) return;
      const auto found = writers_.find(memlet.name());
      if (found != writers_.end()) pending_.insert(pending_.end(), found->second.begin(), found->second.end());
    });
  }

  const std::function<bool(const Container&)>& is_observed_;
  std::vector<Entry> entries_;  // In the order of the text.
  std::vector<std::size_t> pending_;
  std::unordered_map<std::string, std::vector<std::size_t>> writers_;
  std::unordered_set<std::string> mentioned_;
  std::size_t parent_ = kNone;
  std::size_t loop_ = kNone;
  std::size_t next_ = 0;
};

}  // namespace

Body keep_observed(const Body& body, const std::function<bool(const Container&)>& is_observed) {
  return Slicer(body, is_observed).sweep(body);
}

}  // namespace sdfuse::core
