#pragma once

#include <cstdint>
#include <vector>

#include "graph/container.h"
#include "runtime/array.h"

// The interpreter's form of expressions, in which every name has become an address.
namespace sdfuse::core {

class IndependenceWatch;

/// The memory of one declared container.
struct Storage {
  const Container* container = nullptr;
  Array array;
  std::int64_t loads = 0;
  std::int64_t stores = 0;
  IndependenceWatch* watch = nullptr;

  Value load(const std::byte* address);
};

/// Thrown by an access; the interpreter adds the place.
struct OutOfBounds {
  const Storage* storage;
  Extents subscripts;
};

struct Term {
  Op op = Op::Constant;
  Type type = Type::I64;
  Value constant;
  const std::int64_t* variable = nullptr;
  Storage* storage = nullptr;
  std::vector<Term> operands;
  std::int64_t evaluations = 0;

  Value evaluate();
  /// Of an I64 term, and faster.
  std::int64_t evaluate_index();
  /// Of a Load.
  Extents subscripts();
  std::byte* address();
};

/// Checks the bounds.
std::byte* address_of(Storage& storage, const Extents& subscripts);

/// Folds in the fixed tree order: runs of 256, padded with the identity, are halved until one value is left of each,
/// and so again with those values. There must be at least one.
Value fold_tree(Op resolve, std::vector<Value> values);

}  // namespace sdfuse::core
