#pragma once

#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "passes/context.h"

namespace sdfuse::core {

/// A nest of maps, or a statement, seen as a function from an element of an array to the value that it gives it.
class Producer {
 public:
  static std::variant<Producer, Reason> of(const NodePtr& node, const Container& array, PassContext& context);

  /// The part of one iteration that the array needs.
  const Body& slice() const { return slice_; }
  /// What that part reads and writes over all iterations.
  const Effects& effects() const { return *effects_; }

  /// The condition under which some iteration writes `element`, and that iteration's indices.
  std::pair<Expr, Substitution> solve(const Expr& element) const;

 private:
  /// `subscript == slope * index + rest`, or without a loop just `rest`.
  struct Dimension {
    const Loop* loop;
    std::int64_t slope;
    Expr rest;
  };
  Body slice_;
  std::shared_ptr<const Effects> effects_;
  std::vector<Dimension> dimensions_;
};

/// Whether data decide the element.
bool is_gather(const Expr& memlet);

/// Why the reads of one node cannot be replaced by computation, if they cannot.
std::optional<Reason> unfit_reader(const Node& node, const StorageEffects& use);

/// `node` with each read of `array` replaced by a scalar, which the producers compute just before, in their order.
Body with_computed_reads(const NodePtr& node, const Container& array, std::span<const Producer> producers,
                         const Facts& facts, PassContext& context);

}  // namespace sdfuse::core
