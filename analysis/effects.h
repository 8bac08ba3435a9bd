#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/node.h"
#include "graph/traverse.h"

// What a subtree reads and writes. Everything in analysis/ needs the unique names of with_unique_names().
namespace sdfuse::core {

/// A loop, a while or one arm of a branch around an access. Accesses in the same one share the object.
struct Scope {
  const Scope* parent = nullptr;  ///< Null at the root of the summarized subtree.
  const Node* node = nullptr;
  bool otherwise = false;  ///< For a branch: the else arm.
  int depth = 1;
};

/// One memlet in its place. With its scopes it is a relation from iterations to elements.
struct Site {
  Expr memlet;
  Use use = Use::Value;
  const Node* node = nullptr;
  const Scope* scope = nullptr;
  int order = 0;  ///< Position in the text. A node's reads precede its write.
};

/// The scopes around a site, outermost first.
std::vector<const Scope*> scopes_of(const Site& site);
/// The loops among them.
std::vector<const Loop*> loops_of(const Site& site);

/// The accesses to one piece of storage: a container, or all arguments that may alias.
struct StorageEffects {
  std::string storage;
  ContainerPtr container;    ///< The first one accessed.
  std::vector<Site> reads;   ///< Those that write nothing.
  std::vector<Site> writes;  ///< Updates included.

  /// All of them, in the order of the text.
  std::vector<const Site*> sites() const;
  bool is_read() const;
};

const std::string& storage_of(const Container& container);

using Containers = std::map<std::string, ContainerPtr>;

/// The accesses of a subtree to the containers declared outside it. It does not depend on the surroundings.
class Effects {
 public:
  explicit Effects(const NodePtr& node);
  /// The body's own transients count as declared outside.
  explicit Effects(Body body);
  /// Here they do not.
  static Effects of_scope(const Body& body);
  /// Lists the accesses to every transient too, wherever it is declared, unless `is_left_out`.
  static Effects with_locals(const Body& body, const std::function<bool(const Container&)>& is_left_out);
  /// Adds a scope that runs afterwards.
  void append(const Body& scope);

  /// In order of first access.
  const std::vector<StorageEffects>& storages() const { return storages_; }
  const StorageEffects* find(const std::string& storage) const;
  const StorageEffects* find(const Container& container) const { return find(storage_of(container)); }
  /// Whether the container's contents may change during the subtree. True for those declared inside.
  bool changes(const Container& container) const;
  /// Whether the expression loads from a container that changes.
  bool changes(const Expr& expr) const;
  Containers used() const;
  Containers written() const;
  bool has_call() const { return has_call_; }

 private:
  void collect(const Body& body, const Scope* scope);
  void collect(const Node& node, const Scope* scope);

  Body root_;  // Keeps the sites' nodes alive.
  std::vector<std::unique_ptr<Scope>> scopes_;
  std::vector<StorageEffects> storages_;
  std::unordered_map<std::string, std::size_t> positions_;
  std::unordered_set<std::string> inner_;
  bool lists_locals_ = false;
  int next_order_ = 0;
  bool has_call_ = false;
};

/// Whether `writer` writes storage that `reader` reads.
bool feeds(const Effects& writer, const Effects& reader);
/// Whether `writer` writes storage that `other` reads or writes.
bool disturbs(const Effects& writer, const Effects& other);
inline bool conflict(const Effects& a, const Effects& b) { return disturbs(a, b) || disturbs(b, a); }

}  // namespace sdfuse::core
