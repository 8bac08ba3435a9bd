#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "passes/context.h"
#include "passes/plan.h"

// The rules that fuse the nodes of one sequence.
namespace sdfuse::core {

/// What a merge by domain may give up. Each level includes the one before, up to SomeMaps.
enum class Merge : std::uint8_t {
  SameDomain,  ///< Nothing: a producer and a consumer whose maps match exactly.
  AllMaps,     ///< All maps line up, but bounds may need guards, and a shared input is enough.
  SomeMaps,    ///< Only some maps line up. The others move inside.
  Ordered,     ///< One loop of each merges into an ordered loop, shifted as far as dependences need.
  Embed,       ///< A statement becomes one guarded iteration of a loop.
};

/// Merges loops that any number of other nodes may separate, the most shared bytes first, until no pair is left.
Body fuse_by_domain(const Body& body, const Place& place, PassContext& context, Merge merge);

/// The query for one pair of those. `shared` names the storage that lines them up, if any does.
Answer plan_merge(const Sequence& sequence, std::size_t first, std::size_t second, const std::string* shared,
                  Merge merge);

/// Why no level of Merge may join the nodes at these two positions, whatever the profit. `context` must be explaining.
std::optional<Refusal> obstacle_to_merging(const Body& body, std::size_t first, std::size_t second, const Place& place,
                                           PassContext& context);

/// Moves maps outward through the ordered loop around them, with copies of its cheap private statements.
Answer plan_lift(const Sequence& sequence, std::size_t position);

enum class Recompute : std::uint8_t {
  ClearGain,  ///< Only into maps, and only where that is well ahead of storing the array.
  AnyGain,    ///< For what the other rules have left.
};

/// Computes transients where they are read.
Body recompute_transients(const Body& body, const Place& place, PassContext& context, Recompute policy);
/// The query for one of them.
Answer plan_recompute(const Sequence& sequence, const Container& array, Recompute policy);

/// Splits an update in place of several transients into its value and a copy, so that one array crosses the cut.
Answer plan_buffer(const Sequence& sequence, std::size_t position);

/// Computes the producers of a stencil per tile of it, into buffers with a halo.
Body tile_stencils(const Body& body, const Place& place, PassContext& context);
/// The query for the stencil at `last`. It leaves alone the nodes that `earlier` has replaced.
Answer plan_tile(const Sequence& sequence, std::size_t last, const Edits& earlier = {});

/// Brings the nodes into the order that pack_maps would give them.
Body gather_maps(const Body& body, const Place& place, PassContext& context);
/// Puts independent maps into packs, as early as their dependences allow.
Body pack_maps(const Body& body, const Place& place, PassContext& context);
/// The query for the independent maps that stand side by side from `first` on.
Answer plan_pack(const Sequence& sequence, std::size_t first);
/// Puts the members of each pack back into their sequence, where the other rules see them.
Body dissolve_packs(const Body& body, const Place& place, PassContext& context);

}  // namespace sdfuse::core
