#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "io/dace/format/scopes.h"
#include "io/dace/format/sdfg.h"
#include "io/dace/import/context.h"
#include "io/dace/import/expressions.h"
#include "io/dace/import/records.h"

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

  /// Also of a member, by a path such as `a.b`.
  const Descriptor& descriptor(const std::string& name) const;
  Layout layout(const Descriptor& descriptor) { return layout(descriptor, names()); }
  const Window& window(const std::string& name);
  /// Also of a member, by a path such as `a.b`.
  Window window_at(const std::string& path);
  /// Notes what a view shows, for the transitions and conditions that name it later.
  void remember_view(const std::string& name, const Window& window);
  Section section(const Window& window, const Subset& subset);
  /// For an end of a copy, whose last range may take a tile of elements at each step.
  Section tiled_section(const Window& window, const Subset& subset);
  Span span(const Range& range);
  Span map_span(const Range& range);
  void bind_data(const std::string& name, const Section& section);

  /// For a transient that a map uses. Declares it in `body` until release(), and returns true, if each iteration has
  /// one of its own and it is not declared already.
  bool make_private(const std::string& name, bool is_sequential, Body& body);
  void release(const std::string& name) { windows_.erase(name); }
  /// Clears the transients marked `setzero` that DaCe allocates in each run of this state.
  void clear_transients_of(const Block& state, Body& body);

  /// Gives a map's parameter or dynamic input a value, or takes it away. Returns the value that it had.
  Expr rebind(const std::string& name, const Expr& value);

  /// Whether the name is that of a symbol, a parameter or a constant.
  bool is_symbol(const std::string& name) const;
  /// Reads a symbol, a scalar or an array element. Integers are I64, so that arithmetic on them is affine.
  std::optional<Operand> read(const std::string& name, const std::vector<Expr>& subscripts);
  /// The same in the declared type, where that may wrap around.
  std::optional<Operand> read_typed(const std::string& name, const std::vector<Expr>& subscripts);
  Names names() { return names_by(&Frame::read); }
  Expr index(const std::string& text) { return parse_index(text, names()); }
  Expr condition(const std::string& text);
  std::vector<NodePtr> assign(const Assignments& assignments, const SourceLocation& location);

 private:
  // In arguments.cpp.
  void declare_arguments();
  void declare_sizes(const Descriptor& data);
  void declare_argument(const std::string& name);
  Window argument_window(const std::string& name, const Descriptor& data);
  Window member_argument(const std::string& path, const Descriptor& data);

  // In transients.cpp.
  Accesses accesses_of(const std::string& name) const;
  bool is_allocated_by_state(const std::string& name) const;
  Window transient_window(const std::string& name, const Descriptor& data, Body& body);
  Window declare_transient(const std::string& name, Body& body);
  Window declare_shared(const std::string& name);
  Window declare_constant(const std::string& name);
  void clear(const std::string& name, const Window& window, Body& body);

  // In transitions.cpp.
  void find_symbols_from_data();
  std::optional<Type> symbol_type(const std::string& name) const;
  bool wraps_around(const std::string& name, Type type) const;
  Expr in_64_bits(const Expr& narrow) const;
  /// Leaves narrow integers only where they may wrap around, since the analyses cannot see through them.
  Expr without_needless_narrowing(const Expr& expr) const;
  Expr assigned_integer(const std::string& name, Type type, const std::string& text, const Names& names,
                        const SourceLocation& location);

  static Layout layout(const Descriptor& descriptor, const Names& names);
  Names names_by(std::optional<Operand> (Frame::*reader)(const std::string&, const std::vector<Expr>&));
  Names no_names() const;
  /// Data in its own type, and an integer symbol in 64 bits.
  std::optional<Operand> read_stored(const std::string& name, const std::vector<Expr>& subscripts);
  /// The graph around this one whose constant a name stands for; null if there is none.
  Frame* outer_with_constant(const std::string& name) const;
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
  std::map<std::string, Accesses> accesses_;
  std::set<std::string> from_data_;  ///< Data, and the symbols that are computed from any.
  std::map<std::string, Type> inferred_types_;
  std::unordered_set<Expr> known_to_fit_;  ///< Casts of symbols to their declared types.
  std::set<std::string> declaring_;
  std::unordered_map<std::string, Window> windows_;
  std::unordered_map<std::string, Window> views_;  ///< Without storage or record if it shows more than one thing.
  std::set<std::string> views_in_use_;
  std::unordered_map<std::string, Expr> parameters_;
  std::unordered_map<std::string, Expr> initial_values_;
  std::unordered_map<std::string, Expr> symbol_scalars_;
};

}  // namespace sdfuse::core::dace
