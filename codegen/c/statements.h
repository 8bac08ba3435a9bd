#pragma once

#include <string>
#include <string_view>
#include <unordered_set>

#include "codegen/c/expressions.h"
#include "codegen/c/writer.h"

namespace sdfuse::core {

/// Prints a body as sequential C++. A target overrides what it runs in another way.
class StatementPrinter {
 public:
  /// `scope` holds all that will be printed; it tells which transients nothing reads.
  StatementPrinter(const Body& scope, Identifiers& names, ExprPrinter& exprs, Writer& out);
  StatementPrinter(const StatementPrinter&) = delete;
  StatementPrinter& operator=(const StatementPrinter&) = delete;
  virtual ~StatementPrinter() = default;

  /// The declarations and the nodes, without braces.
  void print_body(const Body& body);
  /// Calls the function below for the node's kind.
  virtual void print_node(const Node& node);

 protected:
  /// A local variable, a local array of constant size, or a pointer to the container's slot.
  virtual void print_declaration(const Container& local);
  /// Whether a local may be declared by its first assignment, instead of through print_declaration and print_tasklet.
  virtual bool can_declare_late(const Container& /*local*/) const { return false; }
  /// Not atomic.
  virtual void print_tasklet(const Tasklet& tasklet);
  /// One iteration after another.
  virtual void print_loop(const Loop& loop);
  /// One member after another.
  virtual void print_pack(const Pack& pack);
  virtual void print_call(const Call& call);
  // Only a target can print these: here they throw InternalError.
  virtual void print_matmul(const MatMul& product);
  virtual void print_barrier();
  virtual void print_transfer(const Transfer& transfer);

  /// The loop's end, first stored in a constant if the body could change it.
  std::string evaluate_end(const Loop& loop);
  /// `for (int64_t i = begin; i < end; ++i)`
  std::string loop_header(const Loop& loop, const std::string& end);
  /// `double* const t = reinterpret_cast<double*>(bytes);`
  void declare_pointer(const Container& local, const std::string& bytes);
  /// `[[maybe_unused]] ` if nothing reads it.
  std::string_view unused_mark(const Container& local) const;

  Identifiers& names() { return names_; }
  ExprPrinter& exprs() { return exprs_; }
  Writer& out() { return out_; }

 private:
  void print_branch(const Branch& branch);

  Identifiers& names_;
  ExprPrinter& exprs_;
  Writer& out_;
  std::unordered_set<std::string> read_;
};

/// The `char*` that points to a slot of the workspace.
std::string slot_name(int slot);

}  // namespace sdfuse::core
