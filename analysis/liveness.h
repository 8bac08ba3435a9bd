#pragma once

#include <span>

#include "analysis/dependence.h"

// Which values a read can see, from the writes that surely come before it.
namespace sdfuse::core {

/// Whether each element that `read` touches has surely been written earlier by one of `writes`. All are sites of one
/// summary, and the first `pinned_depth` scopes stay in one iteration.
bool is_written_before(const Setting& setting, const Site& read, std::span<const Site> writes, int pinned_depth = 0);

/// A read of `storage` that may see a value from before the current iteration of the scope at `pinned_depth`, or for 0
/// from before the summarized subtree. Null if the storage is dead there.
const Site* exposed_read(const Setting& setting, const StorageEffects& storage, int pinned_depth = 0);

/// Whether each element that `access` touches is surely written by one of `writes`, which belong to other nodes of
/// its sequence.
bool is_covered_by(const Setting& setting, const Site& access, std::span<const Site* const> writes);

/// Whether a node of the sequence itself, which has no break, reads this very memlet whatever the data.
bool is_surely_read(const Body& body, const Expr& memlet);
bool is_surely_written(const Body& body, const Expr& memlet);

}  // namespace sdfuse::core
