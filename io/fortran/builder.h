#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graph/algebra.h"
#include "io/fortran/datum.h"
#include "io/lower/flow.h"

namespace sdfuse::core::fortran {

/// Tells one inlined copy of a variable from the others: the calls that lead to it, then its symbol.
using Instance = std::vector<const void*>;

/// The lowering takes each input to be unwritten and each integer to have one value, since shapes must be in symbols.
/// Where that proves false it notes so here, and starts again. Nothing is ever taken back, so this ends.
struct Findings {
  std::set<Instance> varying;
  std::set<std::string> written;
  std::map<std::string, std::set<std::string>> owners;  ///< The shared data that each plain name would suit.
  std::set<std::string> reserved;                       ///< Arguments' names, which a local took first.
  /// The test on inputs that chooses the direction of a loop. The routine is lowered once for each outcome.
  Expr direction;
  bool are_new = false;

  void note_written(const std::string& key) {
    written.insert(key);
    are_new = true;
  }
};

/// The type in which a variable is stored. Refuses what the graph does not have.
Type stored_type(const TypeSpec& type);

/// Appends statements to a flow. Values are bool, I64, F32 or F64: Fortran's integers may not overflow, and in 64 bits
/// they serve as subscripts.
class Builder {
 public:
  explicit Builder(Findings& findings);

  lower::Context context;
  SourceLocation location;
  std::vector<Expr> assumptions;
  std::vector<std::pair<Expr, Expr>> conforming;

  using Fill = std::function<void()>;
  lower::Flow collect(const Fill& fill);
  void append(lower::Flow steps);
  /// Puts what `fill` makes before all else, with its variables in the outermost scope.
  void at_start(const Fill& fill);
  Body finish();

  void branch(const Expr& condition, const Fill& then, const Fill& otherwise = {});
  /// From `begin` to `last`, which is included.
  void count(const std::string& index, const Expr& begin, const Expr& last, std::int64_t step,
             const std::function<void(const Expr&)>& fill);
  void repeat(const Fill& fill);
  /// Loops over all elements, in Fortran's order.
  void over(const Axes& axes, const std::function<void(const Indices&)>& fill);
  void jump(int label);
  void place(int label);

  /// The conditions of the branches around the current statement.
  const std::vector<Expr>& conditions() const { return conditions_; }
  bool may_be_skipped() const { return !conditions_.empty() || !open_labels_.empty(); }
  /// Whether the path has ended.
  bool is_unreachable() const;
  /// Ends the current path without a jump, since the caller never lets the program get here.
  void cut_off() { dead_end_ = flow_; }
  /// Runs all that has been appended only if the condition holds.
  void only_if(const Expr& condition);
  /// A branch in whose arms the test has a known outcome, and which is none of conditions().
  void split(const Expr& test, const std::function<void(bool holds)>& fill);
  /// What holds in such an arm. Nothing outside one.
  Expr decision() const { return !decided_ || decision_ ? decided_ : negation(decided_); }

  using Locals = std::vector<ContainerPtr>;
  /// The variables of the innermost loop, or of the routine.
  Locals& locals() { return *locals_; }
  Datum local(const std::string& name, Type type, const Axes& axes) { return local_in(*locals_, name, type, axes); }
  Datum local_in(Locals& locals, const std::string& name, Type type, const Axes& axes);
  /// Reads of this scalar give the value that it was assigned, if that is one expression of inputs.
  void track(const Datum& scalar, const Instance& instance);
  /// While `fill` runs, reads of the scalar give `value`.
  void with_value(const Datum& scalar, const Expr& value, const Fill& fill);
  /// Notes that `step` is a loop's step, in case a test on inputs chooses it.
  void note_step(const Expr& step);

  Expr read(const Datum& datum, const Indices& indices = {});
  void store(const Datum& target, const Indices& indices, const Expr& value);
  /// An expression that keeps the value which this one has now.
  Expr stable(const Expr& value, const std::string& name);
  /// A new variable with the elements that the datum has now.
  Datum copy_of(const Datum& datum, const std::string& name);
  /// An array of constants.
  Datum table(const std::vector<Expr>& values, const std::string& name);

  /// The number of a literal, from 1. Blanks at its end do not count.
  Expr code_of(const std::string& text);
  const std::vector<std::string>& literals() const { return literals_; }

  /// Whether it has one value throughout a call.
  bool is_invariant(const Expr& expr) const;
  /// False if the condition is not on symbols alone.
  bool assume(const Expr& condition);
  void note_conforming(const Axes& a, const Axes& b);
  void note_extent(const Expr& extent) { extents_.push_back(extent); }
  /// `max(extent, 0)`
  Expr length(const Expr& extent) const;

 private:
  struct Tracked {
    Instance instance;
    Expr value;
    Expr chosen_by;  ///< The condition on inputs under which it was last assigned.
  };

  void add_loop(lower::Step step, const Fill& fill);
  void note_assignment(Tracked& tracked, const Expr& value);

  Findings& findings_;
  lower::Flow start_;
  lower::Flow whole_;
  lower::Flow* flow_ = &whole_;
  Locals outermost_;
  Locals* locals_ = &outermost_;
  std::vector<Expr> conditions_;
  std::set<int> open_labels_;
  std::map<std::string, Tracked> tracked_;
  std::map<std::string, Expr> current_;
  std::vector<Expr> extents_;
  std::vector<std::string> literals_;
  const lower::Flow* dead_end_ = nullptr;
  Expr decided_;
  bool decision_ = false;
};

/// Visits every expression that the steps evaluate.
void for_each_read(const lower::Flow& flow, const std::function<void(const Expr&)>& visit);

/// Gives a variable a value until the end of the C++ scope.
template <typename T>
class Override {
 public:
  Override(T& variable, T value) : variable_(variable), before_(std::exchange(variable, std::move(value))) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = std::move(before_); }

 private:
  T& variable_;
  T before_;
};

}  // namespace sdfuse::core::fortran
