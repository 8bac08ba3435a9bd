// What must hold for the CUDA code of every benchmark program.
#include <cmath>
#include <map>

#include "codegen/cuda/launch/cubin.h"
#include "io/load.h"
#include "passes/storage/workspace.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/cuda/resources.h"
#include "runtime/loaded_entry.h"
#include "tests/cuda/cuda_support.h"

namespace sdfuse::core {
namespace {

std::vector<std::string> all_cases() {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& file : std::filesystem::directory_iterator("bench/graphs", ignored))
    names.push_back(file.path().stem());
  std::ranges::sort(names);
  return names;
}

/// Equal extents that give the largest array about `points` elements. Other symbols count steps.
Sizes sizes_for(const Program& program, double points) {
  std::size_t rank = 1;
  Sizes sizes;
  for (const ContainerPtr& argument : program.arguments) {
    rank = std::max<std::size_t>(
        rank, std::ranges::count_if(argument->shape, [](const Expr& extent) { return !extent.as_int(); }));
  }
  for (const std::string& symbol : program.symbols) {
    const bool is_extent = std::ranges::any_of(
        program.arguments, [&](const ContainerPtr& argument) { return mentions(element_count(*argument), symbol); });
    sizes[symbol] = is_extent ? 32 * std::lround(std::pow(points, 1.0 / static_cast<double>(rank)) / 32 + 0.5) : 2;
    if (is_extent && points < 1000) sizes[symbol] = 8;
  }
  return sizes;
}

Arguments inputs_for(const Program& program, double points) {
  return random_arguments(program, {.sizes = sizes_for(program, points)}, {.low = 0.5, .high = 1});
}

/// The share of accesses that are to the same bytes as those of the thread before, or to the next ones.
double coalesced_share(const emu::Recording& recording) {
  double pairs = 0;
  double adjacent = 0;
  for (const emu::LaunchRecord& launch : recording.launches) {
    std::map<std::tuple<std::uint64_t, std::size_t, unsigned>, std::vector<const emu::AccessRecord*>> by_thread;
    for (const emu::AccessRecord& access : launch.accesses) {
      by_thread[{access.block, access.site, access.thread}].push_back(&access);
    }
    for (const auto& [key, own] : by_thread) {
      const auto next = by_thread.find({std::get<0>(key), std::get<1>(key), std::get<2>(key) + 1});
      for (std::size_t i = 0; next != by_thread.end() && i < std::min(own.size(), next->second.size()); ++i) {
        constexpr std::int64_t kWidestAccess = 16;
        pairs += 1;
        adjacent += std::abs(next->second[i]->offset - own[i]->offset) <= kWidestAccess ? 1 : 0;
      }
    }
  }
  return adjacent / pairs;
}

/// Where no mapping of threads can make every access adjacent.
const std::map<std::string, double> kLimitedByLayout = {};

class Corpus : public testing::TestWithParam<std::string> {
 protected:
  OnCuda program{load_program("bench/graphs/" + GetParam() + ".sdfgz"), {}};
};
INSTANTIATE_TEST_SUITE_P(, Corpus, testing::ValuesIn(all_cases()), [](const auto& info) { return info.param; });

TEST_P(Corpus, ThreadsGrowWithTheExtentAndNeighboursTouchNeighbours) {
  program.run(inputs_for(program.before, 1));
  const std::uint64_t few = program.most_threads();
  program.run(inputs_for(program.before, 3e4), 4);
  EXPECT_GT(program.most_threads(), few);
  const auto limited = kLimitedByLayout.find(GetParam());
  EXPECT_GE(coalesced_share(program.recording), limited == kLimitedByLayout.end() ? 0.95 : limited->second);
}

TEST_P(Corpus, TheWorkspaceFunctionGivesTheReportedBytes) {
  Gpu gpu({.emulated = true}, "sm_90", false);
  const GeneratedCode& code = program.code;
  const LoadedEntry entry(program.scheduled, Device::Cuda,
                          gpu.job_for({code.source_name, code.source}, code.flags, code.libraries));
  for (const double points : {1.0, 1e4, 1e8}) {
    const Sizes sizes = sizes_for(program.before, points);
    gpu.with(entry.library(),
             [&] { EXPECT_EQ(entry.workspace_size(sizes), evaluate(workspace_bytes(program.scheduled), sizes)); });
  }
}

TEST_P(Corpus, KernelsHideNoStorageAndTakeTheParametersThatWeLayOut) {
  if (!has_nvrtc()) GTEST_SKIP() << "no NVRTC";
  const std::string file = compile_to_cubin({program.code.source_name, program.code.source}, "sm_90", {"-std=c++17"});
  // Arrays in device memory would be in these sections. The math library's tables are initialized ones.
  EXPECT_EQ(file.find(std::string(".nv.global") + '\0'), std::string::npos);
  const Cubin cubin = read_cubin(file);
  for (const GeneratedKernel& function : program.code.functions) {
    const auto kernel = std::ranges::find(cubin.kernels, function.name, &CubinKernel::name);
    ASSERT_NE(kernel, cubin.kernels.end());
    std::vector<ByteRange> laid_out;
    for (const auto& [offset, size] : function.parameters) laid_out.push_back({offset, size});
    EXPECT_EQ(kernel->parameters, laid_out);
    EXPECT_EQ(kernel->launch_bound, function.threads);
    EXPECT_EQ(kernel->static_shared, 0);
    EXPECT_LE(kernel->stack, 1024);
    EXPECT_FALSE(resources_of(*kernel, function, "sm_90").spills) << function.name;
  }
}

}  // namespace
}  // namespace sdfuse::core
