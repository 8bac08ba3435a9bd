#include "io/fortran/units.h"

#include <fmt/format.h>

#include <algorithm>

namespace sdfuse::core::fortran {
namespace {

using Candidates = std::vector<const Symbol*>;

/// `use m, only: b => a` beside another `a` makes two symbols that the dump writes alike.
const Symbol& only_one(Candidates candidates, const SourceStatement* statement) {
  const auto are_one = [&] {
    return std::ranges::all_of(candidates, [&](const Symbol* symbol) {
      return symbol == candidates.front() ||
             (!Units::module_of(*symbol).empty() && Units::module_of(*symbol) == Units::module_of(*candidates.front()));
    });
  };
  const std::string name = candidates.front()->entity.name;
  if (!are_one() && statement != nullptr) {
    const std::vector<std::string> words = statement->words();
    std::erase_if(candidates, [&](const Symbol* symbol) { return std::ranges::count(words, symbol->local_name) == 0; });
  }
  if (candidates.empty() || !are_one())
    throw Error("two things that are both declared as '" + name + "' in one statement are not supported");
  return *candidates.front();
}

bool is_data(const Symbol& symbol) {
  return !symbol.has("DERIVED") && !symbol.has("MODULE") && !symbol.has("LABEL") && !symbol.local_name.starts_with('@');
}

const Term& root_of(const Term& term) {
  return term.is(Term::Kind::Element) || term.is(Term::Kind::Member) ? root_of(term.operands.front()) : term;
}

}  // namespace

bool any_statement(const Block& block, const std::function<bool(const Statement&)>& test) {
  return std::ranges::any_of(block, [&](const Statement& statement) {
    return test(statement) ||
           std::ranges::any_of(statement.arms, [&](const Arm& arm) { return any_statement(arm.body, test); });
  });
}

bool any_term(const Term& term, const std::function<bool(const Term&)>& test) {
  return test(term) || std::ranges::any_of(term.operands, [&](const Term& part) { return any_term(part, test); });
}

void Units::add(std::string_view dump, const Source& source, std::size_t file) {
  for (auto& scope : read_dump(dump, source, file)) units_.push_back(std::move(scope));
}

std::vector<const Scope*> Units::procedures() const {
  std::vector<const Scope*> all;
  const auto add = [&](const Scope& scope) {
    const Symbol* own = scope.own_symbol();
    if (own != nullptr && !own->has("PROGRAM") && !scope.name.starts_with('_')) all.push_back(&scope);
  };
  for (const auto& scope : units_) {
    if (!scope->is_module()) add(*scope);
    for (auto child = scope->children.rbegin(); scope->is_module() && child != scope->children.rend(); ++child)
      add(**child);
  }
  return all;
}

const Scope& Units::entry(const std::string& name, const std::string& file) const {
  const std::vector<const Scope*> all = procedures();
  const auto full_name = [](const Scope* scope) {
    return scope->parent == nullptr ? scope->name : scope->parent->name + "::" + scope->name;
  };
  const auto is_named_elsewhere = [&](const Scope* scope) {
    return std::ranges::any_of(all, [&](const Scope* other) {
      return other != scope && std::ranges::any_of(other->code, [&](const std::string& line) {
               return line.find("CALL " + scope->name + " ") != std::string::npos ||
                      line.find(scope->name + "[") != std::string::npos;
             });
    });
  };
  std::vector<const Scope*> found = all;
  std::erase_if(found, [&](const Scope* scope) {
    return name.empty() ? is_named_elsewhere(scope)
                        : scope->name != lower_case(name) && full_name(scope) != lower_case(name);
  });
  if (found.size() == 1) return *found.front();
  if (all.empty()) throw Error(file + ": there is no subroutine or function");
  constexpr std::size_t kMostShown = 30;
  std::vector<std::string> names;
  for (const Scope* scope : found.empty() ? all : found)
    names.push_back(found.empty() || name.empty() ? scope->name : full_name(scope));
  if (names.size() > kMostShown) names.erase(names.begin(), names.end() - kMostShown);
  throw Error(fmt::format("{}: {}; choose the entry among {}", file,
                          name.empty()    ? "no entry is named"
                          : found.empty() ? "there is no procedure '" + name + "'"
                                          : "several procedures are called '" + name + "'",
                          fmt::join(names, ", ")));
}

const Block& Units::code_of(const Scope& procedure) {
  const auto found = code_.find(&procedure);
  return found != code_.end() ? found->second : code_.emplace(&procedure, read_code(procedure)).first->second;
}

std::string Units::module_of(const Symbol& symbol) {
  return !symbol.module.empty() ? symbol.module : symbol.scope->is_module() ? symbol.scope->name : "";
}

const Symbol& Units::variable(const Term& term, const Scope& scope, const SourceStatement* statement) {
  for (const Scope* holder = &scope; holder != nullptr; holder = holder->parent) {
    Candidates candidates;
    for (auto [at, end] = holder->by_name.equal_range(term.name); holder->name == term.scope && at != end; ++at) {
      if (is_data(*at->second)) candidates.push_back(at->second);
    }
    if (!candidates.empty()) return only_one(candidates, statement);
  }
  throw Error("gfortran's dump does not declare '" + term.name + "'");
}

const Symbol* Units::procedure(const std::string& name, const Scope& scope, const SourceStatement* statement) {
  if (name.starts_with('_')) return nullptr;
  Candidates candidates;
  for (const Scope* holder = &scope; holder != nullptr; holder = holder->parent) {
    bool hides_others = false;
    for (auto [at, end] = holder->by_name.equal_range(name); at != end; ++at) {
      const Symbol& symbol = *at->second;
      if (!symbol.has("PROCEDURE")) continue;
      hides_others = hides_others || symbol.local_name == name;
      if (!symbol.has("INTRINSIC") && !symbol.has("INTRINSIC-PROC")) candidates.push_back(&symbol);
    }
    if (hides_others) break;
  }
  return candidates.empty() ? nullptr : &only_one(candidates, statement);
}

const Scope* Units::unit(const std::string& name, bool is_module) const {
  const auto found = std::ranges::find_if(
      units_, [&](const auto& scope) { return scope->name == name && scope->is_module() == is_module; });
  return found == units_.end() ? nullptr : found->get();
}

const Scope* Units::body_of(const Symbol& procedure) const {
  const std::string& name = procedure.entity.name;
  if (procedure.has("DUMMY") || procedure.has("PROC-POINTER")) return nullptr;
  if (const Scope* holder = procedure.module.empty() ? procedure.scope : unit(procedure.module, true)) {
    for (const auto& child : holder->children) {
      if (child->name == name) return child.get();
    }
  }
  return procedure.has("MODULE-PROC") ? nullptr : unit(name, false);
}

const Symbol& Units::definition_of(const Symbol& variable) const {
  if (const Scope* module = unit(variable.module, true)) {
    for (auto [at, end] = module->by_name.equal_range(variable.entity.name); at != end; ++at) {
      if (at->second->module.empty() && is_data(*at->second)) return *at->second;
    }
  }
  return variable;  // NOLINT(bugprone-return-const-ref-from-parameter): symbols live in their scopes.
}

const Symbol& Units::type_named(const std::string& name, const Scope& scope) const {
  std::vector<const Scope*> holders;
  for (const Scope* holder = &scope; holder != nullptr; holder = holder->parent) holders.push_back(holder);
  for (const auto& other : units_) holders.push_back(other.get());
  for (const Scope* holder : holders) {
    Candidates candidates;
    for (auto [at, end] = holder->by_name.equal_range(name); at != end; ++at) {
      if (at->second->has("DERIVED")) candidates.push_back(at->second);
    }
    if (!candidates.empty()) return only_one(candidates, nullptr);
  }
  throw Error("gfortran's dump does not declare the type '" + name + "'");
}

const Symbol& Units::type_of(const Symbol& variable) const {
  const Symbol& type = type_named(variable.entity.type.name, *variable.scope);
  if (!variable.entity.type.is_polymorphic) return type;
  // gfortran wraps the declared type in one of its own, whose name ends in _t for a plain scalar.
  if (type.members.empty() || type.members.front().entity.rank != 0 || !type.entity.name.ends_with("_t"))
    throw Error("the polymorphic array, pointer or allocatable '" + variable.entity.name + "' is not supported");
  return type_named(type.members.front().entity.type.name, *variable.scope);
}

std::string Units::name_in(const Scope& scope, const Symbol& variable) {
  std::set<std::string> hidden;
  for (const Scope* holder = &scope; holder != nullptr; holder = holder->parent) {
    for (auto [at, end] = holder->by_name.equal_range(variable.entity.name); at != end; ++at) {
      const Symbol& symbol = *at->second;
      if (is_data(symbol) && module_of(symbol) == module_of(variable) && !hidden.contains(symbol.local_name))
        return symbol.local_name;
    }
    for (const Symbol& symbol : holder->symbols) hidden.insert(symbol.local_name);
  }
  return "";
}

bool Units::may_change(const Symbol& variable) {
  const std::string& name = variable.entity.name;
  const auto is_it = [&](const Term& term) {
    return root_of(term).is(Term::Kind::Variable) && root_of(term).name == name;
  };
  const auto passes_it = [&](const Term& term) {
    return term.is(Term::Kind::Call) && !term.name.starts_with("__") && std::ranges::any_of(term.operands, is_it);
  };
  const auto changes_it = [&](const Statement& statement) {
    using Kind = Statement::Kind;
    const auto passes = [&](const Term& term) { return any_term(term, passes_it); };
    if (std::ranges::any_of(statement.terms, passes)) return true;
    if (std::ranges::any_of(statement.arms, [&](const Arm& arm) { return std::ranges::any_of(arm.tests, passes); }))
      return true;
    if (statement.kind == Kind::Assign || statement.kind == Kind::Do) return is_it(statement.terms.front());
    return statement.arms.empty() ? std::ranges::count(statement.source->words(), name) > 0
                                  : statement.kind == Kind::Unknown || std::ranges::any_of(statement.terms, is_it);
  };
  const std::function<bool(const Scope&)> is_changed_in = [&](const Scope& scope) {
    const auto lists_it = [](const Symbol& symbol) { return symbol.has("NAMELIST"); };
    return std::ranges::any_of(scope.symbols, lists_it) || any_statement(code_of(scope), changes_it) ||
           std::ranges::any_of(scope.children, [&](const auto& child) { return is_changed_in(*child); });
  };
  try {
    return variable.has("TARGET") || is_changed_in(*variable.scope);
  } catch (const Error&) {
    return true;
  }
}

}  // namespace sdfuse::core::fortran
