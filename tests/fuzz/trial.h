#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "passes/options.h"
#include "runtime/arguments.h"

namespace sdfuse::core::fuzz {

/// All that one seed decides.
struct Trial {
  std::uint64_t seed = 0;
  Program program;
  Options options;
  std::vector<Sizes> sizes;
};

Trial make_trial(std::uint64_t seed);
/// The same inputs for every program with the trial's arguments, or some of them.
Arguments inputs_for(const Trial& trial, const Sizes& sizes);
/// The program, under comments that give the options and sizes.
std::string to_string(const Trial& trial);

}  // namespace sdfuse::core::fuzz
