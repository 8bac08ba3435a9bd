#pragma once

#include <cstdint>
#include <set>
#include <string>

namespace sdfuse::core::cuda {

/// Pieces of CUDA that generated code calls, each after those that it needs.
enum class Support : std::uint8_t {
  // For kernels.
  Shared,
  Values,
  Thread,
  WarpSync,
  WarpReduce,
  BlockReduce,
  FoldRun,
  Tree,
  Atomic,
  NarrowAtomic,
  Wide,
  // For the host.
  Launch,
  Fetch,
  Gemm,
  // For index arithmetic.
  Inverse,
  Fits,
  Quotient,
  Divide,
  Remainder,
};

/// The pieces that one source file uses.
class SupportLibrary {
 public:
  void use(Support piece);
  std::string device_text() const;
  std::string host_text() const;
  /// It must follow the helpers of expressions.
  std::string index_text() const;

 private:
  std::set<Support> used_;
};

}  // namespace sdfuse::core::cuda
