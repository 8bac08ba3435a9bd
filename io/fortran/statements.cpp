#include <algorithm>

#include "graph/algebra.h"
#include "io/fortran/lowering.h"
#include "io/lower/limits.h"

namespace sdfuse::core::fortran {
namespace {

bool goes_to(const Statement& statement, int label) {
  return std::ranges::count(statement.targets, label) > 0 || std::ranges::any_of(statement.arms, [&](const Arm& arm) {
           return std::ranges::any_of(arm.body, [&](const Statement& inner) { return goes_to(inner, label); });
         });
}

/// The statements from the first on that form a loop by jumping back, to it or to one of them. 0 if none does to it.
std::size_t length_of_cycle(std::span<const Statement> block) {
  std::size_t length = 0;
  for (std::size_t head = 0; head < std::max<std::size_t>(length, 1); ++head) {
    for (std::size_t i = block.size(); block[head].label != 0 && i > std::max(length, head); --i) {
      if (goes_to(block[i - 1], block[head].label)) length = i;
    }
  }
  return length;
}

bool is_named_in(const Block& block, const std::string& name) {
  const auto names_it = [&](const Term& term) {
    return any_term(term, [&](const Term& part) { return part.is(Term::Kind::Variable) && part.name == name; });
  };
  return any_statement(block, [&](const Statement& statement) {
    const bool declares = statement.scope && statement.terms.empty();
    return declares || std::ranges::any_of(statement.terms, names_it) ||
           std::ranges::any_of(statement.arms,
                               [&](const Arm& arm) { return std::ranges::any_of(arm.tests, names_it); });
  });
}

}  // namespace

void Lowering::statements(const Block& block) {
  const Override current(block_, static_cast<const void*>(&block));
  sequence(block, false);
  for (Frame* frame = frame_; frame != nullptr; frame = frame->host) {
    std::erase_if(frame->pointed,
                  [&](const auto& entry) { return entry.second == &block && (frame->bound.erase(entry.first), true); });
  }
}

/// `starts_loop` says that the jumps back to the first statement have been seen to.
void Lowering::sequence(std::span<const Statement> block, bool starts_loop) {
  std::map<int, Target>& labels = control_->labels;
  const auto new_target = [&] { return Target{builder_.context.new_label(), counters_.size()}; };
  // Each part is one statement, or a loop that `goto` makes.
  std::vector<std::pair<std::span<const Statement>, bool>> parts;
  for (std::size_t i = 0; i < block.size(); i += parts.back().first.size()) {
    const bool is_handled = !control_->has_goto || (starts_loop && i == 0);
    const std::size_t length = is_handled ? 0 : length_of_cycle(block.subspan(i));
    parts.emplace_back(block.subspan(i, std::max<std::size_t>(length, 1)), length > 0);
    if (!is_handled) labels[block[i].label] = new_target();
  }
  for (const auto& [part, is_loop] : parts) {
    const int label = part.front().label;
    if (control_->has_goto && !(starts_loop && part.data() == block.data())) {
      if (labels.contains(label)) builder_.place(labels.at(label).label);
      labels.erase(label);
    }
    if (builder_.is_unreachable()) continue;
    if (!is_loop) {
      statement(part.front());
      continue;
    }
    const Target again = labels[label] = new_target();
    const Target after = new_target();
    builder_.location = part.front().source->location;
    builder_.repeat([&, &body = part] {
      sequence(body, true);
      if (!builder_.is_unreachable()) go_to(after);
      builder_.place(again.label);
    });
    labels.erase(label);
    builder_.place(after.label);
  }
}

void Lowering::statement(const Statement& statement) {
  using Kind = Statement::Kind;
  source_ = statement.source;
  builder_.location = source_->location;
  check_directives(*source_);
  const auto is_true = [&](Op op) {
    return fold(op, {scalar(statement.terms[0]), converted(scalar(statement.terms[0]).type(), Expr::integer(0))});
  };
  const auto go = [&](std::size_t target) { return [&, target] { go_to_label(statement.targets.at(target)); }; };
  switch (statement.kind) {
    case Kind::Nothing: return;
    case Kind::Assign: return assignment(statement, {});
    case Kind::Point: return point(statement);
    case Kind::Call: return call_subroutine(statement.terms.front());
    case Kind::If: return construct(statement, [&](const auto&) { branches(statement, 0); });
    case Kind::Select: return construct(statement, [&](const auto&) { select_case(statement); });
    case Kind::Scoped: return construct(statement, [&](const auto&) { scoped(statement); });
    case Kind::Where: return where(statement, {});
    case Kind::Forall: return forall(statement);
    case Kind::Do:
      return construct(statement,
                       [&](const auto& body) { count_over(statement.terms[0], statement.terms[1], true, body); });
    case Kind::Concurrent: return construct(statement, [&](const auto& body) { concurrent_loops(statement, 0, body); });
    case Kind::While: return construct(statement, [&](const auto& body) { while_loop(statement, body); });
    case Kind::Cycle:
    case Kind::Exit: return leave(statement);
    case Kind::Goto: return go(0)();
    case Kind::ArithmeticIf:
      if (statement.targets.size() != 3) break;
      return builder_.branch(is_true(Op::Lt), go(0), [&] { builder_.branch(is_true(Op::Eq), go(1), go(2)); });
    case Kind::Return: return go_to(control_->end);
    case Kind::Stop: return defer("'stop'", false);
    case Kind::InputOutput: return input_output(statement);
    case Kind::Allocate:
    case Kind::Deallocate: return allocate(statement);
    case Kind::Unknown: break;
  }
  throw Error("this statement is not supported: " + statement.name);
}

/// The variable of each loop that a jump leaves keeps the value that it has then.
void Lowering::go_to(const Target& target) {
  for (std::size_t i = target.loops; i < counters_.size(); ++i)
    builder_.store(counters_[i].first, {}, counters_[i].second);
  builder_.jump(target.label);
}

void Lowering::go_to_label(int label) {
  const auto found = control_->labels.find(label);
  if (found == control_->labels.end()) lower::refuse("a jump into a construct or a loop");
  go_to(found->second);
}

void Lowering::leave(const Statement& statement) {
  const auto& open = control_->constructs;
  const auto found = std::find_if(open.rbegin(), open.rend(), [&](const Construct& construct) {
    return statement.name.empty() ? construct.next.label != 0 : construct.name == statement.name;
  });
  const Target target = found == open.rend()                      ? Target{}
                        : statement.kind == Statement::Kind::Exit ? found->exit
                                                                  : found->next;
  if (target.label == 0) lower::refuse("leaving this construct");
  go_to(target);
}

/// `around` makes the construct. For a loop it is given the body.
void Lowering::construct(const Statement& statement, const std::function<void(const Builder::Fill&)>& around) {
  const Target exit{builder_.context.new_label(), counters_.size()};
  control_->constructs.push_back({statement.source->construct_name(), exit});
  around([&] {
    const Target next = control_->constructs.back().next = {builder_.context.new_label(), counters_.size()};
    statements(statement.arms.front().body);
    builder_.place(next.label);
  });
  control_->constructs.pop_back();
  builder_.place(exit.label);
}

void Lowering::branches(const Statement& statement, std::size_t position) {
  if (position == statement.arms.size()) return;
  const Arm& arm = statement.arms[position];
  if (arm.tests.empty()) return statements(arm.body);
  source_ = arm.source;
  builder_.location = source_->location;
  builder_.branch(scalar(arm.tests.front()), [&] { statements(arm.body); }, [&] { branches(statement, position + 1); });
}

void Lowering::select_case(const Statement& statement) {
  const Datum given = evaluate(statement.terms.front());
  const Expr selector = given.is_text() ? Expr() : builder_.stable(builder_.read(given), "selector");
  const std::function<void(std::size_t)> from = [&](std::size_t position) {
    if (position == statement.arms.size()) {
      for (const Arm& arm : statement.arms) {
        if (arm.tests.empty()) statements(arm.body);
      }
      return;
    }
    Expr matches = Expr::boolean(false);
    for (const Term& range : statement.arms[position].tests) {
      if (!selector && range.operands[0] && range.operands[0].name == range.operands[1].name && range.operands[1]) {
        matches = either(matches, are_equal_texts(given, evaluate(range.operands[0])));
        continue;
      }
      if (!selector) lower::refuse("a range of texts");
      const Expr low = range.operands[0] ? scalar(range.operands[0]) : Expr();
      const Expr high = range.operands[1] ? scalar(range.operands[1]) : Expr();
      const auto within = [&](Op op, const Expr& end) { return end ? fold(op, {selector, end}) : Expr::boolean(true); };
      matches = either(matches, low == high ? within(Op::Eq, low) : both(within(Op::Ge, low), within(Op::Le, high)));
    }
    builder_.location = statement.source->location;
    builder_.branch(matches, [&] { statements(statement.arms[position].body); }, [&] { from(position + 1); });
  };
  from(0);
}

void Lowering::while_loop(const Statement& statement, const Builder::Fill& body) {
  const Arm& arm = statement.arms.front();
  builder_.repeat([&] {
    const Target exit = control_->constructs.back().exit;
    if (!arm.tests.empty()) builder_.branch(negation(scalar(arm.tests.front())), [&] { go_to(exit); });
    if (!builder_.is_unreachable()) body();
  });
}

void Lowering::count_over(const Term& variable, const Term& range, bool keeps_value, const Builder::Fill& body) {
  const Datum counter = evaluate(variable);
  if (counter.type.base != TypeSpec::Base::Integer || counter.rank() > 0 || !range.is(Term::Kind::Range))
    lower::refuse("a loop whose variable is no integer");
  if (counter.thaw) return counter.thaw();
  Expr first = scalar(range.operands[0]);
  Expr last = scalar(range.operands[1]);
  const Expr given_step = scalar(range.operands[2]);
  const std::optional<std::int64_t> constant = given_step.as_int();
  if (constant == 0) throw Error("the loop's step is 0");
  if (!constant) builder_.note_step(given_step);
  const Expr step = builder_.stable(given_step, variable.name + "_step");
  const Expr place = counter.at({});
  const auto is_overwritten = [&](const Expr& bound) { return place.is(Op::Load) && mentions(bound, place.name()); };
  if (!constant || is_overwritten(first)) first = builder_.stable(first, variable.name + "_first");
  if (is_overwritten(last)) last = builder_.stable(last, variable.name + "_last");
  const Expr trips = constant == -1 ? first - last + 1 : fold(Op::FloorDiv, {last - first, step}) + 1;
  if (keeps_value) builder_.store(counter, {}, first + maximum(trips, Expr::integer(0)) * step);
  const auto iteration = [&](const Expr& value) {
    if (keeps_value) counters_.emplace_back(counter, value);
    builder_.with_value(counter, value, body);
    if (keeps_value) counters_.pop_back();
  };
  if (constant) return builder_.count(variable.name, first, last, *constant, iteration);
  builder_.count(variable.name, Expr::integer(0), trips - 1, 1,
                 [&](const Expr& trip) { iteration(first + trip * step); });
}

/// The first variable runs fastest.
void Lowering::concurrent_loops(const Statement& statement, std::size_t made, const Builder::Fill& body) {
  const std::vector<Term>& mask = statement.arms.front().tests;
  if (made == statement.terms.size())
    return builder_.branch(mask.empty() ? Expr::boolean(true) : scalar(mask.front()), body);
  const std::size_t variable = statement.terms.size() - made - 2;
  count_over(statement.terms[variable], statement.terms[variable + 1], false,
             [&] { concurrent_loops(statement, made + 2, body); });
}

void Lowering::scoped(const Statement& statement) {
  std::map<const Symbol*, Datum> names;
  for (std::size_t i = 0; i < statement.terms.size(); i += 2) {
    const auto symbol = statement.scope->by_name.find(statement.terms[i].name);
    if (symbol == statement.scope->by_name.end()) lower::refuse("this 'associate'");
    // Long lists name much that is never used, which then need not be passed.
    const Term& selector = statement.terms[i + 1];
    const bool is_plain = !any_term(
        selector, [](const Term& part) { return !part.is(Term::Kind::Member) && !part.is(Term::Kind::Variable); });
    if (is_plain && !is_named_in(statement.arms.front().body, symbol->first)) continue;
    Datum datum = designate(selector);
    const TypeSpec& type = symbol->second->entity.type;
    if (selector.is(Term::Kind::Number) && type.base == TypeSpec::Base::Real)
      datum = Datum::of(converted(stored_type(type), datum.at({})));
    names[symbol->second] = datum;
  }
  Frame& frame = open_frame(*statement.scope, frame_, &statement);
  frame.bound = std::move(names);
  const Override inside(frame_, &frame);
  if (statement.terms.empty()) declare_all();
  statements(statement.arms.front().body);
}

void Lowering::check_directives(const SourceStatement& source) {
  for (const std::string& directive : source.directives) {
    has_parallel_region_ =
        has_parallel_region_ || directive.starts_with("ompparallel") || directive.starts_with("omptarget");
    for (const std::string word :
         {"do", "sections", "single", "master", "masked", "workshare", "barrier", "critical", "atomic"}) {
      if (!has_parallel_region_ && directive.starts_with("omp" + word))
        lower::refuse("'!$omp " + word + "' in the caller's parallel region");
    }
  }
}

/// Leaves a statement to the Fortran: the program sets a flag, and the replacement then runs the original instead.
void Lowering::defer(const std::string& what, bool goes_on) {
  if (!builder_.may_be_skipped())
    throw Error(what + " is not supported where every call reaches it, only under a condition");
  const std::string warning =
      to_string(builder_.location) + ": " + what + " is left to the original, which serves each call that reaches it";
  if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(warning);
  const Datum flag = interface_.deferred();
  Expr condition = Expr::boolean(true);
  for (const Expr& part : builder_.conditions()) condition = both(condition, part);
  if (!condition.is_true() && builder_.is_invariant(condition)) {
    if (builder_.decision()) condition = both(builder_.decision(), condition);
    defers_if_ = either(defers_if_, condition);
    if (!goes_on) stops_if_ = either(stops_if_, condition);
    if (!goes_on) builder_.cut_off();
    return;
  }
  defers_late_ = true;
  builder_.store(flag, {}, Expr::integer(1));
  if (!goes_on) builder_.jump(finish_.label);
}

void Lowering::input_output(const Statement& statement) {
  const bool is_plain_write = !statement.terms.empty();
  if (is_plain_write && !statement.terms.front().is(Term::Kind::Number)) {
    const Datum unit = evaluate(statement.terms.front());
    if (unit.set_code) unit.set_code({});
    if (unit.is_text() && !unit.is_variable) return;
  }
  defer("'" + (statement.source->action().starts_with("print") ? "print" : statement.name) + "'", is_plain_write);
}

}  // namespace sdfuse::core::fortran
