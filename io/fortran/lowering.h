#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "io/fortran/builder.h"
#include "io/fortran/interface.h"
#include "io/fortran/units.h"

namespace sdfuse::core::fortran {

/// One attempt to turn a routine and all that it calls into a program. It counts if it finds nothing new.
class Lowering {
 public:
  Lowering(Units& units, const Scope& entry, Findings& findings);

  /// Throws Error, with the place, at what is not supported.
  Program run(Routine& routine);
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  using Bindings = std::map<std::string, Datum>;

  struct Target {
    int label = 0;
    std::size_t loops = 0;  ///< How many of `counters_` are open there.
  };

  /// Where `exit` and `cycle` go.
  struct Construct {
    std::string name;
    Target exit;
    Target next;  ///< Only a loop has one.
  };

  /// One inlined call, or one `block`, `associate` or statement function inside it.
  struct Frame {
    const Scope* scope = nullptr;
    Frame* host = nullptr;
    Instance instance;
    Builder::Locals* locals = nullptr;
    std::map<const Symbol*, Datum> bound;
    /// Variables that are only an error if they are used: why, and where if not there.
    std::map<const Symbol*, std::pair<std::string, SourceLocation>> refused;
    std::map<const Symbol*, const void*> pointed;  ///< The block in which each pointer was assigned.
    std::map<const Symbol*, Datum> is_allocated;   ///< For each local allocatable.
    std::set<const Symbol*> being_bound;
    Bindings actuals;  ///< By the dummies' names.
    bool is_entry = false;
    bool is_statement_function = false;
  };

  /// The jumps of one inlined call.
  struct Control {
    Target end;
    std::map<int, Target> labels;
    std::vector<Construct> constructs;
    bool has_goto = false;
  };

  void lower_entry();

  // variables.cpp
  Frame& open_frame(const Scope& scope, Frame* host, const void* site);
  Frame& frame_of(const Symbol& symbol);
  void declare_all();
  Datum variable(const Symbol& symbol);
  Datum bind(const Symbol& symbol, Frame& frame);
  Datum dummy(const Symbol& symbol, Frame& frame);
  Datum module_variable(const Symbol& defined);
  Datum saved_variable(const Symbol& symbol);
  Datum constant(const Symbol& symbol, const Term& value);
  Datum local(const Symbol& symbol, const Axes& outer, Builder::Locals* locals);
  Datum shared(const Symbol& symbol, Shared description, const Axes& outer);
  Datum record(const Symbol& symbol, Datum shell, const std::function<Datum(const Symbol&)>& make);
  Axes declared_axes(const Symbol& symbol);
  void initialize(const Datum& target, const Symbol& symbol, const Term& value);
  const Term& value_of(const Symbol& symbol);
  void require_no_state(const Program& program) const;

  // terms.cpp
  Datum evaluate(const Term& term);
  Expr scalar(const Term& term) { return builder_.read(evaluate(term)); }
  Datum designate(const Term& term);
  Datum element(const Term& term);
  Datum operation(const Term& term);
  Datum list(const Term& term);
  Datum implied_do(const Term& term);
  Datum structure(const Term& term);

  // texts.cpp
  Datum literal(const std::string& text);
  Expr code_in(const Datum& text, const TypeSpec& holder);
  Datum local_text(const Symbol& symbol, Builder::Locals& locals);
  Datum saved_text(const Symbol& symbol);
  static Datum part_of_text(const Datum& whole);
  Datum text_argument(const Datum& actual, const TypeSpec& dummy);
  static Expr are_equal_texts(const Datum& a, const Datum& b);

  // calls.cpp
  Datum call_function(const Term& term);
  void call_subroutine(const Term& term);
  Datum statement_function(const Symbol& function, const Term& term);
  std::vector<Datum> actual_arguments(const Term& term);
  Datum inline_call(const Scope& callee, const std::vector<Datum>& actuals, const void* site);
  Datum run_procedure(Frame& frame);

  // statements.cpp
  void statements(const Block& block);
  void sequence(std::span<const Statement> block, bool starts_loop);
  void statement(const Statement& statement);
  void go_to(const Target& target);
  void go_to_label(int label);
  void leave(const Statement& statement);
  void construct(const Statement& statement, const std::function<void(const Builder::Fill&)>& around);
  void branches(const Statement& statement, std::size_t position);
  void select_case(const Statement& statement);
  void while_loop(const Statement& statement, const Builder::Fill& body);
  void count_over(const Term& variable, const Term& range, bool keeps_value, const Builder::Fill& body);
  void concurrent_loops(const Statement& statement, std::size_t made, const Builder::Fill& body);
  void scoped(const Statement& statement);
  void check_directives(const SourceStatement& source);
  void defer(const std::string& what, bool goes_on);
  void input_output(const Statement& statement);

  // assignments.cpp
  void assignment(const Statement& statement, const Datum& mask);
  void assign(const Datum& target, const Datum& given, const Datum& mask);
  void assign_record(const Datum& target, const Datum& value, const Symbol& type);
  void where(const Statement& statement, const Datum& outer);
  void forall(const Statement& statement);
  void point(const Statement& statement);
  void allocate(const Statement& statement);
  const Symbol& own_dynamic(const Term& term, const std::string& action);

  Units& units_;
  const Scope& entry_;
  Findings& findings_;
  Builder builder_;
  Interface interface_;
  std::vector<std::string> warnings_;

  std::deque<Frame> frames_;
  Frame* frame_ = nullptr;
  Control* control_ = nullptr;
  const SourceStatement* source_ = nullptr;
  const void* block_ = nullptr;  ///< The sequence that holds the current statement.
  bool is_binding_ = false;      ///< What is being evaluated gets a name, so its subscripts must keep their values.
  std::vector<const Scope*> active_;
  std::vector<std::pair<Datum, Expr>> counters_;  ///< The variables of the open loops, with their values.
  std::map<const Symbol*, Datum> globals_;
  std::map<const Symbol*, Term> values_;
  std::map<std::string, const Symbol*> types_;
  std::vector<std::pair<ContainerPtr, std::string>> saved_;  ///< Saved variables that are written, with their names.
  Target finish_;
  bool has_parallel_region_ = false;

  Expr defers_if_ = Expr::boolean(false);
  Expr stops_if_ = Expr::boolean(false);
  bool defers_late_ = false;
};

}  // namespace sdfuse::core::fortran
