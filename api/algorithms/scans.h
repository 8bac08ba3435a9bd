#pragma once

#include <functional>

#include "analysis/target.h"
#include "graph/builder.h"
#include "graph/names.h"

// Prefix sums in three phases: the total of each chunk, the scan of those totals, and a scan within each chunk. The
// first and the last are maps over the chunks, so the work is linear and parallel.
namespace sdfuse::core::arrays {

class ScanWriter {
 public:
  ScanWriter(Builder& builder, NameSupply& names, Device device) : builder_(builder), names_(names), device_(device) {}

  /// All arrays are flat. `out` may be `x`.
  void scan(const ContainerPtr& out, const ContainerPtr& x, bool is_inclusive);
  void compact(const ContainerPtr& out, const ContainerPtr& x, const ContainerPtr& flags, const Expr& count);

 private:
  /// The U32 to add up at an index.
  using Term = std::function<Expr(const Expr& index)>;
  /// Writes what is done with the sum of the terms before an index.
  using Consumer = std::function<void(const Expr& index, const Expr& before)>;

  struct Chunk {
    Expr number;
    Expr begin;
    Expr end;
  };

  /// The first two phases: the sum of the terms before each chunk. That of all terms goes to `sum`, if given.
  ContainerPtr chunk_offsets(const Expr& length, const Term& term, const Expr& sum = {});
  void for_each_chunk(const Expr& length, const std::function<void(const Chunk&)>& body);
  Chunk chunk_at(const Expr& number, const Expr& length) const;
  std::int64_t chunk_length() const;

  /// These go through a chunk, and add its terms to `running`.
  void sweep(const Chunk& chunk, const Expr& running, const Term& term, const Consumer& consume);
  void sweep_in_order(const Chunk& chunk, const Expr& running, const Term& term, const Consumer& consume);
  void sweep_by_block(const Chunk& chunk, const Expr& running, const Term& term, const Consumer& consume);
  /// Scans each run of `length` values in place, on a thread of its own, and returns the runs' totals.
  ContainerPtr scan_runs(const ContainerPtr& values, std::int64_t runs, std::int64_t length);
  void compact_through_buffer(const Chunk& chunk, const Expr& offset, const Term& is_kept, const ContainerPtr& out,
                              const ContainerPtr& x);

  /// A map, which on CUDA has that level.
  void map(Mapping::Level level, const std::string& index, const Expr& begin, const Expr& end,
           const Builder::FillLoop& body);
  Expr local(const std::string& name, const Expr& value);

  Builder& builder_;
  NameSupply& names_;
  Device device_;
};

}  // namespace sdfuse::core::arrays
