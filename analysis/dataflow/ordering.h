#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "analysis/dataflow/dataflow.h"

namespace sdfuse::core {

/// A copy of a dataflow graph in which nodes can be merged, with one valid order that survives that.
class Ordering {
 public:
  explicit Ordering(const Dataflow& dataflow);
  Ordering(const Ordering&) = delete;
  Ordering& operator=(const Ordering&) = delete;
  ~Ordering();

  /// The node that stands for all that were merged with this one.
  std::size_t representative(std::size_t node);
  // The rest take representatives.
  bool precedes(std::size_t a, std::size_t b) const;
  /// A third node that must run after `first` and before `second`, which keeps them from becoming one.
  std::optional<std::size_t> find_between(std::size_t first, std::size_t second);
  /// Makes the two one node and returns its representative. find_between must have just found nothing for them.
  std::size_t merge(std::size_t first, std::size_t second);
  /// The representatives, in a valid order.
  std::vector<std::size_t> order() const;

 private:
  class Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace sdfuse::core
