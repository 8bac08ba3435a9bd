#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "graph/type.h"
#include "runtime/random.h"

// What the generator knows at a point of the program: which elements hold values, and which it may write.
namespace sdfuse::core::fuzz {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  bool chance(double probability) { return random_.fraction() < probability; }
  /// From `low` to `high`, both included.
  int between(int low, int high) { return low + static_cast<int>(random_.below(high - low + 1)); }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[random_.below(std::ssize(choices))];
  }
  template <typename T>
  const T& one_of(const std::vector<T>& choices) {
    return choices[random_.below(std::ssize(choices))];
  }
  template <typename T>
  void shuffle(std::vector<T>& items) {
    for (int i = static_cast<int>(items.size()) - 1; i > 0; --i) std::swap(items[i], items[between(0, i)]);
  }

 private:
  Random random_;
};

/// `text + amount`, as text.
std::string plus(const std::string& text, int amount);

/// From `low` up to `size + high`. If `windowed`, from `first + low` up to `last + high`, where the inputs `first` and
/// `last` lie between 0 and the size.
struct Interval {
  std::string size;
  int least_size = 0;  ///< What the program assumes.
  int low = 0;
  int high = 0;
  bool windowed = false;

  std::string begin() const { return windowed ? plus("i64(first)", low) : std::to_string(low); }
  std::string end() const { return plus(windowed ? "i64(last)" : size, high); }
  int least_length() const { return windowed ? -1 : least_size + high - low; }
  Interval shifted(int amount) const { return {size, least_size, low + amount, high + amount, windowed}; }
};

struct Storage {
  std::string name;
  Type type = Type::F64;
  std::string role;
  std::vector<Interval> extents;
  bool flat = false;  ///< Declared with one dimension, and subscripted as `i * N + j`.
  bool read = false;
  int depth = 0;  ///< Of the block that declares it.
};

struct Dimension {
  Interval valid;
  std::string fixed;  ///< The only subscript that may be used here; empty if any in `valid` may.
  /// The subscript that the previous iteration wrote, and when there was one.
  std::string previous;
  std::string has_previous;
};

/// An array or scalar that holds values.
struct Variable {
  std::shared_ptr<Storage> storage;
  std::vector<Dimension> dimensions;
  bool writable = false;
  /// One dimension for each of the innermost loops, outermost first, that it outlives. Leaving the loop frees it.
  std::vector<int> spanned;

  std::vector<int> free_dimensions() const;
  std::string element(const std::vector<std::string>& subscripts) const;
  /// When all dimensions are fixed.
  std::string element() const;
};

struct Index {
  std::string text;
  Interval range;
};

struct Scope {
  std::vector<Variable> variables;
  std::vector<Index> indices;
};

}  // namespace sdfuse::core::fuzz
