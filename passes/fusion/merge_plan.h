#pragma once

#include <string>
#include <variant>
#include <vector>

#include "passes/fusion/fusion.h"
#include "passes/fusion/group.h"

// Whether and how two groups can become one: alignment guesses, legality proves, and profit weighs.
namespace sdfuse::core {

/// Two groups that might merge. The result keeps the receiver's coordinates.
struct Pairing {
  const Group& receiver;
  const Group& guest;
  bool guest_runs_first;
  const std::string* shared;  ///< The array that suggests it, or null for loops that merely have equal bounds.
  Merge merge;
  const Place& place;
  PassContext& context;
};

using Matches = std::vector<AxisMatch>;

/// Lines the axes up by the subscripts of the shared array, then by equal bounds. In the order of the receiver's axes.
Matches align(const Pairing& pairing);

/// The matches on which the groups may merge, with their shifts set by the dependences, as far as `merge` allows.
std::variant<Matches, Refusal> make_legal(const Pairing& pairing, Matches matches);

/// The bytes that the merge saves.
std::variant<double, Refusal> weigh(const Pairing& pairing, const Matches& matches);

/// An access of each group to the shared array: the receiver's, then the guest's. Writes are preferred.
std::pair<Touch, Touch> shared_accesses(const Pairing& pairing);

/// Calls `visit(receiver's, guest's)` for each piece of storage that both groups touch, until it returns false.
template <typename Visit>
void for_each_common(const Pairing& pairing, const Visit& visit) {
  const bool walks_guest = pairing.guest.storages().size() <= pairing.receiver.storages().size();
  for (const Touches& touches : (walks_guest ? pairing.guest : pairing.receiver).storages()) {
    const Touches* other = (walks_guest ? pairing.receiver : pairing.guest).find(touches.storage);
    if (other != nullptr && !(walks_guest ? visit(*other, touches) : visit(touches, *other))) return;
  }
}

}  // namespace sdfuse::core
