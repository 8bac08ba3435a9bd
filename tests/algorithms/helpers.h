#pragma once

#include <gmock/gmock.h>

#include <ostream>
#include <string>
#include <vector>

#include "runtime/cuda/toolkit.h"
#include "sdfuse/algorithms.h"
#include "tests/support/api_helpers.h"

namespace sdfuse {

inline void PrintTo(Target target, std::ostream* out) {
  switch (target) {
    case Target::Cpu: *out << "cpu"; break;
    case Target::Cuda: *out << "cuda"; break;
    case Target::CudaEmulated: *out << "emulated"; break;
    case Target::Interpreter: *out << "interpreter"; break;
  }
}

}  // namespace sdfuse

namespace sdfuse::algorithms {

using Floats = std::vector<float>;
using Words = std::vector<std::uint32_t>;

inline void PrintTo(const Plan& plan, std::ostream* out) { *out << to_text(plan); }

inline Context context_on(Target target) { return Context({.targets = {target}}); }
/// It runs each call as it is written.
inline Context reference_context() { return Context({.targets = {Target::Interpreter}, .optimize = false}); }

/// For a lambda: it throws Error with `part` in the message.
/// For a suite that runs once on each target.
class OnTarget : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override {
    if (GetParam() != Target::Cuda) return;
    if (const auto reason = core::why_no_gpu()) GTEST_SKIP() << "no GPU: " << *reason;
  }

  Context context = context_on(GetParam());
};

inline auto compiled_targets() { return testing::Values(Target::Cpu, Target::CudaEmulated, Target::Cuda); }

}  // namespace sdfuse::algorithms
