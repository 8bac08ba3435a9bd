#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "io/dace/context.h"
#include "io/dace/expressions.h"
#include "io/dace/sdfg.h"

namespace sdfuse::core::dace {

/// What the names of one graph mean at the place where it is being converted. Transients, constants and assigned
/// symbols are declared when they are first used.
class Frame {
 public:
  /// The outermost graph.
  Frame(Context& context, const Graph& graph);
  /// A nested graph, whose non-transient data the caller then binds.
  Frame(Frame& outer, const Graph& graph, const Assignments& symbol_mapping);

  Context& context() const { return context_; }
  const Graph& graph() const { return graph_; }
  /// The graph's own transients, and the nodes that initialize them.
  Body& prologue() { return prologue_; }
  /// Of the outermost graph: its data, then the symbols that are not integers.
  const std::vector<ContainerPtr>& arguments() const { return arguments_; }

  const Descriptor& descriptor(const std::string& name) const;
  Layout layout(const Descriptor& descriptor) { return layout(descriptor, lookup()); }
  const Window& window(const std::string& name);
  /// Also of a member, by a path such as `a.b`.
  Window window_at(const std::string& path);
  /// Notes what a view shows, for the transitions and conditions that name it later.
  void remember_view(const std::string& name, const Window& window);
  Section section(const Window& window, const Subset& subset);
  /// For an end of a copy, whose last range may take a tile of elements at each step.
  Section tiled_section(const Window& window, const Subset& subset);
  Span span(const Range& range);
  void bind_data(const std::string& name, const Section& section);

  /// Whether the transient has an access node outside all maps, so that iterations share it.
  bool is_shared(const std::string& name) const { return shared_.contains(name); }
  /// Declares the transient in `body` until release(). Returns false if it is declared already.
  bool make_private(const std::string& name, Body& body);
  void release(const std::string& name) { windows_.erase(name); }

  /// Gives a map's parameter or dynamic input a value, or takes it away. Returns the value that it had.
  Expr rebind(const std::string& name, const Expr& value);

  /// Whether the name is that of a symbol, a parameter or a constant.
  bool is_symbol(const std::string& name) const;
  /// Reads a symbol, a scalar or an array element. Integers are I64, so that arithmetic on them is affine.
  std::optional<Operand> read(const std::string& name, const std::vector<Expr>& subscripts);
  Lookup lookup();
  Expr index(const std::string& text) { return parse_index(text, lookup()); }
  Expr condition(const std::string& text);
  std::vector<NodePtr> assign(const Assignments& assignments, const SourceLocation& location);

 private:
  // In arguments.cpp.
  void declare_arguments();
  void declare_sizes(const Descriptor& data);
  void declare_argument(const std::string& name);
  Window argument_window(const std::string& name, const Descriptor& data);
  Window member_argument(const std::string& path, const Descriptor& data);

  static Layout layout(const Descriptor& descriptor, const Lookup& names);
  Window transient_window(const std::string& name, const Descriptor& data, Body& body);
  Window declare_transient(const std::string& name, Body& body);
  Window declare_constant(const std::string& name);
  Expr read_symbol(const std::string& name);
  /// The value that a symbol has when the graph starts; no expression if there is none.
  Expr initial_value(const std::string& name);
  Expr complex_symbol(const std::string& name, Type type);
  Expr declare_symbol_scalar(const std::string& name, Type type);

  Context& context_;
  const Graph& graph_;
  Frame* outer_ = nullptr;
  const Assignments* symbol_mapping_ = nullptr;
  Body prologue_;
  std::vector<ContainerPtr> arguments_;
  std::set<std::string> shared_;
  std::set<std::string> zeroed_;
  std::set<std::string> declaring_;
  std::unordered_map<std::string, Window> windows_;
  std::unordered_map<std::string, Window> views_;  ///< Without storage or record if it shows more than one thing.
  std::set<std::string> views_in_use_;
  std::unordered_map<std::string, Expr> parameters_;
  std::unordered_map<std::string, Expr> initial_values_;
  std::unordered_map<std::string, Expr> symbol_scalars_;
};

}  // namespace sdfuse::core::dace
