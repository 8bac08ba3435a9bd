#include <set>

#include "passes/schedule/schedule.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

constexpr auto kKernels = std::to_array<std::string_view>({
    "map k in 0:M, i in 0:N { q[k, i] = m[k, i] * a[i] }",
    "map k in 0:M, i in 0:N { q[k, i] = w[i, k] }",
    "map k in 0:M, i in 0:N { r[k] += m[k, i] * a[i] }",
    "map k in 0:M, i in 0:N { b[i] += m[k, i] }",
    "map i in 0:N { r[0] += a[i] }",
    "map k in 0:M, i in 0:N { for l in 0:3 { q[k, i] = q[k, i] + r[k] * m[min(l, M - 1), i] } }",
    "map i in 0:N { for k in 1:M { q[k, i] = q[k - 1, i] * m[k, i] } }",
    "map k in 0:M { for i in 1:N { q[k, i] = q[k, i - 1] * m[k, i] } }",
    "map k in 0:M { tmp s: f64; s = 0.0; map i in 0:N { s max= m[k, i] }; map i in 0:N { q[k, i] = m[k, i] - s } }",
    R"(map k in 1:M - 1, i in 0:N { u[k, i] = q[k - 1, i] + q[k + 1, i] }
       map k in 1:M - 1, i in 0:N { q[k, i] = u[k - 1, i] + u[k + 1, i] })",
});

/// Schedules with each choice set to each value in turn. Adds the names of those that changed the program.
void vary_each_choice(const Program& program, const Options& options, std::set<std::string>& effective) {
  const Optimized own = schedule(program, options);
  for (const auto& [node, kernel] : own.choices) {
    for (const auto& [name, values] : kernel) {
      for (const std::int64_t value : {0, 1, 2, 8, 32, 256, 1024}) {
        Options changed = options;
        changed.choices[node][name] = {value};
        try {
          const Program scheduled = schedule(program, changed).program;
          if (to_text(scheduled) == to_text(own.program)) continue;
          effective.insert(name);
          EXPECT_THAT(scheduled, ComputesSameAs(program, {{"M", 19}, {"N", 37}})) << name << " = " << value;
        } catch (const Error& error) {
          EXPECT_THAT(error.what(), testing::HasSubstr("cannot be " + std::to_string(value)));
        }
      }
    }
  }
}

TEST(Choices, EachTakesEffectAndKeepsTheResult) {
  std::set<std::string> effective;
  for (const std::string_view body : kKernels) {
    const Program program = parse(R"(symbol M, N; assume M >= 1; in a: f64[N]; in m: f64[M, N]; in w: f64[N, M]
      inout b: f64[N]; inout r: f64[M]; inout q, u: f64[M, N]
      )" + std::string(body));
    for (const Device device : {Device::Cpu, Device::Cuda}) {
      for (const std::int64_t rows : {40, 8000}) {
        vary_each_choice(program, {.device = device, .hints = {{"M", rows}, {"N", 40'000}}}, effective);
      }
    }
  }
  EXPECT_THAT(effective, testing::ElementsAre("accumulators", "batch", "blocks", "innermost", "jam", "lanes", "masks",
                                              "row_threads", "rows", "split", "spread", "staging", "strip",
                                              "sweep_tiles", "team", "threads", "tiles", "wave"));
}

}  // namespace
}  // namespace sdfuse::core
