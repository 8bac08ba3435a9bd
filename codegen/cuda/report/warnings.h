#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/cuda/report/launches.h"

namespace sdfuse::core::cuda {

enum class Weakness : std::uint8_t {
  NarrowGrid,
  OneThread,
  WaitInLoop,
  ManyLaunches,
  Uncoalesced,
  Misaligned,
  Arithmetic,
  Indirect
};
std::string_view name_of(Weakness weakness);

struct LaunchWarning {
  Weakness weakness = Weakness::NarrowGrid;
  std::string kernel;  ///< Empty where the host's code is at fault.
  std::string message;
  std::string cause;
  Origin origin;
};

/// The stages of a compilation, which tell why a loop is not on the grid.
struct History {
  const Program& input;
  const Program& optimized;
  const std::vector<Remark>& remarks;
};

/// What will keep a large card from its speed, among the kernels that matter.
std::vector<LaunchWarning> warnings_about(const LaunchList& list, const History& history);

}  // namespace sdfuse::core::cuda
