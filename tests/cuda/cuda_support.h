#pragma once

#include <algorithm>

#include "graph/traverse.h"
#include "passes/schedule/schedule.h"
#include "runtime/cuda/gpu_executable.h"
#include "runtime/cuda/toolkit.h"
#include "tests/support/support.h"

namespace sdfuse::core {

/// A program on its way to CUDA.
class OnCuda {
 public:
  explicit OnCuda(std::string_view text, Options settings = {}) : OnCuda(parse(text), std::move(settings)) {}
  OnCuda(Program source, Options settings) : options(std::move(settings)), before(std::move(source)) {
    options.device = Device::Cuda;
    const Optimized optimized = optimize(before, options);
    const Optimized result = schedule_within(before, optimized.program, options);
    scheduled = result.program;
    remarks = optimized.remarks;
    remarks.insert(remarks.end(), result.remarks.begin(), result.remarks.end());
    code = generate(scheduled, options);
  }

  /// Runs on the emulator, and notes the launches.
  Arguments run(const Arguments& inputs, unsigned traced_threads = 0) {
    if (!emulated_) emulated_ = make_gpu_executable(scheduled, options, {.emulated = true, .recording = &recording});
    recording = {.traced_threads = traced_threads};
    Arguments arguments = inputs.clone();
    emulated_->run(arguments);
    return arguments;
  }

  /// Expects the interpreter's results from the emulator, and from a GPU if there is one.
  void expect_right_on(const Arguments& inputs) {
    const Program plain = optimize(before, {.optimize = false, .fp = options.fp}).program;
    const Tolerance tolerance = has_unordered_rounding(plain) ? kRoundingTolerance : Tolerance{};
    const Arguments expected = interpreted(plain, inputs);
    EXPECT_EQ(first_difference(before, expected, run(inputs), tolerance), std::nullopt)
        << "at " << testing::PrintToString(inputs.sizes) << " in\n"
        << code.source;
    if (why_no_gpu()) return;
    Arguments actual = inputs.clone();
    make_gpu_executable(scheduled, options, {})->run(actual);
    EXPECT_EQ(first_difference(before, expected, actual, tolerance), std::nullopt) << "on the GPU";
  }
  void expect_right_at(const std::vector<Sizes>& all) {
    for (const Sizes& sizes : all) expect_right_on(random_inputs(before, sizes));
  }

  std::uint64_t most_threads() const {
    std::uint64_t most = 0;
    for (const emu::LaunchRecord& launch : recording.launches) most = std::max(most, launch.threads());
    return most;
  }

  bool refuses(Rule rule, Reason reason) const {
    return std::ranges::any_of(remarks, [&](const Remark& remark) {
      return remark.rule == rule && remark.refusal && remark.refusal->reason == reason;
    });
  }

  Options options;
  Program before;
  Program scheduled;
  std::vector<Remark> remarks;
  GeneratedCode code;
  emu::Recording recording;

 private:
  std::unique_ptr<Executable> emulated_;
};

}  // namespace sdfuse::core
