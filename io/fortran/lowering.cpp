#include "io/fortran/lowering.h"

#include <algorithm>
#include <unordered_set>

#include "analysis/dependence.h"
#include "graph/linear.h"
#include "graph/make.h"
#include "graph/traverse.h"
#include "graph/validate.h"
#include "io/fortran/columns.h"
#include "io/lower/symbols.h"

namespace sdfuse::core::fortran {
namespace {

Body without_unused(const Body& body, const std::unordered_set<std::string>& used) {
  Body result = body;
  std::erase_if(result.locals, [&](const ContainerPtr& local) { return !used.contains(local->name); });
  for (NodePtr& node : result.nodes)
    node = map_bodies(node, [&](const Body& inner) { return without_unused(inner, used); });
  return result;
}

/// Division truncates, and loops may be empty, so both test signs. Those of the lengths of local arrays may be assumed.
Program with_known_signs(Program program) {
  const auto is_given = [&](const Expr& expr) {
    return !any_part(expr, [&](const Expr& part) {
      return part.is(Op::Load) || (part.is(Op::Variable) && std::ranges::count(program.symbols, part.name()) == 0);
    });
  };
  for (const ContainerPtr& local : program.body.locals) {
    for (const Expr& extent : local->shape) {
      const LinearForm form = LinearForm::of(extent);
      const bool is_range =
          form.constant == 1 && form.terms.size() == 2 && form.terms[0].coefficient * form.terms[1].coefficient == -1;
      const Expr condition = at_least(extent, Expr::integer(0));
      if ((extent.is(Op::Variable) || is_range) && is_given(extent) &&
          std::ranges::count(program.assumptions, condition) == 0)
        program.assumptions.push_back(condition);
    }
  }
  Solver solver(program);
  program.body = rewrite_exprs(program.body, [&](const Expr& expr) {
    return transform(expr, [&](const Expr& part) {
      const bool is_decided = part.is(Op::Select) && is_given(part.operand(0)) && solver.proves({}, part.operand(0));
      return is_decided ? part.operand(1) : part;
    });
  });
  return program;
}

Entity entity_named(const Scope& scope, const std::string& name, const Units& units) {
  const auto symbol = scope.by_name.find(name);
  if (symbol == scope.by_name.end()) throw Error("an alternate return is not supported");
  Entity entity = symbol->second->entity;
  if (symbol->second->has("PROCEDURE") && symbol->second->has("DUMMY"))
    entity.type = {.base = TypeSpec::Base::Other, .name = "procedure"};
  if (entity.type.base != TypeSpec::Base::Derived) return entity;
  entity.type.module = Units::module_of(units.type_of(*symbol->second));
  entity.type.name = units.type_of(*symbol->second).entity.name;
  return entity;
}

}  // namespace

Lowering::Lowering(Units& units, const Scope& entry, Findings& findings)
    : units_(units), entry_(entry), findings_(findings), builder_(findings), interface_(builder_, findings) {}

void Lowering::lower_entry() {
  const auto version = [&](const void* site) {
    Frame& frame = open_frame(entry_, nullptr, site);
    frame.is_entry = true;
    run_procedure(frame);
  };
  finish_ = {builder_.context.new_label()};
  if (const Expr test = findings_.direction) {
    builder_.split(test, [&](bool holds) { version(holds ? &findings_ : static_cast<const void*>(&entry_)); });
  } else {
    version(nullptr);
  }
  builder_.place(finish_.label);
  if (defers_if_.is_false()) return;
  builder_.at_start(
      [&] { builder_.branch(defers_if_, [&] { builder_.store(interface_.deferred(), {}, Expr::integer(1)); }); });
  builder_.only_if(negation(stops_if_));
}

Program Lowering::run(Routine& routine) {
  const Symbol& own = *entry_.own_symbol();
  const Block& code = units_.code_of(entry_);
  if (!code.empty()) builder_.location = code.front().source->location;
  Program program{.name = entry_.name};
  try {
    lower_entry();
    routine.dummies.clear();
    for (const std::string& formal : own.formals) routine.dummies.push_back(entity_named(entry_, formal, units_));
  } catch (const PlacedError&) {
    throw;
  } catch (const Error& error) {
    throw Error(builder_.location, error.what());
  }
  if (findings_.are_new) return program;
  const Body whole = builder_.finish();
  const Body body = bound_open_extents(builder_.context, without_dead_symbols(builder_.context, whole), whole);
  std::unordered_set<std::string> used;
  for_all_memlets(body, [&](const Expr& memlet, Use) { used.insert(memlet.name()); });
  program.body = without_unused(body, used);
  interface_.describe(program, routine);
  validate(program);
  require_no_state(program);

  routine.name = entry_.name;
  routine.module = entry_.parent == nullptr ? "" : entry_.parent->name;
  routine.is_pure = own.has("PURE");
  if (own.has("FUNCTION")) routine.result = Entity{.name = own.result, .type = own.entity.type};
  routine.defers_if = defers_if_;
  routine.defers_late = defers_late_;
  routine.home = entry_.file;
  if (!code.empty()) routine.head = code.front().source->gap;
  return with_plain_names(cut_at_columns(with_known_signs(program)));
}

}  // namespace sdfuse::core::fortran
