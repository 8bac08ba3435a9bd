#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/fortran/source.h"

// What `gfortran -fdump-fortran-original` says: names are resolved, constants folded and conversions explicit.
namespace sdfuse::core::fortran {

struct Term {
  enum class Kind : std::uint8_t {
    Absent,
    Number,     ///< A zero is an integer whatever it was, since the dump writes both alike.
    Text,       ///< In `name`.
    Variable,   ///< `name` as `scope` declares it, which is not the name that a `use` gave it.
    Member,     ///< `name` of the operand.
    Element,    ///< The array, then its subscripts.
    Range,      ///< First, last and step.
    Operation,  ///< `name` is the operator.
    Call,
    List,
    ImpliedDo,  ///< A list, the variable, and a range.
    Structure,
  };
  Kind kind = Kind::Absent;
  std::string name;
  std::string scope;
  Value value;
  std::vector<Term> operands;

  bool is(Kind wanted) const { return kind == wanted; }
  explicit operator bool() const { return kind != Kind::Absent; }
};

/// Reads one line of the dump from left to right. Throws Error at anything that it does not know.
class LineReader {
 public:
  explicit LineReader(std::string_view line) : rest_(line) {}

  bool at_end();
  /// These skip blanks first.
  bool accept(std::string_view text);
  void expect(std::string_view text);
  void expect_end();
  std::string word();
  int integer();
  Term term();
  /// `first:last:step`, or a term alone.
  Term subscript();
  std::vector<Term> arguments();
  /// The calls whose name the dump leaves out are given these, in order.
  void set_unnamed_calls(std::vector<std::string> names) { unnamed_ = std::move(names); }
  std::string_view rest() const { return rest_; }

 private:
  [[noreturn]] void fail() const;
  bool touches(std::string_view text);
  Term primary();
  Term number();
  Term text();
  Term named();
  Term parenthesized();
  Term implied_do();

  std::string_view rest_;
  std::vector<std::string> unnamed_;
  std::size_t unnamed_read_ = 0;
  int depth_ = 0;
};

/// The intrinsic functions in this statement that the dump shows as `<intrinsic>`.
std::vector<std::string> unnamed_calls_in(const SourceStatement& statement);

struct Scope;

struct Symbol {
  Entity entity;           ///< With the name that its declaration has.
  std::string local_name;  ///< Starts with @ if no statement can name it.
  const Scope* scope = nullptr;
  std::set<std::string> attributes;
  std::string module;  ///< The one that it is used from.
  std::vector<Term> lower;
  std::vector<Term> upper;
  std::string value;  ///< As the dump writes it.
  std::string result;
  std::vector<std::string> formals;
  std::vector<Symbol> members;
  std::string fault;  ///< Why its declaration was not understood, if so.

  bool has(const char* attribute) const { return attributes.contains(attribute); }
};

struct Statement;
using Block = std::vector<Statement>;

struct Arm {
  std::vector<Term> tests;  ///< A condition, or for a case its ranges. None for `else`.
  Block body;
  const SourceStatement* source = nullptr;
};

struct Statement {
  enum class Kind : std::uint8_t {
    Nothing,
    Assign,
    Point,
    Call,          ///< One term, a Call.
    If,            ///< `arms`
    Select,        ///< The selector, and `arms`.
    Where,         ///< `arms`
    Do,            ///< The variable and a range, and one arm.
    While,         ///< One arm.
    Concurrent,    ///< Variables and ranges in turn, and one arm, with the mask.
    Forall,        ///< The same.
    Scoped,        ///< `block` or `associate`: `scope`, names and selectors in turn, and one arm.
    Cycle,         ///< `name` is the construct's, if given.
    Exit,          ///< The same.
    Goto,          ///< `targets`
    ArithmeticIf,  ///< A term, and `targets`.
    Return,
    Stop,
    InputOutput,  ///< `name` is the keyword. For a plain `write`, its unit.
    Allocate,     ///< The source or nothing, the status or nothing, then the arrays.
    Deallocate,
    Unknown,  ///< `name` says why.
  };
  Kind kind = Kind::Unknown;
  int label = 0;
  const SourceStatement* source = nullptr;
  std::string name;
  std::vector<Term> terms;
  std::vector<Arm> arms;
  std::vector<int> targets;
  std::shared_ptr<const Scope> scope;
};

/// A module, a procedure, or a construct with names of its own.
struct Scope {
  std::string name;
  const Scope* parent = nullptr;
  const Source* source = nullptr;
  std::size_t file = 0;
  std::deque<Symbol> symbols;
  std::multimap<std::string, const Symbol*, std::less<>> by_name;
  std::vector<std::unique_ptr<Scope>> children;
  std::vector<std::string> code;  ///< Lines of the dump, which read_code parses if they are needed.

  /// Its own entry as a module or procedure, which its parent may hold.
  const Symbol* own_symbol() const;
  bool is_module() const { return own_symbol() != nullptr && own_symbol()->has("MODULE"); }
};

/// The program units of one file's dump.
std::vector<std::unique_ptr<Scope>> read_dump(std::string_view dump, const Source& source, std::size_t file);
/// Adds the symbols that the lines from `position` on declare, and moves past them.
void read_symbols(const std::vector<std::string>& lines, std::size_t& position, Scope& scope);
/// An error that names its place.
class PlacedError : public Error {
 public:
  using Error::Error;
};

/// Throws PlacedError if the constructs do not nest as they should.
Block read_code(const Scope& procedure);

}  // namespace sdfuse::core::fortran
