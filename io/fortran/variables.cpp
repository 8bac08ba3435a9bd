#include <fmt/core.h>

#include <algorithm>

#include "analysis/liveness.h"
#include "io/fortran/intrinsics.h"
#include "io/fortran/lowering.h"
#include "io/lower/limits.h"

namespace sdfuse::core::fortran {
namespace {

using Base = TypeSpec::Base;

void require_plain(const Symbol& symbol) {
  static const std::set<std::string> kKnown = {"VARIABLE",      "PARAMETER",
                                               "PROCEDURE",     "UNKNOWN-FL",
                                               "DUMMY",         "RESULT",
                                               "DIMENSION",     "CONTIGUOUS",
                                               "ALLOCATABLE",   "POINTER",
                                               "TARGET",        "OPTIONAL",
                                               "VALUE",         "PROTECTED",
                                               "PUBLIC",        "PRIVATE",
                                               "DATA",          "USE-ASSOC",
                                               "USE-ONLY",      "USE-RENAME",
                                               "HOST-ASSOC",    "FUNCTION",
                                               "MODULE-PROC",   "INTERNAL-PROC",
                                               "CONTAINED",     "PURE",
                                               "IMPLICIT-PURE", "ELEMENTAL",
                                               "RECURSIVE",     "IMPLICIT-SAVE",
                                               "EXPLICIT-SAVE", "IMPLICIT-TYPE",
                                               "IN-NAMELIST",   "ALWAYS-EXPLICIT",
                                               "ASSOCIATE-VAR", "IFSRC-DECL",
                                               "THREADPRIVATE", "BIND",
                                               "CLASS-OK",      "REFERENCED",
                                               "AUTOMATIC",     "ARRAY-OUTER-DEPENDENCY",
                                               "ALLOC-COMP",    "POINTER-COMP",
                                               "EXTERNAL-PROC", "SUBREF-ARRAY-POINTER",
                                               "IS-BIND-C",     "IS-C-INTEROP",
                                               "UNTYPED",       "MOD-PROC",
                                               "IMPLIED-INDEX"};
  const std::string name = "'" + symbol.entity.name + "'";
  if (!symbol.fault.empty()) throw Error(name + " is not supported: " + symbol.fault);
  if (symbol.has("IN-COMMON")) lower::refuse(name + " in a common block");
  if (symbol.has("IN-EQUIVALENCE")) lower::refuse(name + " in an equivalence");
  if (symbol.has("SUBROUTINE") || symbol.has("EXTERNAL")) lower::refuse("the procedure " + name + " as an argument");
  for (const std::string& attribute : symbol.attributes) {
    if (!kKnown.contains(attribute)) lower::refuse(name + " with the attribute " + lower_case(attribute));
  }
}

Axes joined_axes(Axes own, const Axes& outer) {
  own.insert(own.end(), outer.begin(), outer.end());
  return own;
}

bool is_saved(const Symbol& symbol) {
  return symbol.has("EXPLICIT-SAVE") || symbol.has("IMPLICIT-SAVE") || symbol.has("DATA");
}

/// Whether the dump's entry for a procedure's own name stands for its result.
bool is_result_of(const Symbol& symbol, const Scope& scope) { return &symbol == scope.own_symbol(); }

}  // namespace

Lowering::Frame& Lowering::open_frame(const Scope& scope, Frame* host, const void* site) {
  Frame frame{.scope = &scope, .host = host, .locals = &builder_.locals()};
  if (frame_ != nullptr) frame.instance = frame_->instance;
  frame.instance.push_back(site);
  return frames_.emplace_back(std::move(frame));
}

Lowering::Frame& Lowering::frame_of(const Symbol& symbol) {
  for (Frame* frame = frame_; frame != nullptr; frame = frame->host) {
    if (!frame->is_statement_function && (frame->scope == symbol.scope || is_result_of(symbol, *frame->scope)))
      return *frame;
  }
  lower::refuse("the procedure '" + symbol.entity.name + "' as an argument");
}

/// Bounds and values are taken on entry, before the first statement can change what they depend on.
void Lowering::declare_all() {
  std::vector<const Symbol*> symbols;
  const Symbol* own = frame_->scope->own_symbol();
  for (const std::string& formal : own != nullptr ? own->formals : std::vector<std::string>{}) {
    for (auto [at, end] = frame_->scope->by_name.equal_range(formal); at != end; ++at) {
      const Symbol& symbol = *at->second;
      if (symbol.has("DUMMY") && !(frame_->is_entry && symbol.entity.is_optional)) symbols.push_back(&symbol);
    }
  }
  for (const Symbol& symbol : frame_->scope->symbols) {
    if (symbol.entity.is_allocatable && !symbol.has("DUMMY") && symbol.module.empty() && !is_saved(symbol)) {
      const Datum& flag = frame_->is_allocated[&symbol] =
          builder_.local(symbol.entity.name + "_allocated", Type::Bool, {});
      builder_.store(flag, {}, Expr::boolean(false));
    }
    const bool needs_entry = symbol.entity.rank > 0 || !symbol.value.empty() || symbol.entity.is_value;
    if (symbol.has("VARIABLE") && symbol.module.empty() && needs_entry && !is_saved(symbol) &&
        !symbol.entity.is_dynamic() && !(frame_->is_entry && symbol.entity.is_optional && !symbol.entity.is_value)) {
      symbols.push_back(&symbol);
    }
  }
  if (own != nullptr && own->has("FUNCTION") && own->entity.rank > 0 && own->result == own->entity.name)
    symbols.push_back(own);
  for (const Symbol* symbol : symbols) {
    try {
      variable(*symbol);
    } catch (const Error& error) {
      // What is wrong with an argument is wrong at the call.
      const bool is_given = symbol->has("DUMMY") && !frame_->is_entry;
      frame_->refused[symbol] = {error.what(), is_given ? builder_.location : SourceLocation{}};
    }
  }
}

Datum Lowering::variable(const Symbol& symbol) {
  if (symbol.has("PARAMETER") ||
      (!symbol.has("PROCEDURE") && (is_saved(symbol) || !Units::module_of(symbol).empty()))) {
    const Symbol& defined = units_.definition_of(symbol);
    if (const auto found = globals_.find(&defined); found != globals_.end()) return found->second;
    require_plain(defined);
    Datum made = defined.has("PARAMETER")            ? constant(defined, value_of(defined))
                 : Units::module_of(defined).empty() ? saved_variable(defined)
                                                     : module_variable(defined);
    return globals_[&defined] = std::move(made);
  }
  Frame& frame = frame_of(symbol);
  if (const auto found = frame.bound.find(&symbol); found != frame.bound.end()) return found->second;
  if (const auto found = frame.refused.find(&symbol); found != frame.refused.end()) {
    if (found->second.second.known()) builder_.location = found->second.second;
    throw Error(found->second.first);
  }
  if (!frame.being_bound.insert(&symbol).second) lower::refuse("the declaration of '" + symbol.entity.name + "'");
  const Override inside(frame_, &frame);
  Datum made = bind(symbol, frame);
  return frame.bound[&symbol] = std::move(made);
}

Datum Lowering::bind(const Symbol& symbol, Frame& frame) {
  const Entity& entity = symbol.entity;
  require_plain(symbol);
  if (symbol.has("DUMMY")) return dummy(symbol, frame);
  if (frame.is_entry && (symbol.has("RESULT") || symbol.has("FUNCTION"))) {
    if (entity.rank > 0 || entity.is_dynamic() || !entity.type.is_number())
      lower::refuse("an entry whose result is no number");
    Shared description{.path = {entity}, .visible_as = entity.name};
    description.path.front().is_intent_out = true;
    return shared(symbol, description, {});
  }
  if (entity.is_dynamic()) {
    frame.being_bound.erase(&symbol);
    lower::refuse("using '" + entity.name + "' where it is not surely allocated or associated");
  }
  const Datum made = local(symbol, {}, frame.locals);
  if (entity.rank == 0 && (entity.type.base == Base::Integer || entity.type.base == Base::Logical)) {
    Instance instance = frame.instance;
    instance.push_back(&symbol);
    builder_.track(made, instance);
  }
  initialize(made, symbol, value_of(symbol));
  return made;
}

Datum Lowering::dummy(const Symbol& symbol, Frame& frame) {
  const Entity& entity = symbol.entity;
  Datum actual =
      frame.is_entry ? shared(symbol, {.path = {entity}, .visible_as = entity.name}, {}) : frame.actuals[entity.name];
  if (!actual || entity.is_value) {
    // Only code that is never run can use an absent argument.
    Datum own = local(symbol, {}, frame.locals);
    own.present = actual ? actual.present : Expr::boolean(false);
    if (actual && !own.is_text()) assign(own, actual, {});
    if (actual && own.set_code) own.set_code(code_in(actual, own.type));
    return own;
  }
  if (entity.is_intent_out && entity.is_allocatable) lower::refuse("the allocatable result '" + entity.name + "'");
  if (entity.is_intent_out) initialize(actual, symbol, value_of(symbol));
  if (frame.is_entry || (entity.is_dynamic() && actual.rank() == static_cast<std::size_t>(entity.rank))) return actual;
  if (entity.type.base == Base::Character) return text_argument(actual, entity.type);
  Datum result = actual;
  if (!actual.is_variable && !actual.member) {
    const Type type = entity.type.base == Base::Logical ? Type::Bool : stored_type(entity.type);
    result = elementwise(builder_, {actual}, [type, name = entity.name](const Values& x) {
      const Expr value = converted(is_integer(type) ? Type::I64 : type, x.at(0));
      if (value != x[0] && x[0].as_int() != 0) lower::refuse("an argument of another type than '" + name + "'");
      return value;
    });
  } else if (actual.type.base != Base::Unknown && (actual.type.base != entity.type.base ||
                                                   (entity.type.is_number() && actual.type.kind != entity.type.kind))) {
    lower::refuse("an argument of another type than '" + entity.name + "'");
  }
  if (entity.rank == 0 && result.rank() > 0) lower::refuse("an array as the scalar '" + entity.name + "'");
  if (entity.rank == 0) return result;
  Axes axes = declared_axes(symbol);
  if (entity.shape != Shape::AssumedShape)
    return in_sequence(result, axes, [&](const Expr& condition) { return builder_.assume(condition); });
  if (result.rank() != axes.size()) lower::refuse("a list of values as the array '" + entity.name + "'");
  for (std::size_t d = 0; d < axes.size(); ++d) result.axes[d].lower = axes[d].lower;
  result.is_list = false;
  return result;
}

Datum Lowering::module_variable(const Symbol& defined) {
  Shared description{.module = Units::module_of(defined), .path = {defined.entity}};
  description.visible_as = Units::name_in(entry_, defined);
  if (defined.module.empty()) {
    const auto& statements = defined.scope->source->statements();
    const auto is_start = [&](const SourceStatement& statement) {
      return statement.key == "module" + description.module;
    };
    bool is_hidden_by_default = false;
    int types = 0;
    for (auto at = std::ranges::find_if(statements, is_start);
         at != statements.end() && !at->key.starts_with("endmodule"); ++at) {
      if (at->key.starts_with("type") && !at->key.starts_with("type(")) ++types;
      if (at->key.starts_with("endtype")) --types;
      is_hidden_by_default = is_hidden_by_default || (at->key == "private" && types == 0);
    }
    description.is_private = defined.has("PRIVATE") || (is_hidden_by_default && !defined.has("PUBLIC"));
  }
  const Term& value = value_of(defined);
  const bool is_table = defined.entity.rank > 0 || description.visible_as.empty();
  if (value && description.is_private && is_table && defined.entity.type.is_number() && !units_.may_change(defined))
    return constant(defined, value);
  if (value.is(Term::Kind::Number) && defined.entity.rank == 0) description.initial = value.value;
  return shared(defined, description, {});
}

/// One that is never written is a constant. Any other must not carry a value from call to call.
Datum Lowering::saved_variable(const Symbol& symbol) {
  const Term& value = value_of(symbol);
  if (symbol.entity.type.base == Base::Character) return saved_text(symbol);
  if (!symbol.entity.type.is_number() || symbol.entity.is_dynamic())
    lower::refuse("the saved record or pointer '" + symbol.entity.name + "'");
  const std::string key = fmt::format("{}", static_cast<const void*>(&symbol));
  if (value && !findings_.written.contains(key)) {
    Datum result = constant(symbol, value);
    result.type = symbol.entity.type;
    result.is_variable = true;
    result.thaw = [this, key] { findings_.note_written(key); };
    return result;
  }
  Datum result;
  builder_.at_start([&] {
    result = local(symbol, {}, &builder_.locals());
    saved_.emplace_back(builder_.locals().back(), symbol.entity.name);
  });
  return result;
}

void Lowering::require_no_state(const Program& program) const {
  if (saved_.empty()) return;
  const Effects effects(program.body);
  Solver solver(program);
  const Facts facts;
  for (const auto& [container, name] : saved_) {
    const StorageEffects* storage = effects.find(*container);
    const Site* read = storage == nullptr ? nullptr : exposed_read(setting_in(effects, solver, facts), *storage);
    if (read == nullptr) continue;
    throw Error(read->node->origin.location, "'" + name +
                                                 "' may keep a value from the call before, which is not supported; "
                                                 "make it a module variable, or give it no initial value");
  }
}

const Term& Lowering::value_of(const Symbol& symbol) {
  if (const auto found = values_.find(&symbol); found != values_.end()) return found->second;
  LineReader line(symbol.value);
  try {
    if (symbol.has("STATEMENT-PROC") && source_ != nullptr) line.set_unnamed_calls(unnamed_calls_in(*source_));
    Term value = line.at_end() ? Term{} : line.term();
    line.expect_end();
    return values_[&symbol] = std::move(value);
  } catch (const Error& error) {
    throw Error("the value of '" + symbol.entity.name + "' is not supported: " + error.what());
  }
}

Datum Lowering::constant(const Symbol& symbol, const Term& value) {
  const Entity& entity = symbol.entity;
  if (entity.type.base == Base::Character) return {.type = entity.type};
  if (entity.type.base == Base::Derived && entity.rank == 0 && value.is(Term::Kind::Structure)) {
    const Symbol& type = units_.type_of(symbol);
    return record(symbol, {.type = entity.type}, [this, &type, &value](const Symbol& member) {
      const std::size_t position = &member - type.members.data();
      if (position >= value.operands.size()) lower::refuse("the constant '" + member.entity.name + "'");
      return constant(member, value.operands[position]);
    });
  }
  const Type stored = entity.type.base == Base::Logical ? Type::Bool : stored_type(entity.type);
  Values values;
  const std::function<void(const Term&)> add = [&](const Term& term) {
    if (term.is(Term::Kind::List)) return static_cast<void>(std::ranges::for_each(term.operands, add));
    if (!term.is(Term::Kind::Number)) lower::refuse("the initial value of '" + entity.name + "'");
    values.push_back(converted(is_integer(stored) ? Type::I64 : stored, Expr::constant(term.value)));
  };
  add(value);
  const Axes axes = declared_axes(symbol);
  // The dump gives a repeated value once, and does not say which elements have none.
  if (values.size() == 1) return {.axes = axes, .at = Datum::of(values.front()).at};
  if (size_of(axes).as_int() != std::ssize(values))
    lower::refuse("giving only some elements of '" + entity.name + "' a value, or with a named repeat count,");
  return remapped(builder_.table(values, entity.name), axes,
                  [axes](const Indices& at) { return Indices{flat_index(axes, at)}; });
}

void Lowering::initialize(const Datum& target, const Symbol& symbol, const Term& value) {
  if (!value || target.is_text() || symbol.entity.is_dynamic()) return;
  if (!target.member) return assign(target, constant(symbol, value), {});
  if (target.rank() > 0)
    return builder_.over(target.axes,
                         [&](const Indices& at) { initialize(with_last_fixed(target, at), symbol, value); });
  const Symbol& type = units_.type_of(symbol);
  if (!value.is(Term::Kind::Structure) || value.operands.size() != type.members.size())
    lower::refuse("the initial value of '" + symbol.entity.name + "'");
  for (std::size_t i = 0; i < type.members.size(); ++i) {
    const Symbol& member = type.members[i];
    if (member.entity.is_allocatable && symbol.has("DUMMY"))
      lower::refuse("'" + symbol.entity.name + "' with intent(out) and allocatable members");
    if (value.operands[i]) initialize(member_of(target, member.entity.name), member, value.operands[i]);
  }
}

Axes Lowering::declared_axes(const Symbol& symbol) {
  const Override unknown(source_, static_cast<const SourceStatement*>(nullptr));
  Axes axes;
  for (int d = 0; d < symbol.entity.rank; ++d) {
    const auto bound = [&](const Term& term) { return builder_.stable(scalar(term), symbol.entity.name + "_bound"); };
    const Expr lower = symbol.lower[d] ? bound(symbol.lower[d]) : Expr::integer(1);
    axes.push_back(symbol.upper[d] ? Axis::between(lower, bound(symbol.upper[d]))
                                   : Axis{.lower = lower, .origin = lower});
  }
  return axes;
}

Datum Lowering::record(const Symbol& symbol, Datum shell, const std::function<Datum(const Symbol&)>& make) {
  const Symbol& type = units_.type_of(symbol);
  shell.type.name = type.entity.name;
  shell.type.module = Units::module_of(type);
  types_[shell.type.module + ":" + shell.type.name] = &type;
  shell.member = [&type, make, made = std::make_shared<Bindings>()](const Indices& at, const std::string& name) {
    if (!made->contains(name)) {
      const auto member =
          std::ranges::find_if(type.members, [&](const Symbol& each) { return each.entity.name == name; });
      if (member == type.members.end()) lower::refuse("the member '" + name + "'");
      require_plain(*member);
      made->emplace(name, make(*member));
    }
    return with_last_fixed(made->at(name), at);
  };
  return shell;
}

Datum Lowering::local(const Symbol& symbol, const Axes& outer, Builder::Locals* locals) {
  const Entity& entity = symbol.entity;
  if (entity.type.base == Base::Character)
    return entity.rank == 0 && !symbol.local_name.empty() ? local_text(symbol, *locals) : Datum{.type = entity.type};
  if (entity.is_dynamic() && symbol.local_name.empty())
    lower::refuse("the pointer or allocatable member '" + entity.name + "' of a local record");
  Axes axes = joined_axes(declared_axes(symbol), outer);
  for (Axis& axis : axes) axis.extent = axis.extent ? axis.extent : Expr::integer(0);
  if (entity.type.base == Base::Derived) {
    return record(symbol, {.type = entity.type, .axes = axes, .is_variable = true},
                  [this, axes, locals](const Symbol& member) { return local(member, axes, locals); });
  }
  const bool is_index = entity.type.base == Base::Integer && axes.empty();
  const Type stored = stored_type(entity.type);
  Datum result = builder_.local_in(*locals, entity.name,
                                   entity.type.base == Base::Logical ? Type::Bool
                                   : is_index                        ? Type::I64
                                                                     : stored,
                                   axes);
  result.type = entity.type;
  return result;
}

Datum Lowering::shared(const Symbol& symbol, Shared description, const Axes& outer) {
  if (symbol.entity.type.base == Base::Derived) {
    TypeSpec& type = description.path.back().type;
    type.name = units_.type_of(symbol).entity.name;
    type.module = Units::module_of(units_.type_of(symbol));
  }
  Datum result = interface_.share(description, joined_axes(declared_axes(symbol), outer));
  if (symbol.entity.type.base != Base::Derived) return result;
  description.initial.reset();
  return record(symbol, result, [this, description, axes = result.axes](const Symbol& member) {
    Shared inner = description;
    inner.path.push_back(member.entity);
    return shared(member, inner, axes);
  });
}

}  // namespace sdfuse::core::fortran
