#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "io/dace/format/sdfg.h"
#include "io/lower/context.h"
#include "io/text/promotion.h"

namespace sdfuse::core::dace {

/// What all the graphs of one file share while they are converted.
class Context : public lower::Context {
 public:
  Context(const Dialect& file_dialect, std::function<void(const std::string&)> warn)
      : dialect(file_dialect), warn_(std::move(warn)) {}

  Dialect dialect;
  /// The symbols in the layouts of arguments.
  std::set<std::string> sizes;
  /// Transients whose values DaCe keeps from call to call, for take_state_between_calls to settle.
  std::set<std::string> persistent;
  /// The scalars that copy a structure's member which is a symbol, with its path. Nothing may write them again.
  std::map<std::string, std::string> fixed_members;
  /// The C++ functions that wrap the file's own C++, by name and as text.
  std::vector<std::string> foreign_functions;
  std::string foreign_text;

  void warn(const SourceLocation& location, const std::string& message) const;
  /// `target = value`, or what the Python lambda `resolution` makes of the two.
  NodePtr write(const SourceLocation& location, const Expr& target, const Expr& value,
                const std::string& resolution = "");
  /// The same for real and complex numbers, appended to `body`.
  void store(const SourceLocation& location, const Expr& target, const Operand& value, const std::string& resolution,
             Body& body);
  /// For code whose effects are unknown, which makes the maps around it ordered.
  void require_order_for(const std::string& opaque_node, const SourceLocation& location);
  /// A map of the file. The user is told if an opaque node makes it ordered, which costs all of its parallelism.
  NodePtr map_scope(const SourceLocation& location, Loop loop, const std::function<Body()>& fill);

 private:
  std::function<void(const std::string&)> warn_;
  std::vector<std::pair<std::string, SourceLocation>> unreported_opaque_nodes_;
};

}  // namespace sdfuse::core::dace
