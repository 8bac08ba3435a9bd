#pragma once

#include <cstdint>
#include <unordered_map>

#include "passes/context.h"

namespace sdfuse::core {

/// Applies one rewrite to every sequence of a program, again and again as the program changes. It remembers the
/// subtrees in which the rewrite found nothing, so that a repeat costs only what is new.
class Sweep {
 public:
  enum class Order : std::uint8_t { InnerFirst, OuterFirst };
  explicit Sweep(ScopePass pass, Order order = Order::InnerFirst) : pass_(pass), order_(order) {}

  Body operator()(const Body& body, PassContext& context);

 private:
  struct Settled {
    NodePtr node;  // Held, so that its address is not reused.
    Facts facts;
    int maps = 0;
    double width = 0;
    bool is_current = false;
  };
  Body rewrite(const Body& body, const Place& place, PassContext& context);
  NodePtr rewrite(const NodePtr& node, const Place& place, PassContext& context);

  ScopePass pass_;
  Order order_;
  std::unordered_map<const Node*, Settled> settled_;
};

}  // namespace sdfuse::core
