#include <algorithm>

#include "io/fortran/intrinsics.h"
#include "io/fortran/lowering.h"
#include "io/lower/limits.h"

namespace sdfuse::core::fortran {
namespace {

/// The shape of the arrays among the arguments of an elemental procedure.
Axes common_axes(const Scope& callee, const std::vector<Datum>& actuals) {
  const auto array = std::ranges::max_element(actuals, {}, &Datum::rank);
  return callee.own_symbol()->has("ELEMENTAL") && array != actuals.end() ? array->axes : Axes{};
}

std::vector<Datum> elements_at(std::vector<Datum> actuals, const Axes& axes, const Indices& at) {
  for (Datum& actual : actuals) {
    if (actual.rank() > 0) actual = conformed(actual, axes);
    if (actual.rank() > 0 && actual.rank() != at.size()) lower::refuse("arguments of different ranks");
    if (actual.rank() > 0) actual = with_last_fixed(actual, at);
  }
  return actuals;
}

bool is_about_text(const std::string& name) {
  return std::ranges::any_of(std::array{"adjustl", "adjustr", "achar", "char", "repeat", "new_line"},
                             [&](const char* word) { return name == word; });
}

}  // namespace

std::vector<Datum> Lowering::actual_arguments(const Term& term) {
  std::vector<Datum> actuals;
  actuals.reserve(term.operands.size());
  for (const Term& operand : term.operands) {
    actuals.push_back(designate(operand));
    // The dump names the declared type's procedure, but an extension may have its own.
    if (actuals.back().type.is_polymorphic && source_ != nullptr &&
        source_->key.find(operand.name + "%") != std::string::npos) {
      lower::refuse("a procedure that is bound to the polymorphic '" + operand.name + "'");
    }
  }
  return actuals;
}

Datum Lowering::call_function(const Term& term) {
  const Symbol* function = Units::procedure(term.name, *frame_->scope, source_);
  if (function == nullptr) {
    const Intrinsic intrinsic(term.name);
    if (intrinsic.name == "allocated" && term.operands.size() == 1 && term.operands[0].is(Term::Kind::Variable)) {
      const Symbol* array = &Units::variable(term.operands[0], *frame_->scope, source_);
      for (const Frame* frame = frame_; frame != nullptr; frame = frame->host) {
        if (frame->is_allocated.contains(array)) return Datum::of(builder_.read(frame->is_allocated.at(array)));
      }
    }
    if (intrinsic.name == "trim" && term.operands.size() == 1) {
      const Datum text = evaluate(term.operands.front());
      return {.type = text.type, .code = text.code};
    }
    if (is_about_text(intrinsic.name)) return {.type = {.base = TypeSpec::Base::Character}};
    const Override value_only(is_binding_, false);
    std::vector<Datum> arguments;
    arguments.reserve(term.operands.size());
    for (const Term& operand : term.operands) arguments.push_back(evaluate(operand));
    if (auto result = call_elemental(builder_, intrinsic, arguments)) return *result;
    if (auto result = call_on_arrays(builder_, intrinsic, arguments)) return *result;
    lower::refuse("this use of the intrinsic function '" + intrinsic.name + "'");
  }
  if (function->has("STATEMENT-PROC")) return statement_function(*function, term);
  const Scope* callee = units_.body_of(*function);
  if (callee == nullptr || callee->own_symbol() == nullptr)
    throw Error("the function '" + term.name + "' cannot be inlined, since no file that was given defines it");
  const std::vector<Datum> actuals = actual_arguments(term);
  Axes axes = common_axes(*callee, actuals);
  if (axes.empty()) {
    Datum result = inline_call(*callee, actuals, &term);
    if (!result.at) return result;
    return elementwise(builder_, {result}, [](const Values& x) { return x.at(0); });
  }
  for (Axis& axis : axes) axis.lower = Expr::integer(1);
  return {.axes = axes, .at = [=, this, &term, frame = frame_](const Indices& at) {
            const Override inside(frame_, frame);
            return builder_.read(inline_call(*callee, elements_at(actuals, axes, at), &term));
          }};
}

void Lowering::call_subroutine(const Term& term) {
  const Symbol* subroutine = Units::procedure(term.name, *frame_->scope, source_);
  const Scope* callee = subroutine == nullptr ? nullptr : units_.body_of(*subroutine);
  if (callee == nullptr || callee->own_symbol() == nullptr) {
    return defer(subroutine == nullptr ? std::string("the call of an intrinsic subroutine")
                                       : "the call of '" + term.name + "', which no file that was given defines,",
                 false);
  }
  const std::vector<Datum> actuals = actual_arguments(term);
  const Axes axes = common_axes(*callee, actuals);
  builder_.over(axes, [&](const Indices& at) {
    inline_call(*callee, axes.empty() ? actuals : elements_at(actuals, axes, at), &term);
  });
}

Datum Lowering::statement_function(const Symbol& function, const Term& term) {
  if (function.formals.size() != term.operands.size()) lower::refuse("a call with the wrong number of arguments");
  const lower::Context::Level level(builder_.context);
  const Override value_only(is_binding_, false);
  Frame* host = &frame_of(function);
  Frame frame{.scope = host->scope, .host = host, .instance = frame_->instance, .is_statement_function = true};
  frame.instance.push_back(&term);
  for (std::size_t i = 0; i < function.formals.size(); ++i) {
    Expr value = scalar(term.operands[i]);
    // A zero takes the dummy's type.
    for (auto [at, end] = host->scope->by_name.equal_range(function.formals[i]); at != end; ++at) {
      if (at->second->entity.type.base == TypeSpec::Base::Real)
        value = converted(stored_type(at->second->entity.type), value);
    }
    const bool is_simple = value.is(Op::Load) || !is_float(value.type());
    frame.actuals[function.formals[i]] = Datum::of(is_simple ? value : builder_.stable(value, function.formals[i]));
  }
  // Its definition is the last statement before this one that starts like it.
  const SourceStatement* definition = nullptr;
  for (const SourceStatement& statement : host->scope->source->statements()) {
    if (&statement == source_ && definition != nullptr) break;
    if (statement.key.starts_with(function.entity.name + "(")) definition = &statement;
  }
  const Override defined_at(source_, definition);
  const Override inside(frame_, &frame);
  const Expr value = scalar(value_of(function));
  const TypeSpec& type = function.entity.type;
  return Datum::of(type.base == TypeSpec::Base::Real ? converted(stored_type(type), value) : value);
}

Datum Lowering::inline_call(const Scope& callee, const std::vector<Datum>& actuals, const void* site) {
  const lower::Context::Level level(builder_.context);
  if (std::ranges::count(active_, &callee) > 0) lower::refuse("the recursion of '" + callee.name + "'");
  const std::vector<std::string>& formals = callee.own_symbol()->formals;
  if (actuals.size() != formals.size())
    lower::refuse("calling '" + callee.name + "' with the wrong number of arguments");
  Frame* host = frame_;
  while (host != nullptr && (host->scope != callee.parent || host->is_statement_function)) host = host->host;
  Frame& frame = open_frame(callee, host, site);
  for (std::size_t i = 0; i < formals.size(); ++i) frame.actuals[formals[i]] = actuals[i];
  const SourceLocation caller = builder_.location;
  Datum result = run_procedure(frame);
  builder_.location = caller;
  return result;
}

/// Returns the result of a function.
Datum Lowering::run_procedure(Frame& frame) {
  const Block& code = units_.code_of(*frame.scope);
  Control control{.end = {builder_.context.new_label(), counters_.size()}};
  control.has_goto = any_statement(code, [](const Statement& statement) { return !statement.targets.empty(); });
  const Override inside(frame_, &frame);
  const Override jumps(control_, &control);
  const Override value_only(is_binding_, false);
  const Override no_statement(source_, static_cast<const SourceStatement*>(nullptr));
  active_.push_back(frame.scope);
  declare_all();
  statements(code);
  builder_.place(control.end.label);
  active_.pop_back();
  const Symbol& own = *frame.scope->own_symbol();
  if (!own.has("FUNCTION")) return {};
  if (own.result == own.entity.name) return variable(own);
  return evaluate({.kind = Term::Kind::Variable, .name = own.result, .scope = frame.scope->name});
}

}  // namespace sdfuse::core::fortran
