#include "passes/storage/workspace.h"

#include "runtime/loaded_entry.h"
#include "tests/cpu/cpu_support.h"

namespace sdfuse::core {
namespace {

Program with_temporaries(std::string_view body) {
  return parse("symbol N; in a: f64[N]; out b, c: f64[N]\n" + std::string(body));
}

// At N = 32, one f64[N] is exactly one aligned slot.
std::int64_t slots_used(const Program& before, Options options = {}) {
  options.hints = {{"N", 32}};
  const Program after = scheduled(before, options);
  EXPECT_THAT(after, ComputesSameAs(before, {{"N", 32}}));
  return evaluate(workspace_bytes(after), {{"N", 32}}).value_or(-1) / kSlotAlignment;
}

constexpr std::string_view kOneAfterAnother = R"(tmp t, u: f64[N]
  map i in 0:N { t[i] = a[i] }; map i in 0:N { b[i] = t[N - 1 - i] }
  map i in 0:N { u[i] = b[i] }; map i in 0:N { c[i] = u[N - 1 - i] })";

TEST(Workspace, TransientsLiveAtDifferentTimesShareASlot) {
  EXPECT_EQ(slots_used(with_temporaries(kOneAfterAnother)), 1);
}

TEST(Workspace, SharingCanBeDisabled) {
  EXPECT_EQ(slots_used(with_temporaries(kOneAfterAnother), {.disabled = {Rule::Workspace}}), 2);
  EXPECT_EQ(slots_used(with_temporaries(kOneAfterAnother), {.optimize = false}), 2);
}

TEST(Workspace, AKernelsInputAndOutputDoNotShare) {
  EXPECT_EQ(slots_used(with_temporaries(R"(tmp t, u: f64[N]
    map i in 0:N { t[i] = a[i] }; map i in 0:N { b[i] = t[N - 1 - i]; u[i] = a[i] }; map i in 0:N { c[i] = u[i] })")),
            2);
}

TEST(Workspace, ABackEdgeKeepsATransientAlive) {
  EXPECT_EQ(slots_used(with_temporaries(R"(tmp t: f64[N]; map i in 0:N { t[i] = a[i] }
    for k in 0:2 { tmp u: f64[N]
      map i in 0:N { b[i] = t[i] }; map i in 0:N { u[i] = b[i] * 2.0 }; map i in 0:N { c[i] = u[i] } })")),
            2);
}

TEST(Workspace, TransientsOfOneIterationShareWithinIt) {
  EXPECT_EQ(slots_used(with_temporaries("for k in 0:2 {" + std::string(kOneAfterAnother) + "}")), 1);
}

TEST(Workspace, MembersOfAPackDoNotShare) {
  EXPECT_EQ(slots_used(with_temporaries(R"(tmp t, u: f64[N]; map i in 0:N { t[i] = a[i] }
    pack { map i in 0:N { b[i] = t[i] }; map i in 0:N { u[i] = 1.0 } }; map i in 0:N { c[i] = u[i] })")),
            2);
}

TEST(Workspace, EachWorkerHasASlice) {
  const Program before = with_temporaries(
      "map i in 0:N { tmp t: f64[N]; map j in 0:N { t[j] = a[j] }; for j in 0:1 { b[i] = t[N - 1 - i] } }");
  EXPECT_EQ(slots_used(before, {.optimize = false}), 32);
}

TEST(Workspace, TheGeneratedFunctionAgreesForAnySize) {
  const Program after = scheduled(with_temporaries(R"(tmp t: f64[N - 3, N - 5]; tmp u: i8[N] strides(3)
    map i in 0:N - 3, j in 0:N - 5 { t[i, j] = a[i] }; map i in 0:N { u[i] = 1 })"));
  const LoadedEntry entry(after, Device::Cpu, library_job(generate(after, {})));
  for (const auto& [n, bytes] : {std::pair{0, 256}, {1, 256}, {4, 256}, {100, 73728}}) {
    EXPECT_EQ(evaluate(workspace_bytes(after), {{"N", n}}), bytes);
    EXPECT_EQ(entry.workspace_size({{"N", n}}), bytes);
  }
}

}  // namespace
}  // namespace sdfuse::core
