#include <cmath>
#include <fstream>

#include "codegen/entry.h"
#include "runtime/loaded_entry.h"
#include "runtime/process.h"
#include "tests/cpu/cpu_support.h"
#include "tests/io/scratch.h"

namespace sdfuse::core {
namespace {

using testing::HasSubstr;
using testing::Not;

GeneratedCode code_of(std::string_view text, const Options& options = {}) {
  return generate(scheduled(parse(text), options), options);
}

void expect_same_as_interpreter(const Program& program, const Arguments& inputs, Tolerance tolerance = {}) {
  EXPECT_EQ(first_difference(program, interpreted(program, inputs), compiled_run(program, inputs), tolerance),
            std::nullopt);
}

constexpr std::string_view kReverse = R"(program reverse; symbol N; assume N >= 2
  in gain: f64; inout a: f64[N]; tmp t: f64[N]
  map i in 0:N { t[i] = gain * a[i] }
  map i in 0:N { a[i] = t[N - 1 - i] })";

TEST(Entry, ACHostNeedsOnlyTheHeaderAndTheSource) {
  const GeneratedCode code = code_of(kReverse);
  EXPECT_EQ(code.kernels, 2);
  const std::filesystem::path library = compile(library_job(code));
  const std::filesystem::path host = compile({host_compiler(),
                                              {"-x", "c", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"},
                                              {"host.c", R"(#include <stdlib.h>
#include "reverse.h"
int main(void) {
  double a[3] = {1, 2, 3};
  char* workspace = malloc(reverse_workspace_size(3));
  if (reverse_run(2.0, a, 1, workspace) != -1) return 1;
  if (reverse_run(2.0, a, 3, NULL) != -2 || reverse_run(2.0, a, 3, workspace + 1) != -2 || a[0] != 1) return 2;
  return reverse_run(2.0, a, 3, workspace) != 0 || a[0] != 6 || a[2] != 2 ? 3 : 0;
}
)"},
                                              {{code.header_name, code.header}},
                                              {"-x", "none", library.string()}});
  EXPECT_EQ(run_process({host.string()}).status, 0);
}

TEST(Entry, EachKernelSaysWhatItHolds) {
  EXPECT_THAT(code_of(kReverse).source, HasSubstr("// Computes t from a (test.sfg:3).\n"));
}

TEST(Entry, DefinesOnlyTheHelpersThatItUses) {
  const std::string source = code_of("inout a: i32[8]; map i in 0:8 { a[i] = a[i] % 3 }").source;
  EXPECT_THAT(source, HasSubstr("T sdf_mod("));
  EXPECT_THAT(source, Not(HasSubstr("sdf_floor_div")));
}

TEST(Entry, NamesStayTextAndNeverClash) {
  const Program program = parse(R"(program `../x*/\x0a#error`; symbol int, NULL, SIZE_MAX
    in exp, `a b`, a_b, `a\x0a#error \\`: f64[int]; in workspace, sdf_min, __restrict__, `7`, errno: f64
    out sdf_kernel1: f64[int]; tmp `??/`: f64[int]
    map double in 0:int { `??/`[double] = exp(exp[double]) + `a b`[double] - a_b[double] * `a\x0a#error \\`[double] }
    map i in 0:int { sdf_kernel1[i] = min(`??/`[i], workspace) + sdf_min + __restrict__ * `7` + errno + NULL + SIZE_MAX })");
  EXPECT_EQ(generate(scheduled(program), {}).source_name, "x_error.cpp");
  expect_same_as_interpreter(program, random_inputs(program), kRoundingTolerance);
}

TEST(Entry, ArgumentsThatMayAliasAreNotRestricted) {
  const Program program =
      parse("symbol N; in a: f64[N] may_alias; out b: f64[N] may_alias; for i in 0:N { b[i] = a[i] + 1.0 }");
  Array storage(Type::F64, {101});
  Arguments inputs{.sizes = {{"N", 100}}};
  inputs.arrays.emplace("a", storage.view(0, {100}));
  inputs.arrays.emplace("b", storage.view(1, {100}));
  EXPECT_EQ(compiled_run(program, inputs).arrays.at("b").to_doubles().back(), 100);
}

TEST(Entry, CallsForeignFunctionsInOrder) {
  const Program after = scheduled(parse(R"(symbol N; inout a: f64[N]; tmp halo: f64
    halo = 2.0; for t in 0:2 { call scale(N, in halo, inout a); map i in 0:N { a[i] = a[i] + 1.0 } })"));
  CompileJob job = library_job(generate(after, {}));
  job.source.text += R"(extern "C" void scale(int64_t n, const double* k, double* a) { while (n--) a[n] *= *k; })";
  double a = 1;
  ASSERT_EQ(LoadedEntry(after, Device::Cpu, job).run({&a}, {{"N", 1}}, nullptr), 0);
  EXPECT_EQ(a, 7);
}

TEST(Entry, RefusesForeignFunctionsThatCCannotDeclare) {
  EXPECT_THAT([] { code_of("call f(1); call f(1.0)"); }, FailsWith("'f' is called with (double)"));
  EXPECT_THAT([] { code_of("call `f();g`(1)"); }, FailsWith("identifier"));
}

TEST(MatMul, TakesAnyLayout) {
  const Program program = parse(R"(symbol M, N, K
    in a: f64[M, K]; in at: f64[K, M]; in b: f64[K, N]; in wide: f64[K, N, 2]; in single: f32[M, M]
    out c, d, e: f64[M, N]; out ct: f64[N, M]; out square: f32[M, M]
    matmul c[0, 0] = a[0, 0] @ b[0, 0] extents(M, N, K)
    matmul d[0, 0] = at[0, 0] dims(1, 0) @ b[0, 0] extents(M, N, K)
    matmul ct[0, 0] dims(1, 0) = a[0, 0] @ b[0, 0] extents(M, N, K)
    matmul e[0, 0] = a[0, 0] @ wide[0, 0, 1] extents(M, N, K)
    matmul square[0, 0] = single[0, 0] @ single[0, 0] extents(M, M, M))");
  for (const auto& [m, n, k] : {std::tuple{5, 7, 3}, {1, 1, 1}, {1, 4, 3}, {3, 1, 2}, {2, 3, 0}, {0, 3, 2}}) {
    expect_same_as_interpreter(program, random_inputs(program, {{"M", m}, {"N", n}, {"K", k}}), kRoundingTolerance);
  }
}

TEST(Threads, TheirNumberChangesNoBit) {
  const Program program = parse(R"(symbol M, N; in a: f32[M, N]; in bin: i32[M]; inout s: f32[2]; inout y: f32[N]
    inout bins: f32[8]
    map i in 0:M, j in 0:N { s[0] += a[i, j]; y[j] += exp(a[i, j]) }
    map i in 0:M, j in 0:N { s[1] += a[i, j] tree(2) }
    map i in 0:M { tmp row: f32[N]; map j in 0:N { row[j] = a[i, j] }; map j in 0:N { bins[bin[i] % 8] += row[N - 1 - j] } })");
  const Program after = scheduled(program);
  const LoadedEntry entry(after, Device::Cpu, library_job(generate(after, {})));
  const Arguments inputs = random_inputs(program, {{"M", 700}, {"N", 900}});
  const auto set_threads = entry.library().function<void(int)>("omp_set_num_threads");
  const int usual = entry.library().function<int()>("omp_get_max_threads")();
  const auto run_on = [&](int threads) {
    set_threads(threads);
    Arguments arguments = inputs.clone();
    Array workspace(Type::U8, {static_cast<std::int64_t>(entry.workspace_size(inputs.sizes))});
    std::vector<void*> pointers;
    pointers.reserve(program.arguments.size());
    for (const ContainerPtr& each : program.arguments) pointers.push_back(arguments.arrays.at(each->name).data());
    entry.run(pointers, inputs.sizes, workspace.data());
    return arguments;
  };
  const Arguments alone = run_on(1);
  for (const int threads : {2, 3, 70}) EXPECT_EQ(first_difference(program, alone, run_on(threads)), std::nullopt);
  set_threads(usual);
}

TEST(Threads, EachOfMoreThan64HasASlice) {
  const Program program = parse(R"(symbol M, N; in a: f64[M, N]; out b: f64[M, N]
    map i in 0:M { tmp row: f64[N]; map j in 0:N { row[j] = a[i, j] }; map j in 0:N { b[i, j] = row[N - 1 - j] } })");
  const Program after = scheduled(program);
  const LoadedEntry entry(after, Device::Cpu, library_job(generate(after, {})));
  const auto set_threads = entry.library().function<void(int)>("omp_set_num_threads");
  const int usual = entry.library().function<int()>("omp_get_max_threads")();
  const int threads = std::max(100, entry.library().function<int()>("omp_get_num_procs")());
  set_threads(threads);
  Arguments arguments = random_inputs(program, {{"M", 2 * threads}, {"N", 1024}});
  const Arguments expected = interpreted(program, arguments);
  const std::size_t bytes = entry.workspace_size(arguments.sizes);
  EXPECT_EQ(bytes, threads * 1024 * sizeof(double));

  // More threads than the workspace was sized for stay out. Every slice, but no more, loses its NaNs.
  set_threads(threads + 30);
  std::vector<double> workspace(bytes / sizeof(double) + 1, std::nan(""));
  const std::vector<void*> pointers{arguments.arrays.at("a").data(), arguments.arrays.at("b").data()};
  EXPECT_EQ(entry.run(pointers, arguments.sizes, workspace.data()), 0);
  set_threads(usual);
  EXPECT_EQ(std::ranges::count_if(workspace, [](double value) { return std::isnan(value); }), 1);
  EXPECT_EQ(first_difference(program, expected, arguments), std::nullopt);
}

TEST(PrefixSums, RunInLanesOnlyWhereNothingElseJoinsTheIterations) {
  const Program program = parse(R"(symbol K, N; in x: u32[K, N]; inout a, b, c, d, e: u32[K, N]; inout total: u32[K]
    map k in 0:K {
      tmp s: u32; s = 7
      for i in 0:N { s = s + x[k, i]; a[k, i] = s }
      for i in 1:N { s = s + x[k, i] * 3; b[k, i] = s - x[k, i - 1] }
      for i in 1:N { s = s + c[k, i - 1]; c[k, i] = s }
      for i in 1:N { s = s + x[k, i]; d[k, i] = s + d[k, i - 1] }
      for i in 0:N { s = s + s // 2; e[k, i] = s }
      total[k] = s
    })");
  const std::string source = generate(scheduled(program, {.optimize = false}), {}).source;
  int scans = 0;
  for (std::size_t at = 0; (at = source.find("omp scan", at + 1)) != std::string::npos;) ++scans;
  EXPECT_EQ(scans, 2);
  for (const std::int64_t n : {0, 1, 16, 77}) {
    const Arguments inputs = random_inputs(program, {{"K", 3}, {"N", n}});
    EXPECT_EQ(
        first_difference(program, interpreted(program, inputs), compiled_run(program, inputs, {.optimize = false})),
        std::nullopt);
  }
}

class Vectorization : public WithFolder, public testing::WithParamInterface<std::string> {};

// GCC's own report, for a fixed instruction set, must name a line in each loop that is marked.
TEST_P(Vectorization, TheCompilerVectorizesEveryMarkedLoop) {
#ifndef __x86_64__
  GTEST_SKIP() << "the expectations are those for x86-64";
#endif
  if (!find_program("g++")) GTEST_SKIP() << "g++ is not installed";
  const GeneratedCode code =
      code_of(R"(symbol K, N; in a, b: f64[K, N]; in f: f32[N]; in code: i32[N]; in valid: bool[N]
    in w: f64[K]; inout c: f64[K, N]; inout g: f32[N]; inout digits: i32[N]; inout flag: bool[N]; inout s: f64[2]
    )" + GetParam());
  std::ofstream(folder / "code.cpp") << code.source;
  std::vector<std::string> command{"g++"};
  command.insert(command.end(), code.flags.begin(), code.flags.end());
  command.insert(command.end(), {"-march=x86-64-v4", "-fno-tree-loop-distribute-patterns", "-fopt-info-vec-optimized",
                                 "-S", "-o", folder / "code.s", folder / "code.cpp"});
  const ProcessResult report = run_process(command);
  ASSERT_EQ(report.status, 0) << report.output;

  int marked = 0;
  std::string closing;  // Of the marked loop that is open and not yet found in the report.
  std::istringstream lines(code.source);
  std::string line;
  for (int number = 1; std::getline(lines, line); ++number) {
    if (line == "#pragma omp simd") {
      ++marked;
      closing = "?";
    } else if (closing == "?") {
      closing = line.substr(0, line.find("for")) + "}";
    }
    if (report.output.find("code.cpp:" + std::to_string(number) + ":") != std::string::npos) closing.clear();
    ASSERT_TRUE(closing.empty() || line != closing) << "the loop that ends in line " << number << " of\n"
                                                    << code.source;
  }
  EXPECT_GT(marked, 0);
}

INSTANTIATE_TEST_SUITE_P(
    Bodies, Vectorization,
    testing::Values(
        "map k in 0:K, i in 0:N { c[k, i] = max(sqrt(a[k, i]) / b[k, i], 0.5) ** 2 + floor(a[k, i]) }",
        "map i in 0:N { c[0, i] = log(a[0, i]) * sin(b[0, i]) * cos(b[0, i]) + exp(b[0, i]) }",
        R"(map i in 0:N { tmp keep: bool; keep = valid[i] and f[i] > 0.5; digits[i] = code[i] // 7 + code[i] % 5
                       g[i] = f[i] * f32(digits[i]) if keep else -f[i]; flag[i] = not valid[i] or digits[i] == 3 })",
        "map k in 0:K, i in 0:N { c[k, i] = fmin(fmax(a[k, i], w[k]), s[0]) + fmax(s[1], fmin(0.0, b[k, i])) }",
        "map k in 0:K, i in 0:N { s[0] += a[k, i] * b[k, i]; s[1] max= a[k, i] }",
        R"(map i in 0:N { tmp t: f64; t = 0.0
                       for k in 0:K { if a[k, i] > t { t = a[k, i] * w[k] } else if k > 0 { c[k, i] = b[k - 1, i] } } })"));

}  // namespace
}  // namespace sdfuse::core
