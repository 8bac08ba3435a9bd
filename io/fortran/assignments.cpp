#include <algorithm>

#include "graph/algebra.h"
#include "graph/linear.h"
#include "io/fortran/intrinsics.h"
#include "io/fortran/lowering.h"
#include "io/lower/limits.h"

namespace sdfuse::core::fortran {
namespace {

/// Whether the steps may read an element of the target's array that another of their iterations stores.
bool reads_other_elements(const lower::Flow& steps, const Expr& target, const Indices& indices) {
  const auto is_fixed = [&](const Expr& subscript) {
    return !subscript.has_load() && !any_part(subscript, [&](const Expr& part) {
      return part.is(Op::Variable) &&
             std::ranges::any_of(indices, [&](const Expr& index) { return mentions(index, part.name()); });
    });
  };
  const auto is_other = [&](const Expr& part) {
    if (!part.is(Op::Load) || part.name() != target.name() || part == target) return false;
    for (std::size_t d = 0; d < part.operands().size(); ++d) {
      if (is_fixed(target.operand(d)) && constant_difference(part.operand(d), target.operand(d)).value_or(0) != 0)
        return false;
    }
    return true;
  };
  bool found = false;
  for_each_read(steps, [&](const Expr& expr) { found = found || any_part(expr, is_other); });
  return found;
}

Datum combined(Builder& builder, const Datum& outer, const Datum& mask, bool is_negated) {
  return elementwise(builder, {outer, mask}, [is_negated](const Values& x) {
    const Expr own = is_negated ? negation(x.back()) : x.back();
    return x.size() == 1 ? own : both(x.front(), own);
  });
}

bool has_user_call(const Term& term) {
  return any_term(term, [](const Term& part) { return part.is(Term::Kind::Call) && !part.name.starts_with('_'); });
}

}  // namespace

void Lowering::assignment(const Statement& statement, const Datum& mask) {
  const Term& left = statement.terms[0];
  const Term& right = statement.terms[1];
  const Datum target = evaluate(left);
  if (target.is_text()) {
    const bool is_copy = !target.is_variable && (right.is(Term::Kind::Text) || right.is(Term::Kind::Variable));
    if (target.set_code) target.set_code(is_copy ? code_in(evaluate(right), target.type) : Expr());
    if (target.set_text && right.is(Term::Kind::Text)) return target.set_text(right.name);
    // A local text can only be seen by statements that are left to the Fortran, which then runs from the start.
    if (target.is_variable || has_user_call(right)) defer("this character assignment", !has_user_call(right));
    return;
  }
  const Datum value = evaluate(right);
  // Fortran would give a whole allocatable array the shape of the value.
  const bool is_allocatable = left.is(Term::Kind::Variable)
                                  ? Units::variable(left, *frame_->scope, source_).entity.is_allocatable
                                  : left.is(Term::Kind::Member) && target.present && !target.present.is_true();
  if (is_allocatable && value.rank() == target.rank() && source_->action().find(")=") > source_->action().find('=')) {
    for (std::size_t d = 0; d < value.rank(); ++d) {
      if (!builder_.assume(equal(value.axes[d].extent, target.axes[d].extent)))
        lower::refuse("an assignment that may allocate its target anew");
    }
  }
  assign(target, value, mask);
}

void Lowering::assign(const Datum& target, const Datum& given, const Datum& mask) {
  if (target.member) {
    if (!given.member || mask) lower::refuse("this assignment to a record");
    if (target.rank() > given.rank())
      return builder_.over(target.axes, [&](const Indices& at) { assign(with_last_fixed(target, at), given, {}); });
    return assign_record(target, given, *types_.at(target.type.module + ":" + target.type.name));
  }
  if (target.thaw) return target.thaw();
  if (target.rank() == 0) return builder_.store(target, {}, builder_.read(given));
  Datum value = conformed(given, target.axes);
  if (value.rank() == 0) value = Datum::of(builder_.stable(builder_.read(value), "value"));
  builder_.note_conforming(value.axes, target.axes);
  Datum chosen = conformed(mask, target.axes);
  Expr stored;
  Indices loop_indices;
  const auto copy = [&](const Datum& to, const Datum& from) {
    builder_.over(target.axes, [&](const Indices& at) {
      loop_indices = at;
      builder_.branch(chosen ? builder_.read(chosen, at) : Expr::boolean(true), [&] {
        builder_.store(to, at, builder_.read(from, from.rank() == 0 ? Indices{} : at));
        stored = to.at(at);
      });
    });
  };
  lower::Flow direct = builder_.collect([&] { copy(target, value); });
  if (!stored || !reads_other_elements(direct, stored, loop_indices)) return builder_.append(std::move(direct));
  // All of the value is taken before any of it is stored.
  if (chosen) chosen = builder_.copy_of(chosen, "mask");
  const Datum buffer = builder_.local(stem_of(stored.name()) + "_new", stored.type(), target.axes);
  copy(buffer, value);
  copy(target, buffer);
}

void Lowering::assign_record(const Datum& target, const Datum& value, const Symbol& type) {
  for (const Symbol& member : type.members) {
    const std::string& name = member.entity.name;
    if (member.entity.is_dynamic())
      lower::refuse("assigning a record with the pointer or allocatable member '" + name + "'");
    const Datum part = member_of(target, name);
    if (part.set_code) part.set_code({});
    if (part.is_text() && part.is_variable) defer("this character assignment", true);
    if (!part.is_text()) assign(part, member_of(value, name), {});
  }
}

void Lowering::where(const Statement& statement, const Datum& outer) {
  const bool is_single = statement.arms.size() == 1 && statement.arms.front().body.size() == 1 &&
                         statement.arms.front().body.front().kind == Statement::Kind::Assign;
  Datum remaining = outer;
  for (const Arm& arm : statement.arms) {
    source_ = arm.source;
    builder_.location = source_->location;
    Datum mask = remaining;
    if (!arm.tests.empty()) {
      mask = combined(builder_, remaining, evaluate(arm.tests.front()), false);
      if (!is_single) mask = builder_.copy_of(mask, "mask");
      remaining = combined(builder_, remaining, mask, true);
    }
    for (const Statement& inner : arm.body) {
      source_ = inner.source;
      builder_.location = source_->location;
      if (inner.kind != Statement::Kind::Where && inner.kind != Statement::Kind::Assign)
        lower::refuse("this statement in a 'where'");
      inner.kind == Statement::Kind::Where ? where(inner, mask) : assignment(inner, mask);
    }
  }
}

void Lowering::forall(const Statement& statement) {
  const Arm& arm = statement.arms.front();
  if (arm.body.size() != 1 || arm.body.front().kind != Statement::Kind::Assign)
    lower::refuse("a 'forall' that is not one assignment");
  Expr stored;
  Indices indices;
  lower::Flow loops = builder_.collect([&] {
    concurrent_loops(statement, 0, [&] {
      for (std::size_t i = 0; i < statement.terms.size(); i += 2) indices.push_back(scalar(statement.terms[i]));
      const Datum target = evaluate(arm.body.front().terms.front());
      if (target.rank() > 0 || !target.at) lower::refuse("a 'forall' that assigns more than one number at a time");
      assignment(arm.body.front(), {});
      stored = target.at({});
    });
  });
  if (stored && stored.is(Op::Load) && reads_other_elements(loops, stored, indices))
    lower::refuse("a 'forall' that reads other elements of its target");
  builder_.append(std::move(loops));
}

const Symbol& Lowering::own_dynamic(const Term& term, const std::string& action) {
  const Term& whole = term.is(Term::Kind::Element) ? term.operands.front() : term;
  const Symbol* symbol = whole.is(Term::Kind::Variable) ? &Units::variable(whole, *frame_->scope, source_) : nullptr;
  if (symbol == nullptr || symbol->has("DUMMY") || !symbol->has("VARIABLE") || symbol->has("RESULT") ||
      symbol->has("EXPLICIT-SAVE") || symbol->has("IMPLICIT-SAVE") || !Units::module_of(*symbol).empty()) {
    lower::refuse(action + " of anything but a local variable");
  }
  return *symbol;
}

/// A pointer is another name for its target, until the end of the block in which it was assigned.
void Lowering::point(const Statement& statement) {
  const Symbol& pointer = own_dynamic(statement.terms[0], "pointer assignment");
  Frame& frame = frame_of(pointer);
  if (statement.terms[0].is(Term::Kind::Element)) lower::refuse("pointer assignment with bounds");
  if (control_->has_goto || (frame.bound.contains(&pointer) && frame.pointed[&pointer] != block_))
    lower::refuse("pointing '" + pointer.entity.name + "' at a target that depends on the path taken");
  frame.bound.erase(&pointer);
  if (!statement.terms[1]) return;
  const Datum target = designate(statement.terms[1]);
  if (!target.is_variable) lower::refuse("pointing at the result of a function");
  frame.bound[&pointer] = target;
  frame.pointed[&pointer] = block_;
}

/// An allocatable array is a local one, if all its allocations give it one shape.
void Lowering::allocate(const Statement& statement) {
  const bool frees = statement.kind == Statement::Kind::Deallocate;
  for (std::size_t i = 2; i < statement.terms.size(); ++i) {
    const Term& term = statement.terms[i];
    const Symbol& symbol = own_dynamic(term, frees ? "deallocation" : "allocation");
    Frame& frame = frame_of(symbol);
    if (frame.is_allocated.contains(&symbol)) builder_.store(frame.is_allocated.at(&symbol), {}, Expr::boolean(!frees));
    if (frees) continue;
    if (symbol.entity.is_pointer || !symbol.entity.type.is_number() || !term.is(Term::Kind::Element))
      lower::refuse("allocation of anything but an allocatable array of numbers, with its bounds,");
    Axes axes;
    for (std::size_t d = 1; d < term.operands.size(); ++d) {
      const Term& bounds = term.operands[d];
      const auto bound = [&](const Term& value) {
        return builder_.stable(scalar(value), symbol.entity.name + "_bound");
      };
      const Expr lower = bounds.is(Term::Kind::Range) ? bound(bounds.operands[0]) : Expr::integer(1);
      axes.push_back(Axis::between(lower, bound(bounds.is(Term::Kind::Range) ? bounds.operands[1] : bounds)));
    }
    const auto [entry, is_new] = frame.bound.try_emplace(&symbol);
    Datum& array = entry->second;
    const auto are_alike = [](const Axis& a, const Axis& b) { return a.lower == b.lower && a.extent == b.extent; };
    if (!is_new && !std::ranges::equal(axes, array.axes, are_alike))
      lower::refuse("allocating '" + symbol.entity.name + "' with several shapes");
    if (is_new) {
      array = builder_.local_in(*frame.locals, symbol.entity.name, stored_type(symbol.entity.type), axes);
      array.type = symbol.entity.type;
      array.present = {};
    }
    if (statement.terms[0]) assign(array, evaluate(statement.terms[0]), {});
  }
  if (statement.terms[1]) builder_.store(evaluate(statement.terms[1]), {}, Expr::integer(0));
}

}  // namespace sdfuse::core::fortran
