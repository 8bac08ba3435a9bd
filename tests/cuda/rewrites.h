#pragma once

#include "codegen/cuda/report/launches.h"
#include "tests/cuda/cuda_support.h"

namespace sdfuse::core {

/// Tests one rewrite of the CUDA schedule, on programs that reach the schedule as they are written.
class CudaRewrite : public testing::Test {
 protected:
  /// `mark` is a part of the rewrite's remark, or of the program that it leaves. It is chosen for `hints`, and the
  /// programs run at each of `sizes`.
  CudaRewrite(std::string mark, std::string declarations, Sizes hints, std::vector<Sizes> sizes)
      : hints(std::move(hints)),
        mark_(std::move(mark)),
        declarations_(std::move(declarations)),
        sizes_(std::move(sizes)) {}

  OnCuda scheduled(std::string_view body) const {
    Options options{.fp = FpMode::Exact, .hints = hints};
    for (const RuleInfo& rule : all_rules()) {
      if (rule.rule != Rule::Schedule) options.disabled.insert(rule.rule);
    }
    return OnCuda(declarations_ + "\n" + std::string(body), options);
  }

  /// Both also expect the bits of the program as written, from the interpreter.
  OnCuda expect_applied(std::string_view body) const { return expect_mark(body, true); }
  void expect_refused(std::string_view body) const { expect_mark(body, false); }
  /// The same from the emulator, which also finds races.
  OnCuda expect_emulated(std::string_view body) const {
    OnCuda program = expect_applied(body);
    program.expect_right_at(sizes_);
    return program;
  }

  std::vector<cuda::LaunchSite> launches_at_hints(const OnCuda& program) const {
    return cuda::list_launches(program.scheduled, program.code, hints).launches;
  }

  Sizes hints;

 private:
  OnCuda expect_mark(std::string_view body, bool is_wanted) const {
    OnCuda program = scheduled(body);
    std::string text = to_text(program.scheduled);
    for (const Remark& remark : program.remarks) text += remark.message + "\n";
    EXPECT_EQ(text.find(mark_) != std::string::npos, is_wanted) << body << "\nbecomes\n" << text;
    for (const Sizes& sizes : sizes_) EXPECT_THAT(program.scheduled, ComputesSameAs(program.before, sizes)) << body;
    return program;
  }

  std::string mark_;
  std::string declarations_;
  std::vector<Sizes> sizes_;
};

}  // namespace sdfuse::core
