#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/cpu/vector_values.h"
#include "passes/schedule/cpu/traffic.h"

namespace sdfuse::core {

/// Prints a map as a loop over one register of iterations at a time. Branches and loops on which the lanes differ run
/// under masks, and are skipped where no lane takes part.
class VectorPrinter {
 public:
  /// The element that a store writes instead of its target, for the first lane.
  using Redirections = std::unordered_map<const Tasklet*, std::string>;

  VectorPrinter(const Loop& map, Identifiers& names, ExprPrinter& exprs, CpuMath& math, Writer& out);

  /// Each prefetch stands beside the first use of its array, so that the requests are spread over the body.
  void print(const std::string& begin, const std::string& end, std::vector<Prefetch> prefetches,
             const Redirections& redirections);

 private:
  /// What a write of a local must respect.
  struct Local {
    std::size_t conditions = 0;  ///< Those around its declaration.
    int loops = 0;               ///< Likewise.
    bool is_written = false;
  };

  void print_body(const Body& body);
  void print_node(const Node& node);
  void print_tasklet(const Tasklet& tasklet);
  void print_store(const Tasklet& tasklet, const Expr& value);
  void print_branch(const Branch& branch);
  void print_arm(const Body& body, const std::string& lanes, const Expr& condition);
  void print_loop(const Node& node);
  void print_break();
  void print_prefetches(const std::function<bool(const Prefetch&)>& is_due);
  bool must_keep_other_lanes(const std::string& local);
  const Mask& mask() const { return masks_.back(); }

  const Loop& map_;
  Uniformity uniformity_;
  Identifiers& names_;
  ExprPrinter& exprs_;
  Writer& out_;
  VectorValues values_;
  const Redirections* redirections_ = nullptr;
  std::vector<Prefetch> prefetches_;
  std::vector<Mask> masks_;
  std::vector<std::size_t> loop_masks_;  ///< For each loop around, where its masks start.
  std::vector<Expr> conditions_;         ///< What the masks stand for. A loop's is no expression.
  std::unordered_map<std::string, Local> locals_;
  std::unordered_map<std::string, std::vector<Expr>> read_only_if_;
};

}  // namespace sdfuse::core
