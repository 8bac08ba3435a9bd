#include <algorithm>
#include <numeric>

#include "graph/algebra.h"
#include "io/fortran/intrinsics.h"
#include "io/fortran/lowering.h"
#include "io/lower/limits.h"
#include "io/lower/symbols.h"

namespace sdfuse::core::fortran {

Datum Lowering::evaluate(const Term& term) {
  switch (term.kind) {
    case Term::Kind::Absent: return {};
    case Term::Kind::Number: return Datum::of(Expr::constant(term.value));
    case Term::Kind::Text: return literal(term.name);
    case Term::Kind::Variable:
      if (frame_->is_statement_function && frame_->actuals.contains(term.name)) return frame_->actuals.at(term.name);
      return variable(Units::variable(term, *frame_->scope, source_));
    case Term::Kind::Member: return member_of(evaluate(term.operands.front()), term.name);
    case Term::Kind::Element: return element(term);
    case Term::Kind::Operation: return operation(term);
    case Term::Kind::Call: return call_function(term);
    case Term::Kind::List: return list(term);
    case Term::Kind::ImpliedDo: return implied_do(term);
    case Term::Kind::Structure: return structure(term);
    case Term::Kind::Range: break;
  }
  lower::refuse("this expression");
}

/// A new record, so that its members have their declared types and bounds.
Datum Lowering::structure(const Term& term) {
  const Override value_only(is_binding_, false);
  const Symbol& type = units_.type_named(term.name, *frame_->scope);
  if (term.operands.size() != type.members.size()) lower::refuse("this structure constructor");
  Bindings members;
  for (std::size_t i = 0; i < type.members.size(); ++i) {
    const Datum& member = members[type.members[i].entity.name] = local(type.members[i], {}, &builder_.locals());
    if (term.operands[i] && !member.is_text()) assign(member, evaluate(term.operands[i]), {});
  }
  return {.type = {.base = TypeSpec::Base::Derived, .name = type.entity.name, .module = Units::module_of(type)},
          .member = [members](const Indices&, const std::string& name) {
            if (!members.contains(name)) lower::refuse("the member '" + name + "'");
            return members.at(name);
          }};
}

/// For a dummy argument, an associate name or a pointer: a variable stays one, and any other value is taken now.
Datum Lowering::designate(const Term& term) {
  const Override binding(is_binding_, true);
  Datum datum = evaluate(term);
  const bool names_data = term.is(Term::Kind::Variable) || term.is(Term::Kind::Element) || term.is(Term::Kind::Member);
  if (!datum.at || names_data) return datum;
  return datum.rank() == 0 ? Datum::of(builder_.stable(builder_.read(datum), "argument"))
                           : builder_.copy_of(datum, "argument");
}

Datum Lowering::element(const Term& term) {
  const Datum array = evaluate(term.operands.front());
  if (array.is_text()) return part_of_text(array);
  if (array.rank() + 1 != term.operands.size()) lower::refuse("subscripts on a constant of several dimensions");
  const bool is_section =
      std::ranges::any_of(term.operands, [](const Term& part) { return part.is(Term::Kind::Range); });
  const auto fixed = [&](const Expr& value) {
    return is_section || is_binding_ ? builder_.stable(value, "subscript") : value;
  };
  const auto given_or = [&](const Term& part, const Expr& otherwise) { return part ? fixed(scalar(part)) : otherwise; };
  Axes axes;
  std::vector<std::function<Expr(const Indices&)>> subscripts;
  for (std::size_t d = 0; d < array.rank(); ++d) {
    const Term& subscript = term.operands[d + 1];
    const Axis& whole = array.axes[d];
    const std::size_t own = axes.size();
    if (subscript.is(Term::Kind::Range)) {
      const Expr first = given_or(subscript.operands[0], whole.lower);
      const Expr last = given_or(subscript.operands[1], whole.lower + whole.extent - 1);
      const Expr step = given_or(subscript.operands[2], Expr::integer(1));
      Axis axis{.extent = step.as_int() == -1 ? first - last + 1 : fold(Op::FloorDiv, {last - first, step}) + 1};
      if (step.as_int() == 1) axis.origin = first - whole.lower + whole.origin;
      axis.capacity = whole.capacity ? whole.capacity : whole.extent;
      axis.is_assumed = whole.is_assumed && axis.extent == whole.extent;
      axes.push_back(axis);
      subscripts.emplace_back([=, start = first - whole.lower](const Indices& at) { return start + at[own] * step; });
    } else if (const Datum index = evaluate(subscript); index.rank() == 0) {
      subscripts.emplace_back([at = fixed(builder_.read(index)) - whole.lower](const Indices&) { return at; });
    } else {
      axes.push_back(index.axes.front());
      axes.back().lower = Expr::integer(1);
      subscripts.emplace_back([this, own, lower = whole.lower,
                               list = is_binding_ ? builder_.copy_of(index, "subscripts") : index](const Indices& at) {
        return builder_.read(list, {at[own]}) - lower;
      });
    }
  }
  const IndexMap to_own = [subscripts](const Indices& at) {
    Indices indices;
    indices.reserve(subscripts.size());
    for (const auto& subscript : subscripts) indices.push_back(subscript(at));
    return indices;
  };
  Datum result = remapped(array, axes, to_own);
  if (axes.empty() && is_binding_) {
    result.array = std::make_shared<const Datum>(array);
    result.position = to_own({});
  }
  return result;
}

Datum Lowering::operation(const Term& term) {
  if (term.name == "//") return {.type = {.base = TypeSpec::Base::Character}};
  const Override value_only(is_binding_, false);
  if (term.operands.empty()) lower::refuse("the operator '" + term.name + "'");
  std::vector<Datum> operands{evaluate(term.operands.front())};
  if (operands.front().is_text() && (term.name == "==" || term.name == "/=")) {
    const Expr are_equal = are_equal_texts(operands.front(), evaluate(term.operands.back()));
    return Datum::of(term.name == "==" ? are_equal : negation(are_equal));
  }
  const bool is_and = term.name == "AND";
  if ((is_and || term.name == "OR") && operands.front().rank() == 0 && term.operands.size() == 2) {
    // The second operand may be invalid where the first decides, as after `present`, so what it calls waits for that.
    const Expr first = builder_.read(operands.front());
    const Expr is_open = is_and ? first : negation(first);
    Datum second;
    lower::Flow steps = builder_.collect([&] {
      builder_.branch(is_open, [&] {
        second = evaluate(term.operands.back());
        if (second.rank() == 0) second = Datum::of(builder_.read(second));
      });
    });
    if (!second) return Datum::of(Expr::boolean(!is_and));
    if (steps.size() != 1 || steps.front().kind != lower::Step::Kind::If || !steps.front().body.empty())
      builder_.append(std::move(steps));
    operands = {Datum::of(first), second};
  } else {
    for (std::size_t i = 1; i < term.operands.size(); ++i) operands.push_back(evaluate(term.operands[i]));
  }
  return elementwise(builder_, operands, [name = term.name](const Values& values) { return operate(name, values); });
}

Datum Lowering::list(const Term& term) {
  std::vector<Datum> items;
  items.reserve(term.operands.size());
  for (const Term& item : term.operands) items.push_back(evaluate(item));
  if (std::ranges::any_of(items, &Datum::is_text)) return {.type = {.base = TypeSpec::Base::Character}};
  if (std::ranges::all_of(items, [](const Datum& item) { return item.rank() == 0; })) {
    Values values;
    values.reserve(items.size());
    for (const Datum& item : items) values.push_back(builder_.stable(builder_.read(item), "item"));
    return builder_.table(with_one_type(values), "list");
  }
  std::vector<Expr> ends{Expr::integer(0)};
  for (Datum& item : items) {
    for (Axis& axis : item.axes) axis.extent = builder_.length(axis.extent);
    ends.push_back(ends.back() + size_of(item.axes));
    if (item.rank() > 1) item = in_sequence(item, {{.extent = size_of(item.axes)}}, [](const Expr&) { return false; });
  }
  if (items.size() == 1) return elementwise(builder_, items, [](const Values& x) { return x.at(0); });
  // Each part is stored where it belongs, since one of them may call a function that must not run for the others.
  Builder::Locals& around = builder_.locals();
  Datum result;
  std::vector<std::size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  // The arrays go first, since a zero does not show the type.
  std::ranges::stable_partition(order, [&](std::size_t i) { return items[i].rank() > 0; });
  for (const std::size_t i : order) {
    builder_.over(items[i].axes, [&](const Indices& at) {
      const Expr value = builder_.read(items[i], at);
      if (!result) result = builder_.local_in(around, "list", value.type(), {{.extent = ends.back()}});
      builder_.store(result, {ends[i] + flat_index(items[i].axes, at)}, value);
    });
  }
  return result;
}

Datum Lowering::implied_do(const Term& term) {
  const std::vector<Term>& range = term.operands[2].operands;
  const Expr first = builder_.stable(scalar(range[0]), "first");
  const Expr step = builder_.stable(scalar(range[2]), "step");
  const Expr count = fold(Op::FloorDiv, {builder_.stable(scalar(range[1]), "last") - first, step}) + 1;
  const std::vector<Term>& items = term.operands[0].operands;
  if (items.size() != 1) lower::refuse("an implied do of several values");
  return {.axes = {{.extent = count}}, .at = [=, this, &term, &items, frame = frame_](const Indices& at) {
            const Override inside(frame_, frame);
            Expr value;
            builder_.with_value(evaluate(term.operands[1]), first + at[0] * step,
                                [&] { value = scalar(items.front()); });
            return value ? value : Expr::integer(0);
          }};
}

}  // namespace sdfuse::core::fortran
