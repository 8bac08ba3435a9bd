#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "analysis/effects.h"
#include "analysis/solver/solver.h"
#include "graph/kinds.h"

namespace sdfuse::core {

struct Dag;

/// The dataflow graph of one sequence: which nodes use each piece of storage, and which must precede which. Nodes are
/// named by position. The edges are found when they are first asked for.
class Dataflow {
 public:
  struct User {
    std::size_t position;
    const StorageEffects* storage;
  };
  using Users = std::vector<User>;  ///< Never empty; in the order of the sequence.

  /// Any order of the nodes that keeps the edges computes the same. One that a path implies may be left out.
  struct Edge {
    enum class Kind : std::uint8_t {
      Flow,     ///< The second may read what the first writes.
      Anti,     ///< The second may overwrite what the first reads.
      Output,   ///< Both may write one element.
      Control,  ///< Calls keep their order, and nothing passes a break or a barrier.
    };
    std::size_t from;
    std::size_t to;
    Kind kind;
    const StorageEffects* storage;  ///< As the second uses it. Null for Control.
  };

  /// Takes all elements of a container for one, and so needs neither the solver nor unique names.
  explicit Dataflow(const Body& body);
  /// Use Analyses::dataflow, which remembers the result.
  Dataflow(Body body, std::vector<std::shared_ptr<const Effects>> effects, Solver& solver, Facts facts);
  bool is_of(const Body& body, const Facts& facts) const { return body == body_ && facts == facts_; }

  std::size_t size() const { return effects_.size(); }
  const Effects& effects(std::size_t position) const { return *effects_[position]; }
  /// For each piece of storage, in order of first use.
  const std::vector<Users>& users() const { return users_; }
  const Users* users_of(const std::string& storage) const;
  bool is_declared_here(const std::string& storage) const { return locals_.contains(storage); }
  /// Whether a node from `from` to `to`, both included, may break out of the sequence.
  bool may_leave_between(std::size_t from, std::size_t to) const;

  /// Sorted by their ends.
  const std::vector<Edge>& edges() const;
  const Dag& dag() const;
  std::vector<std::size_t> predecessors(std::size_t position) const;
  /// These nodes, and all that must follow one of them.
  std::set<std::size_t> with_followers(const std::set<std::size_t>& positions) const;
  /// For each node, the most nodes that `counts` on a path that leads to it.
  std::vector<std::size_t> depths(const std::function<bool(std::size_t)>& counts) const;

 private:
  void find_users();
  bool must_precede(const User& earlier, const User& later) const;
  void add_storage_edges(const Users& users) const;
  void add_control_edges() const;

  Body body_;
  std::vector<std::shared_ptr<const Effects>> effects_;
  Solver* solver_ = nullptr;
  Facts facts_;
  std::vector<Users> users_;
  std::unordered_map<std::string, std::size_t> numbers_;
  std::unordered_set<std::string> locals_;
  std::vector<std::size_t> exits_;
  mutable std::vector<Edge> edges_;
  mutable std::shared_ptr<const Dag> dag_;
};

}  // namespace sdfuse::core
