#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/c/statements.h"
#include "codegen/cuda/index_printer.h"
#include "codegen/cuda/support.h"
#include "passes/schedule/cuda/kernel.h"

namespace sdfuse::core::cuda {

/// Prints what the blocks of one member of a kernel run.
class DevicePrinter : public StatementPrinter {
 public:
  /// With `is_flat` the kernel's blocks are launched along x alone, whatever the member's shape.
  DevicePrinter(const Node& member, bool is_flat, Identifiers& names, ExprPrinter& exprs, IndexPrinter& indices,
                SupportLibrary& support, Writer& out);

  /// `block` is the member's own block index.
  void print(const std::string& block);

 private:
  /// A thread's part of a reduction.
  struct Lane {
    const Tasklet* first;
    std::string name;
  };

  void print_declaration(const Container& local) override;
  bool can_declare_late(const Container& local) const override;
  void print_tasklet(const Tasklet& tasklet) override;
  void print_loop(const Loop& loop) override;
  void print_barrier() override;

  void print_atomic(const Tasklet& tasklet);
  bool print_wide_copy(const Loop& loop);
  void print_block_map(const Loop& map);
  void print_iterations(const Loop& map, bool is_single_pass);
  void print_runs(const Loop& map, const std::vector<Lane>& lanes);
  std::vector<Lane> declare_lanes(const Loop& map);
  void print_result(const Lane& lane, const std::string& total);
  std::string reduced(const Lane& lane);
  std::string idle_axes_test(const Loop& map) const;

  bool is_long(const Expr& value);
  void name_loads(const Expr& whole, const Expr& part, std::unordered_map<Expr, std::string>& named);
  std::string hoisted_end(const Loop& loop);
  Expr single_pass_test(const Loop& map, const Expr& end) const;
  std::string address(const Expr& element);
  void define_index(const Loop& loop, const std::string& begin, const std::string& count);
  std::string thread_index(int axis) const;
  std::string combined(const Tasklet& update, const std::string& a, const std::string& b);
  std::string functor(const Tasklet& update);

  KernelLayout layout_;
  bool is_flat_;
  IndexPrinter& indices_;
  SupportLibrary& support_;
  std::array<bool, 3> is_open_ = {};     ///< The axes of the block maps around the current node.
  std::set<std::string> set_at_length_;  ///< The scalars that a long statement assigns.
  std::map<const Tasklet*, std::string> lane_of_;
};

}  // namespace sdfuse::core::cuda
