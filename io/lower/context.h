#pragma once

#include <functional>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "graph/names.h"
#include "io/lower/window.h"

// What every front end needs on its way from a source with jumps, views and complex numbers to a Program.
namespace sdfuse::core::lower {

/// The names and counts of one program while it is being made.
class Context {
 public:
  /// Counts one level of nesting while it lives, and refuses what would overflow the stack.
  class Level {
   public:
    explicit Level(Context& context);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --depth_; }

   private:
    int& depth_;
  };

  NameSupply names;
  /// The integer symbols that a caller may have to give.
  std::set<std::string> symbols;
  /// The scalars that stand for assigned symbols.
  std::unordered_set<std::string> symbol_scalars;
  /// Transients with an extent that is no function of the symbols, for bound_open_extents to settle.
  std::set<std::string> open_sized;

  Origin origin(const SourceLocation& location);
  int new_label() { return ++last_label_; }
  bool is_symbolic(const Expr& expr) const;

  /// Declares a transient in `body`. Dimensions of length 1 are dropped, and column-major ones reversed.
  Window declare(Body& body, const std::string& name, Type type, bool is_complex, Layout layout,
                 const SourceLocation& location);
  /// Declares a dense, row-major transient.
  Section scratch(Body& body, const std::string& name, Type type, const std::vector<Expr>& shape,
                  bool is_complex = false);
  Section scratch_like(const Section& model, Body& body, const std::string& name, const std::vector<Expr>& shape);

  /// `target = value`, converted to the target's type.
  NodePtr assign(const SourceLocation& location, const Expr& target, const Expr& value);
  /// Makes the maps around what is being converted ordered.
  void require_order() { ++ordered_writes_; }

  /// Makes `loop` a map around what `fill` returns, or an ordered loop if a write there needs one.
  NodePtr map(const SourceLocation& location, Loop loop, const std::function<Body()>& fill);
  /// Appends maps from 0 to each extent, nested in `order` (positions in `extents`; empty means as given).
  void nest(const SourceLocation& location, const std::vector<Expr>& extents, std::vector<std::size_t> order,
            Body& body, const std::function<void(const Indices&, Body& innermost)>& fill);

 private:
  int depth_ = 0;
  int last_id_ = 0;
  int last_label_ = 0;
  int ordered_writes_ = 0;
};

}  // namespace sdfuse::core::lower
