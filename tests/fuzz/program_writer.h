#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tests/fuzz/scope.h"

namespace sdfuse::core::fuzz {

struct LoopPlan {
  Interval range;
  bool ordered = false;
  bool descends = false;
  /// No iteration touches what another writes. That holds for every map, and makes a `for` one that could be a map.
  bool independent = false;
  std::int64_t step = 1;
  std::string floor;    ///< A further lower bound on the index, if any.
  std::string ceiling;  ///< A further upper one.
  std::string origin;   ///< What is added to both bounds, and taken off the index again.
  /// A test of the index around the body, if the loop has one.
  std::function<std::string(const std::string& index)> guard;
  bool is_open_ended = false;  ///< It runs to `ceiling`, and breaks at the end of its range.
  bool is_cut = false;         ///< Those bounds or that test may leave out iterations.
  std::string stops_at;        ///< An outer index to end before, instead of the range's end.
  bool may_break = false;
  /// A variable in scope, and its dimension that the index is to go through.
  std::optional<std::pair<int, int>> keeps_writable;

  bool is_complete() const { return step == 1 && stops_at.empty() && !may_break && !is_cut; }
};

/// Writes a program block by block, and keeps the Scope true: entering an independent loop ties each variable that
/// stays writable to the index, and leaving a block forgets what it did not surely write.
class ProgramWriter {
 public:
  explicit ProgramWriter(Dice& dice) : dice_(dice) {}

  const Scope& scope() const { return scope_; }
  int depth() const { return static_cast<int>(blocks_.size()) - 1; }

  void add_argument(Type type, const std::vector<Interval>& shape, bool writable, bool flat);
  /// Declares a transient with these free dimensions, and perhaps fixed ones through which it outlives enclosing loops.
  Variable new_variable(Type type, const std::vector<Interval>& domain, bool flat);
  /// Makes a variable readable, once all of it is written.
  void publish(const Variable& variable) { scope_.variables.push_back(variable); }

  void line(const std::string& text);
  void loop(const LoopPlan& plan, const std::function<void(const std::string& index)>& body);
  /// One map through two ranges from 0. The body gets its index, the row and the column, and may only assign.
  void flat_map(const Interval& rows, const Interval& columns,
                const std::function<void(const std::string&, const std::string&, const std::string&)>& body);
  void branch(const std::string& condition, const std::function<void()>& then, const std::function<void()>& otherwise);
  /// Ends after a few rounds at the latest.
  void repeat_while(const std::string& condition, const std::function<void()>& body);

  /// The text, with each array that nothing has read as an output.
  std::string finish(int least_size, bool has_extremes);

 private:
  struct Block {
    std::optional<LoopPlan> loop;
    std::string index;
    std::string text;
    std::vector<std::shared_ptr<Storage>> locals;
  };

  /// Returns the variables that the block added.
  std::vector<Variable> block(const std::string& head, Block inner, const std::function<void()>& body);
  void tie_to(const LoopPlan& plan, const std::string& index);
  std::shared_ptr<Storage> declare(Storage storage, int outlived_loops);

  Dice& dice_;
  Scope scope_;
  std::vector<Block> blocks_ = std::vector<Block>(1);
  /// Scalars of the outermost block whose values are no longer needed.
  std::vector<std::shared_ptr<Storage>> spare_scalars_;
  int names_ = 0;
};

}  // namespace sdfuse::core::fuzz
