#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "analysis/dependence.h"

namespace sdfuse::core {

/// Which accesses of a team's code need a barrier between them. All threads of the team run that code, and its block
/// maps deal their iterations out to them.
class TeamRaces {
 public:
  using Accesses = std::set<std::size_t>;

  /// Its transients must have their spaces.
  TeamRaces(const Body& team, Solver& solver);

  /// Those in a node's own expressions, to storage that threads share.
  Accesses own(const Node& node) const;
  /// And those inside it.
  Accesses all(const Node& node) const;
  /// Whether two threads may touch one element, the one in `earlier` and the other in `later`, and one writes it.
  bool race(const Accesses& earlier, const Accesses& later);

 private:
  struct Access {
    const Site* site;
    std::size_t first_of_storage;
    std::vector<Expr> thread;  ///< Along each axis. Empty if it could be any.
  };

  bool race(const Access& a, const Access& b) const;

  Solver& solver_;
  Effects effects_;
  std::vector<Access> accesses_;  ///< Those to one piece of storage stand together.
  std::unordered_map<const Node*, Accesses> by_node_;
  std::map<std::pair<std::size_t, std::size_t>, bool> answers_;
};

}  // namespace sdfuse::core
