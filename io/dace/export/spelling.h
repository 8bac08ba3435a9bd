#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "analysis/bounds/signs.h"
#include "graph/program.h"
#include "io/dace/export/symbolic.h"

namespace sdfuse::core::dace {

/// `name` with `_` for whatever an identifier cannot hold.
std::string as_identifier(const std::string& name);

/// Writes the names and expressions of a lowered program so that Python, SymPy and C++ all read them as meant.
class Spelling {
 public:
  enum class Level : std::uint8_t { Outermost, Nested };
  Spelling(const Program& program, Level level);

  /// The program's own name for it wherever DaCe can use that.
  const std::string& name(const std::string& original) const { return names_.at(original); }
  /// A name like `wanted` for a connector. It hides nothing in the program, and is added to `siblings`.
  std::string connector(const std::string& wanted, std::set<std::string>& siblings) const;

  /// A shape, range, subscript or transition. A Load in it is a scalar, and is written as its name.
  std::string symbolic(const Expr& expr, const Signs& signs) const;
  /// The Python of a tasklet. `memlet` writes a Load.
  std::string code(const Expr& expr, const std::function<std::string(const Expr&)>& memlet) const;

 private:
  std::string division(const Expr& expr, const Signs& signs) const;

  std::map<std::string, std::string> names_;
  std::set<std::string> taken_;
  std::set<std::string> symbols_;
};

}  // namespace sdfuse::core::dace
