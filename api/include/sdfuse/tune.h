#pragma once

#include <functional>
#include <string>

#include "sdfuse/arguments.h"

#pragma GCC visibility push(default)
namespace sdfuse {

struct Tuning {
  std::string choices;  ///< The fastest so far, for Options::choices.
  double untuned_seconds = 0;
  double tuned_seconds = 0;  ///< Measured in turn with the former.
  int trials = 0;
  bool is_complete = false;  ///< Whether the search ended before the time did.
};

/// Times the schedule's choices one by one on these inputs, which stay as they are, and keeps those that gain. No trial
/// starts after `seconds`. Throws Error if a result differs from the untuned one by more than check() allows.
Tuning tune(const Program& program, const Arguments& inputs, const Options& options = {}, double seconds = 60,
            const std::function<void(const Tuning&)>& on_trial = {});

}  // namespace sdfuse
#pragma GCC visibility pop
