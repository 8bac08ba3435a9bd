#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "graph/names.h"
#include "io/dace/dialect.h"
#include "io/dace/window.h"
#include "io/text/promotion.h"

namespace sdfuse::core::dace {

/// What all the graphs of one file share while they are converted.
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

  Context(const Dialect& file_dialect, std::function<void(const std::string&)> warn)
      : dialect(file_dialect), warn_(std::move(warn)) {}

  Dialect dialect;
  NameSupply names;
  /// The integer symbols that a caller may have to give.
  std::set<std::string> symbols;
  /// Those in the layouts of arguments.
  std::set<std::string> sizes;
  /// The scalars that stand for assigned symbols.
  std::unordered_set<std::string> symbol_scalars;
  /// Transients with an extent that is no function of the symbols, for bound_open_extents to settle.
  std::set<std::string> open_sized;
  /// Transients whose values DaCe keeps from call to call, for take_state_between_calls to settle.
  std::set<std::string> persistent;
  /// The scalars that copy a structure's member which is a symbol, with its path. Nothing may write them again.
  std::map<std::string, std::string> fixed_members;
  /// The C++ functions that wrap the file's own C++, by name and as text.
  std::vector<std::string> foreign_functions;
  std::string foreign_text;

  void warn(const SourceLocation& location, const std::string& message) const;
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

  /// `target = value`, or what the Python lambda `resolution` makes of the two.
  NodePtr write(const SourceLocation& location, const Expr& target, const Expr& value,
                const std::string& resolution = "");
  /// The same for real and complex numbers, appended to `body`.
  void store(const SourceLocation& location, const Expr& target, const Operand& value, const std::string& resolution,
             Body& body);
  /// Makes the maps around what is being converted ordered.
  void require_order() { ++ordered_writes_; }
  /// The same for code whose effects are unknown. The user is told, since it costs all of their parallelism.
  void require_order_for(const std::string& opaque_node, const SourceLocation& location);

  /// Makes `loop` a map around what `fill` returns, or an ordered loop if a write there needs one.
  NodePtr map(const SourceLocation& location, Loop loop, const std::function<Body()>& fill);
  /// Appends maps from 0 to each extent, nested in `order` (positions in `extents`; empty means as given).
  void nest(const SourceLocation& location, const std::vector<Expr>& extents, std::vector<std::size_t> order,
            Body& body, const std::function<void(const Indices&, Body& innermost)>& fill);

 private:
  std::function<void(const std::string&)> warn_;
  std::vector<std::pair<std::string, SourceLocation>> unreported_opaque_nodes_;
  int depth_ = 0;
  int last_id_ = 0;
  int last_label_ = 0;
  int ordered_writes_ = 0;
};

}  // namespace sdfuse::core::dace
