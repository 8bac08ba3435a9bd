#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "io/fortran/builder.h"

namespace sdfuse::core::fortran {

/// Makes arguments and symbols of the data that the routine shares with its caller.
class Interface {
 public:
  Interface(Builder& builder, Findings& findings) : builder_(builder), findings_(findings) {}

  /// `axes` are as declared, with the records' around it last. An extent that the caller decides is missing there.
  /// A record gets axes, but no members. The same data give the same result again.
  Datum share(Shared description, Axes axes);
  /// The flag of Routine::deferred.
  Datum deferred();

  /// Fills in the arguments, the symbols and their ranges, and the shared data.
  void describe(Program& program, Routine& routine) const;

 private:
  std::string claim(const std::string& wanted);
  std::string name_for(const Shared& shared, const std::string& key);
  Expr symbol(const std::string& name);
  Datum argument(Container container);
  Datum counter(const std::string& name);
  std::vector<Expr> settle_axes(Shared& shared, const std::string& stem, Axes& axes);
  void make_comparable(Datum& text, Shared& shared, const std::string& key);
  Datum number(Shared& shared, const std::string& key, const std::vector<Expr>& shape);

  Builder& builder_;
  Findings& findings_;
  std::deque<Shared> shared_;
  std::map<std::string, Datum> known_;
  std::set<std::string> names_;
  std::vector<std::string> symbols_;
  std::map<std::string, Type> symbol_types_;
  std::vector<ContainerPtr> arguments_;
  Datum deferred_;
};

}  // namespace sdfuse::core::fortran
