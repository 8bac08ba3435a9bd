#include <sys/mman.h>
#include <unistd.h>

#include "tests/cpu/cpu_support.h"

namespace sdfuse::core {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kMaskedHead = R"(symbol K, N; assume K >= 1; in a: f64[K, N]; in f: f32[N]; in count: i32[N]
  in valid: bool[N]; in w: f64[K]; inout c: f64[K, N]; inout g: f32[N]; inout steps: i32[N]; inout flag: bool[N]
  )";

TEST(Masks, KeepEachBitInRegistersOfEverySize) {
  const Program program = parse(std::string(kMaskedHead) + R"(
    map i in 0:N {
      tmp t, u: f64
      t = a[0, i]
      if valid[i] { u = t * w[0]; if u > 0.2 { t = sqrt(u) } else { flag[i] = u < 0.1 } } else if f[i] > 0.5 { t = -t }
      c[0, i] = t if i % 3 == 0 else abs(t - a[count[i] % K, N - 1 - i])
    }
    map i in 0:N { if f[i] > 0.4 and valid[i] { g[i] = sqrt(f[i]) * g[i]; steps[i] = steps[i] * 3 - (count[i] >> 1) } }
    map i in 0:N {
      tmp at: i64
      at = count[i] % N
      c[0, i] = c[0, i] + a[K - 1, count[i] % N] * a[0, at] + (a[0, count[i] % N] if valid[count[i] % N] else 0.5)
      at = (at + 1) % N
      for k in 0:K { c[k, i] = c[k, i] * a[k, count[i] % N] - a[0, at] + a[0, count[i] % N] }
      if f[i] > 0.5 { g[i] = f[count[i] % N] } else { g[i] = g[i] - f[count[i] % N] }
    }
    map i in 0:N {
      tmp row: i64
      row = count[i] % K if i % 40 < 9 else i64(count[0]) % K
      c[row, i] = c[row, i] - a[K - 1 - row, i]
      if valid[i] { c[K - 1 - row, i] = a[row, i] }
    }
    map i in 0:N {
      if valid[i] { c[0, i] = c[0, i] + a[0, i]; flag[i] = f[i] > 0.3 } else if a[0, i] > 0.4 { c[0, i] = 1.0 }
      c[0, i] = c[0, i] * a[0, i]
      flag[i] = not flag[i]
    }
    map i in 0:N { if i > 0 and a[0, i - 1] > 0.3 { c[count[i] % K, i] += f64(f[i]) } }
    map i in 0:N {
      tmp x: f64
      x = 1.0 + 40.0 * abs(a[0, i])
      while x > 1.0 { x = x * 0.7; if x < 5.0 { if valid[i] { break }; x = x - 0.5 }; steps[i] = steps[i] + 1 }
      g[i] = g[i] + f32(x)
    }
    map i in 0:N {
      tmp s: f64
      s = 0.0
      for n in 0:count[i] % 7 { s = s * 0.5 + w[n % K]; if s > 1.2 { break }; s = s + f64(n) / 8.0 }
      c[K - 1, i] = c[K - 1, i] - s
    })");
  const Options options = choosing("masks", 1, program, {.fp = FpMode::Exact});
  const Program after = scheduled(program, options);
  const GeneratedCode code = generate(after, options);
  EXPECT_THAT(code.source, testing::AllOf(HasSubstr("while (true)"), HasSubstr("sdf_v::gather"),
                                          HasSubstr("sdf_v::in_turn"), HasSubstr("sdf_v::load_in_rows"),
                                          HasSubstr("sdf_v::store_in_rows"), Not(HasSubstr("#pragma omp simd"))));
  for (std::vector<std::string> flags : kRegisterSizes) {
    flags.insert(flags.end(), {"-Wall", "-Wextra", "-Werror"});
    const LoadedEntry entry(after, Device::Cpu, library_job(code, flags));
    for (const std::int64_t columns : {0, 1, 16, 203}) {
      const Arguments inputs = random_inputs(program, {{"K", 3}, {"N", columns}});
      Arguments actual = inputs.clone();
      run_entry(entry, program, actual);
      EXPECT_EQ(first_difference(program, interpreted(program, inputs), actual), std::nullopt) << columns;
    }
  }
}

TEST(Masks, GatherEachNeighbourOnce) {
  const Program program = parse(R"(symbol K, N; in a: f64[K, N]; in next: i32[N]; out b, c: f64[K, N]
    map k in 0:K, i in 0:N { b[k, i] = 2.0 * a[k, next[i]]; if k > 0 { c[k, i] = a[k, next[i]] + a[k, i] } })");
  const std::string source = generate(scheduled(program), {}).source;
  EXPECT_THAT(source, HasSubstr("sdf_v::whole{}"));
  EXPECT_THAT(source, HasSubstr("sdf_v::gather("));
  EXPECT_EQ(source.find("sdf_v::gather("), source.rfind("sdf_v::gather("));
}

TEST(Masks, TouchNothingForLanesThatTakeNoPart) {
  const Program program = parse(R"(program edge; symbol N; in far: i64; inout x: f64[N]
    map i in 0:N { if x[i] < 0.0 { x[i] = x[i] * 2.0 } else { x[i] = x[i] + 1.0 } })");
  const Program guarded = parse(R"(program edge; symbol N; in far: i64; in table: f64[N]; inout x: f64[N]
    map i in 0:N { x[i] = table[far] + table[i + far] + table[i * far] + table[i + far * i64(x[i])] if x[i] < 0.0 else x[i] + 1.0 })");
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* const pages = mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  double* const end = static_cast<double*>(pages) + page / sizeof(double);
  ASSERT_EQ(mprotect(end, page, PROT_NONE), 0);
  std::int64_t far = std::int64_t{1} << 40;
  double calls = 0;
  for (const Program* each : {&program, &guarded}) {
    const Options options = choosing("masks", 1, *each);
    const Program after = scheduled(*each, options);
    for (const std::vector<std::string>& flags : kRegisterSizes) {
      std::vector<void*> pointers(each->arguments.size(), end - 11);
      pointers[0] = &far;
      const LoadedEntry entry(after, Device::Cpu, library_job(generate(after, options), flags));
      ASSERT_EQ(entry.run(pointers, {{"N", 11}}, nullptr), 0);
      EXPECT_EQ(end[-1], ++calls);
    }
  }
  munmap(pages, 2 * page);
}

TEST(Masks, AreForCostlyBranchesAndLoopsThatLanesLeaveApart) {
  const auto outcome = [](const std::string& body) { return outcome_of(kMaskedHead + body, {{{"K", 4}, {"N", 45}}}); };
  const auto is_masked = HasSubstr("sdf_v::any(");
  EXPECT_THAT(outcome("map i in 0:N { if valid[i] { c[0, i] = exp(a[0, i]) * pow(2.0 + a[0, i], w[0]) } }"), is_masked);
  EXPECT_THAT(outcome("map i in 0:N { while c[0, i] > 0.01 { c[0, i] = c[0, i] / (3.0 + sin(a[0, i])) } }"), is_masked);
  EXPECT_THAT(outcome("map i in 0:N { if valid[i] { c[0, i] = a[0, i] + 1.0 } }"), Not(is_masked));
  EXPECT_THAT(outcome("map i in 0:N { if w[0] > 0.0 { c[0, i] = exp(a[0, i]) } }"), Not(is_masked));
  EXPECT_THAT(outcome("map i in 0:N { for k in count[i] % K:K { c[0, i] = c[0, i] * sin(w[k]) } }"), Not(is_masked));
}

TEST(Masks, SpareZerosTheirPowers) {
  EXPECT_THAT(
      outcome_of(
          kMaskedHead +
              std::string(
                  "map i in 0:N { if valid[i] { c[0, i] = exp(a[1, i]) * pow(-min(0.5 - a[0, i], 0.0), 0.7) } }"),
          {{{"K", 4}, {"N", 45}}}),
      HasSubstr("sdf_v::any(nonzero"));
}

TEST(Masks, LetColumnsTakeTheirOwnNumbersOfSteps) {
  const auto outcome = [](const std::string& body) { return outcome_of(kMaskedHead + body, {{{"K", 4}, {"N", 45}}}); };
  for (const std::string exit : {"", "if c[0, i] > 0.9 { break };"}) {
    EXPECT_THAT(outcome("map i in 0:N { tmp left: f64; left = 3.0 * a[0, i]; while left > 0.0 { left = left - 1.0; " +
                        exit + "for k in 1:K { c[k, i] = c[k - 1, i] * exp(a[k, i]) } } }"),
                HasSubstr("running["));
  }
}

}  // namespace
}  // namespace sdfuse::core
