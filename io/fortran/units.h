#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "io/fortran/syntax.h"

namespace sdfuse::core::fortran {

/// The program units of all files, and what each name in them refers to.
class Units {
 public:
  /// The source must outlive this.
  void add(std::string_view dump, const Source& source, std::size_t file);

  /// Those that may be entries.
  std::vector<const Scope*> procedures() const;
  /// By `name` or `module::name`, in any case. With no name, the only procedure that nothing else calls.
  const Scope& entry(const std::string& name, const std::string& file) const;
  const Block& code_of(const Scope& procedure);

  /// What a variable of the dump refers to. The statement decides between two that a `use` has renamed.
  static const Symbol& variable(const Term& term, const Scope& scope, const SourceStatement* statement);
  /// The same for a call. Null for an intrinsic procedure.
  static const Symbol* procedure(const std::string& name, const Scope& scope, const SourceStatement* statement);
  /// Null if its source was not given.
  const Scope* body_of(const Symbol& procedure) const;
  /// The declaration in the variable's own module, if that source was given. Otherwise the symbol itself.
  const Symbol& definition_of(const Symbol& variable) const;
  const Symbol& type_named(const std::string& name, const Scope& scope) const;
  /// Of a variable or member of derived type.
  const Symbol& type_of(const Symbol& variable) const;
  /// Whether any procedure of its module might change this module variable.
  bool may_change(const Symbol& variable);

  /// The module that a symbol belongs to. Empty if it is a procedure's.
  static std::string module_of(const Symbol& symbol);
  /// What `scope` calls a module variable. Empty if it cannot name it.
  static std::string name_in(const Scope& scope, const Symbol& variable);

 private:
  const Scope* unit(const std::string& name, bool is_module) const;

  std::vector<std::unique_ptr<Scope>> units_;
  std::map<const Scope*, Block> code_;
};

/// These look at any depth.
bool any_statement(const Block& block, const std::function<bool(const Statement&)>& test);
bool any_term(const Term& term, const std::function<bool(const Term&)>& test);

}  // namespace sdfuse::core::fortran
