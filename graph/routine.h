#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/program.h"

// How a program corresponds to the Fortran routine that it was read from. The front end says so, the replacement and
// the driver of the original are written from it, and the optimizer never sees it.
namespace sdfuse::core::fortran {

struct TypeSpec {
  enum class Base : std::uint8_t { Unknown, Integer, Real, Logical, Character, Derived, Other };
  Base base = Base::Unknown;
  int kind = 0;
  std::string name;    ///< Of a derived type. For Other, gfortran's word for it.
  std::string module;  ///< The one that defines a derived type.
  bool is_polymorphic = false;
  std::optional<std::int64_t> length;  ///< Of a character variable, if it is a constant.

  bool is_number() const { return base == Base::Integer || base == Base::Real || base == Base::Logical; }
};

enum class Shape : std::uint8_t { Explicit, AssumedSize, AssumedShape, Deferred };

/// A variable, or a member of a derived type.
struct Entity {
  std::string name;
  TypeSpec type;
  int rank = 0;
  Shape shape = Shape::Explicit;
  bool is_pointer = false;
  bool is_allocatable = false;
  bool is_optional = false;
  bool is_value = false;
  bool is_intent_out = false;

  bool is_dynamic() const { return is_pointer || is_allocatable; }
};

/// Data that the routine shares with its caller: a dummy argument, a module variable, or a member of either.
struct Shared {
  std::string module;        ///< Empty for a dummy argument.
  std::vector<Entity> path;  ///< The variable, then each member.
  std::string visible_as;    ///< The variable's name in the routine. Empty if only a callee sees it.
  bool is_private = false;
  std::vector<Expr> shape;  ///< In Fortran's order.

  // Names in the program. Each is empty where there is no such argument or symbol.
  std::string name;  ///< For a character variable: which of `texts` it was given last, from 1, or else 0.
  std::vector<std::string> extents;
  std::vector<std::string> lower_bounds;
  std::string presence;  ///< Whether it is present, allocated or associated.
  std::string choice;    ///< For a character input: which of Routine::literals it equals, from 1, or else 0.

  std::vector<std::string> texts;
  std::optional<Value> initial;

  const Entity& leaf() const { return path.back(); }
  bool is_text() const { return leaf().type.base == TypeSpec::Base::Character; }
  /// `root%member%member`, with the first `count` parts of the path.
  std::string designator(const std::string& root, std::size_t count = SIZE_MAX) const {
    std::string text = root;
    for (std::size_t i = 1; i < path.size() && i < count; ++i) text += "%" + path[i].name;
    return text;
  }
};

/// A place between two statements. Line 0 means that there is none in the file's own text.
struct Gap {
  int line = 0;
  std::size_t column = 0;  ///< The bytes before it on the line.
};

struct SourceFile {
  struct Module {
    Gap end;
    bool has_contains = false;
  };

  std::filesystem::path path;  ///< Absolute.
  std::string text;
  bool is_fixed_form = false;
  bool is_preprocessed = false;
  std::map<std::string, Module> modules;
};

/// What gfortran needs to read a copy of the file as it would the file itself. The user's flags come last.
inline std::vector<std::string> flags_for(const SourceFile& file, const std::vector<std::string>& given) {
  std::vector<std::string> flags = {"-w",
                                    "-fdiagnostics-color=never",
                                    "-ffree-line-length-none",
                                    "-fallow-argument-mismatch",
                                    file.is_fixed_form ? "-ffixed-form" : "-ffree-form",
                                    file.is_preprocessed ? "-cpp" : "-nocpp",
                                    "-I" + (file.path.parent_path() / ".").string()};
  flags.insert(flags.end(), given.begin(), given.end());
  return flags;
}

struct Routine {
  std::string name;
  std::string module;  ///< Empty for an external procedure.
  bool is_pure = false;
  std::vector<Entity> dummies;
  std::optional<Entity> result;
  std::vector<Shared> shared;
  std::vector<std::string> literals;  ///< With which texts are compared.
  /// Extents that array expressions need to be equal, if they are evaluated.
  std::vector<std::pair<Expr, Expr>> conforming;

  /// The output that says that the program has reached a statement which it leaves to the Fortran, such as `write`.
  /// Empty if there is none.
  std::string deferred;
  /// On scalar inputs: it reaches no such statement unless this holds, or `defers_late` does.
  Expr defers_if;
  bool defers_late = false;

  std::vector<SourceFile> files;  ///< Each after those whose modules it uses.
  std::size_t home = 0;           ///< The file that holds the routine.
  Gap head;                       ///< Before its first executable statement.
  std::set<std::string> reads;    ///< Those, what they include, and the compiled modules that they use.
  std::string compiler;
  std::vector<std::string> flags;  ///< With the folders and macros.
};

}  // namespace sdfuse::core::fortran
