// What must hold for the CUDA code of every benchmark program.
#include <map>
#include <ranges>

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

/// The least equal extents that give some array `points` elements. T counts time steps, and S species.
Sizes sizes_for(const Program& program, std::int64_t points) {
  Sizes sizes;
  const auto is_large = [&](const ContainerPtr& argument) {
    return evaluate(element_count(*argument), sizes) >= points;
  };
  for (std::int64_t extent = 8; sizes.empty() || std::ranges::none_of(program.arguments, is_large);
       extent += extent / 4) {
    for (const std::string& symbol : program.symbols) sizes[symbol] = symbol == "T" || symbol == "S" ? 2 : extent;
  }
  return sizes;
}

/// Integers count up, as in a well-numbered mesh, and stay within every extent.
Arguments inputs_for(const Program& program, std::int64_t points) {
  Arguments inputs = random_arguments(program, {.sizes = sizes_for(program, points)}, {.low = 0.5, .high = 1});
  const std::int64_t extent = std::ranges::max(inputs.sizes | std::views::values);
  for (auto& [name, array] : inputs.arrays) {
    for (std::int64_t i = 0; is_integer(array.type()) && !array.shape().empty() && i < array.size(); ++i) {
      array.set(i, Value::integer(i * extent / array.size()));
    }
  }
  return inputs;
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
const std::map<std::string, double> kLimitedByLayout = {
    {"histogram", 0.5},         // The bins are chosen by the data.
    {"triangular_solve", 0.9},  // The blocks on the diagonal go by columns.
};

class Corpus : public testing::TestWithParam<std::string> {
 protected:
  OnCuda program{load_program("bench/graphs/" + GetParam() + ".sdfgz"), {}};
};
INSTANTIATE_TEST_SUITE_P(, Corpus, testing::ValuesIn(all_cases()), [](const auto& info) { return info.param; });

TEST_P(Corpus, ThreadsGrowWithTheExtentAndNeighboursTouchNeighbours) {
  program.run(inputs_for(program.before, 1));
  const std::uint64_t few = program.most_threads();
  const bool is_narrow = GetParam() == "triangular_solve";  // It is parallel in one row at a time.
  program.run(inputs_for(program.before, is_narrow ? 400000 : 50000), 4);
  EXPECT_GT(program.most_threads(), few);
  const auto limited = kLimitedByLayout.find(GetParam());
  EXPECT_GE(coalesced_share(program.recording), limited == kLimitedByLayout.end() ? 0.95 : limited->second);
}

TEST_P(Corpus, TheWorkspaceFunctionGivesTheReportedBytes) {
  Gpu gpu({.emulated = true}, "sm_90", false);
  const GeneratedCode& code = program.code;
  const LoadedEntry entry(program.scheduled, Device::Cuda,
                          gpu.job_for({code.source_name, code.source}, code.flags, code.libraries));
  for (const std::int64_t points : {1, 10000, 100000000}) {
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
