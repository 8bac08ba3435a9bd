#pragma once

#include "analysis/bounds/symbolic.h"
#include "passes/schedule/cpu/wave.h"

namespace sdfuse::core::cpu {

/// The compact storage of a transient that only a wave uses. For each seam it has the blocks around that seam, and then
/// a few that all other blocks of the following chunk take in turn, so that they stay in cache.
class Ring {
 public:
  /// Nothing unless every access follows the rows of its stage.
  static std::optional<Ring> of(const ContainerPtr& container, const WavePlan& plan, const Place& place,
                                Analyses& analyses);

  /// How many blocks beyond the stage's own an access of that stage goes.
  std::int64_t blocks_ahead(const Expr& memlet, const WaveStage& stage) const;

  /// By how many blocks storage moves those around a seam, which lies at the block `middle`.
  Expr shift_at_seam(const Expr& seam, const Expr& middle) const;
  /// The same for one block of the chunk from `begin` to `end`.
  Expr shift_in_chunk(const Expr& block, const Expr& chunk, const Expr& begin, const Expr& end) const;
  /// The same for an access from one of the plan's ends.
  Expr shift_at_ends(const Expr& memlet, const Expr& chunks) const;
  /// The first subscript of an access, once its block has moved.
  Expr moved(const Expr& memlet, const Expr& shift) const;

  /// The first extent for this many chunks.
  Expr rows(const Expr& chunks) const;

 private:
  explicit Ring(const WavePlan& plan) : plan_(&plan) {}
  bool keep_ends(const Container& container, const Place& place, Analyses& analyses);
  Expr row_of(const Expr& subscript) const { return subscript - origin_ - plan_->first_row(); }
  std::int64_t period() const { return before_ + after_ + turns_; }

  const WavePlan* plan_;
  std::int64_t origin_ = 0;  ///< The first subscript in row 0.
  std::int64_t before_ = 0;  ///< The blocks that are kept on either side of a seam.
  std::int64_t after_ = 0;
  std::int64_t turns_ = 0;
};

}  // namespace sdfuse::core::cpu
