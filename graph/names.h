#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/program.h"

namespace sdfuse::core {

/// Hands out names that nothing else in a program has.
class NameSupply {
 public:
  NameSupply() = default;
  /// Avoids every name that `program` declares.
  explicit NameSupply(const Program& program);

  /// `wanted` if it is free, else its stem with a number: `t_2`.
  std::string fresh(const std::string& wanted);
  void reserve(const std::string& name) { taken_.insert(name); }

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> last_number_;
};

/// `name` without a trailing `_<number>`.
std::string stem_of(const std::string& name);

/// A copy in which every index and transient declared inside has a name from `names`.
Body with_fresh_names(const Body& body, NameSupply& names);

/// `body` with new transients in place of these containers. It declares them first, in this order.
Body with_own_copies(const Body& body, const std::vector<ContainerPtr>& containers, NameSupply& names);

/// Renames what sibling scopes declare alike, so that a name identifies one thing in the whole program.
Program with_unique_names(const Program& program);

/// Undoes needless numbering: each index gets the plainest name that is free in its scope, each transient the plainest
/// that is free in the program.
Program with_plain_names(const Program& program);

}  // namespace sdfuse::core
