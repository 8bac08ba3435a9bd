#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "codegen/cuda/report/warp.h"
#include "codegen/generate.h"

// What the generated host code does at given sizes, read from the scheduled graph that it was printed from.
namespace sdfuse::core::cuda {

/// A node of the host's code, and how often one call of the program reaches it.
struct HostSite {
  const Node* node = nullptr;
  double times = 0;
  bool is_guess = false;           ///< Data decide a figure, or a long loop was sampled.
  std::vector<const Node*> loops;  ///< The host's loops around it, outermost first.
};

/// Where launches differ, `blocks` and `bytes` are their means.
struct LaunchSite : HostSite {
  std::string kernel;
  int threads = 0;
  double blocks = 0;
  double bytes = 0;  ///< Of global memory, if each element moves once.
  /// The member of a pack that moves the most, or else the kernel itself.
  const Node* main_member = nullptr;
  double main_bytes = 0;
  WarpSample warp;  ///< Of that member, in the middle launch.
};

/// In the order in which each is first reached. What never runs at these sizes is left out.
struct LaunchList {
  std::vector<LaunchSite> launches;
  std::vector<HostSite> waits;  ///< Transfers and foreign calls.
  std::vector<HostSite> products;
};

/// `code` was generated from `scheduled`. `sizes` has every symbol, and may have scalar inputs.
LaunchList list_launches(const Program& scheduled, const GeneratedCode& code, const Sizes& sizes);

}  // namespace sdfuse::core::cuda
