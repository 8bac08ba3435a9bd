#pragma once

#include <cstddef>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "passes/context.h"

namespace sdfuse::core {

/// Which nodes of a sequence use each piece of storage.
class Users {
 public:
  struct User {
    std::size_t position;
    const StorageEffects* storage;
  };
  using List = std::vector<User>;  ///< Never empty; in the order of the sequence.

  Users(const Body& body, PassContext& context);

  /// In order of first use.
  const std::vector<List>& lists() const { return lists_; }
  const List* find(const std::string& storage) const;
  bool is_declared_here(const std::string& storage) const { return locals_.contains(storage); }
  /// Whether a node from `from` to `to`, both included, may break out of the sequence.
  bool may_leave_between(std::size_t from, std::size_t to) const;

 private:
  std::vector<List> lists_;
  std::unordered_map<std::string, std::size_t> numbers_;
  std::unordered_set<std::string> locals_;
  std::vector<std::size_t> exits_;
};

}  // namespace sdfuse::core
