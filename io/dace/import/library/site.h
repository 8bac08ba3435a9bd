#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/dace/import/operations.h"

// DaCe's library nodes, as loops.
namespace sdfuse::core::dace::library {

/// One node, whose result goes to storage that no input shares.
struct Site {
  Frame& frame;
  Context& context;
  const DataNode& node;
  const SourceLocation& location;
  const Ports& ports;
  Section result;
  Body& body;

  /// Null if there is none.
  const Section* find_input(const std::string& connector) const;
  const Section& input(const std::string& connector) const;
  const Section& only_input() const;

  std::string property(const std::string& name, const std::string& otherwise = "") const;
  bool flag(const std::string& name) const { return property(name) == "True"; }
  Operand number(const std::string& name, const std::string& otherwise) const;
  std::vector<int> list(const std::string& name) const;

  /// Stores each element of `target`, which `value` is given with one index per dimension.
  void compute(const Section& target, const std::function<Operand(const Indices&)>& value) const;
  void fill(const Section& target, const Operand& value) const;
};

/// The element that NumPy's broadcasting pairs with these indices of a result.
Operand broadcast_value(const Section& section, const Indices& indices);

// elementwise.cpp
void axpy(const Site& site);
void broadcast(const Site& site);
void copy(const Site& site);
void fill(const Site& site);
void merge(const Site& site);
void shift(const Site& site);
void tensor_transpose(const Site& site);
void transpose(const Site& site);

// reductions.cpp
void all_true(const Site& site);
void any_true(const Site& site);
void count_true(const Site& site);
void locate_greatest(const Site& site);
void locate_least(const Site& site);
void norm(const Site& site);
void reduce(const Site& site);
/// GT4Py's reduction over a row of a neighbour table that may have gaps.
void reduce_neighbours(const Site& site);

// products.cpp
void dot(const Site& site);
void einsum(const Site& site);
void gemv(const Site& site);
void ger(const Site& site);
void matmul(const Site& site);
void tensor_dot(const Site& site);

// algorithms.cpp
void cholesky(const Site& site);
void fourier_transform(const Site& site);
void inverse(const Site& site);
void solve(const Site& site);

}  // namespace sdfuse::core::dace::library
