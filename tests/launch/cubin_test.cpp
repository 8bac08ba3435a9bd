#include "codegen/cuda/launch/cubin.h"

#include <cstring>

#include "io/file.h"
#include "runtime/cuda/nvrtc.h"
#include "runtime/cuda/toolkit.h"
#include "runtime/process.h"
#include "runtime/random.h"
#include "sdfuse/launch.h"
#include "tests/io/scratch.h"
#include "tests/launch/exercise.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

constexpr const char* kSource = "tests/launch/fixtures/kernels.cu";
constexpr const char* kCubin = "tests/launch/fixtures/sm_90.cubin";

CubinKernel kernel_named(const Cubin& cubin, const std::string& name) {
  const auto found = std::ranges::find(cubin.kernels, name, &CubinKernel::name);
  if (found == cubin.kernels.end()) throw InternalError("no kernel " + name);
  return *found;
}

/// The number before `label` in what `ptxas -v` says of one kernel, or 0.
std::int64_t reported(const std::string& log, const std::string& kernel, const std::string& label) {
  const std::size_t begin = log.find("Compiling entry function '" + kernel + "'");
  const std::string part = log.substr(begin, log.find("Compiling entry", begin + 1) - begin);
  const std::size_t end = part.find(" " + label);
  return end == std::string::npos ? 0 : std::stoll(part.substr(part.rfind(' ', end - 1)));
}

TEST(CubinReader, ReadsAStoredFile) {
  const Cubin cubin = read_cubin(read_file(kCubin));
  EXPECT_EQ(cubin.sm, 90);
  EXPECT_EQ(cubin.kernels.size(), 6);
  const CubinKernel tile = kernel_named(cubin, "tile");
  EXPECT_EQ(tile.static_shared, 1008);
  EXPECT_EQ(tile.barriers, 1);
  EXPECT_EQ(tile.launch_bound, 128);
  EXPECT_THAT(tile.parameter_area, FieldsAre(0x210, 26));
  EXPECT_THAT(tile.banks,
              ElementsAre(FieldsAre(0, FieldsAre(testing::_, 0x210 + 26)), FieldsAre(3, FieldsAre(testing::_, 400)),
                          FieldsAre(4, FieldsAre(testing::_, 8))));
  EXPECT_EQ(kernel_named(cubin, "stack").stack, 400);
}

TEST(CubinReader, ReadsTheOlderHeader) {
  std::string file = read_file(kCubin);
  file[8] = 7;    // The ABI's version.
  file[48] = 86;  // The lowest byte of the flags.
  EXPECT_EQ(read_cubin(file).sm, 86);
}

class EachArchitecture : public WithFolder, public testing::WithParamInterface<GpuLimits> {
 protected:
  void SetUp() override {
    WithFolder::SetUp();
    if (!find_nvcc()) GTEST_SKIP() << "no nvcc";
  }
  static std::string arch() { return "sm_" + std::to_string(GetParam().sm); }
};

INSTANTIATE_TEST_SUITE_P(, EachArchitecture, testing::ValuesIn(described_architectures()),
                         [](const auto& test) { return "sm_" + std::to_string(test.param.sm); });

TEST_P(EachArchitecture, TheReaderAgreesWithPtxas) {
  const auto file = folder / "kernels.cubin";
  const auto [status, log] =
      run_process({*find_nvcc(), "-cubin", "-arch=" + arch(), "-Xptxas=-v", kSource, "-o", file});
  if (log.find("Unsupported gpu architecture") != std::string::npos) GTEST_SKIP() << "this nvcc lacks " << arch();
  ASSERT_EQ(status, 0) << log;
  const Cubin cubin = read_cubin(read_file(file));
  EXPECT_EQ(cubin.sm, GetParam().sm);
  ASSERT_EQ(cubin.kernels.size(), 6);
  for (const CubinKernel& kernel : cubin.kernels) {
    SCOPED_TRACE(kernel.name);
    EXPECT_EQ(kernel.registers, reported(log, kernel.name, "registers"));
    EXPECT_EQ(kernel.stack, reported(log, kernel.name, "bytes stack frame"));
    EXPECT_EQ(kernel.static_shared, reported(log, kernel.name, "bytes smem"));
    if (log.find(" barriers") != std::string::npos) {
      EXPECT_EQ(kernel.barriers, reported(log, kernel.name, "barriers"));
    }
    if (const std::int64_t bytes = reported(log, kernel.name, "bytes cmem[0]")) {
      EXPECT_EQ(kernel.banks[0].contents.size, bytes);
    }
  }
  const CubinKernel tile = kernel_named(cubin, "tile");
  EXPECT_EQ(tile.parameters, lay_out_parameters({8, 1, 8, 2}));
  EXPECT_EQ(tile.parameter_area.offset, compute_class_for_sm(cubin.sm).bank_zero.size);
  EXPECT_THAT(kernel_named(cubin, "long_list").parameters, ElementsAre(FieldsAre(0, 8), FieldsAre(8, 4800)));
  EXPECT_GT(kernel_named(cubin, "hungry").registers, 64);
}

// Asks NVIDIA's calculator for the resident blocks, given the facts of a device and of a kernel.
constexpr const char* kOracle = R"(
#include <cuda_occupancy.h>
extern "C" int resident(int sm, int shared_per_sm, int threads_per_sm, int threads, int registers, int shared) {
  cudaOccDeviceProp device;
  device.computeMajor = sm / 10;
  device.computeMinor = sm % 10;
  device.maxThreadsPerBlock = 1024;
  device.maxThreadsPerMultiprocessor = threads_per_sm;
  device.regsPerBlock = device.regsPerMultiprocessor = 65536;
  device.warpSize = 32;
  device.sharedMemPerBlock = 48 * 1024;
  device.sharedMemPerMultiprocessor = shared_per_sm;
  device.sharedMemPerBlockOptin = shared_per_sm - 1024;
  device.reservedSharedMemPerBlock = 1024;
  device.numSms = 1;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = 1024;
  kernel.numRegs = registers;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = shared;
  const cudaOccDeviceState state;
  cudaOccResult result;
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &kernel, &state, threads, shared)) return -1;
  return result.activeBlocksPerMultiprocessor;
})";

TEST_P(EachArchitecture, LimitsAgreeWithTheOccupancyCalculator) {
  const std::string headers = library_folder(*find_nvcc()).parent_path() / "include";
  const Library oracle(compile({host_compiler(), {"-shared", "-fPIC", "-I" + headers}, {"oracle.cpp", kOracle}}));
  const GpuLimits& limits = GetParam();
  const auto resident = [&, ask = oracle.function<int(int, int, int, int, int, int)>("resident")](BlockDemand block) {
    return ask(limits.sm, limits.shared_per_sm, limits.threads_per_sm, block.threads, block.registers, block.shared);
  };
  if (resident({32}) < 0) GTEST_SKIP() << "this toolkit lacks " << arch();
  for (int registers = 1; registers <= 255; ++registers) {
    const int most = max_threads_by_registers(registers);
    ASSERT_GT(resident({most, registers}), 0) << registers;
    ASSERT_EQ(resident({most + 1, registers}), 0) << registers;
    for (const int threads : {1, 32, 33, 96, 128, 256, 640, 1024}) {
      for (const int shared : {0, 1, 5000, 20000, 49152, limits.shared_per_block(), limits.shared_per_block() + 1}) {
        ASSERT_EQ(resident_blocks(limits, {threads, registers, shared}), resident({threads, registers, shared}))
            << threads << " threads, " << registers << " registers, " << shared << " bytes";
      }
    }
  }
}

TEST(CubinReader, SaysWhatAForeignFileIs) {
  EXPECT_THAT([] { read_cubin(""); }, FailsWith("this is not a cubin: it is no ELF file"));
  EXPECT_THAT([] { read_cubin("\x50\xed\x55\xba"); }, FailsWith("this is a fatbin"));
  std::string file = read_file(kCubin);
  file[49] = 75;
  EXPECT_THAT([&] { exercise_cubin(file); }, FailsWith("'sm_75' is not supported"));
  file[18] = 62;
  EXPECT_THAT([&] { read_cubin(file); }, FailsWith("its ELF machine is 62, not 190"));
}

TEST(CubinReader, EveryTruncationIsRefused) {
  const std::string file = read_file(kCubin);
  for (std::size_t length = file.size() - 1; length >= 17; length -= 13) {
    EXPECT_THAT([&] { read_cubin(file.substr(0, length)); }, FailsWith("cut off")) << length;
  }
}

TEST(CubinReader, DamagedFilesAreReadOrRefused) {
  const std::string intact = read_file(kCubin);
  Random random(1);
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::string file = intact;
    for (int change = 0; change < 4; ++change) {
      const std::uint32_t word = trial % 2 == 0 ? random.next() : random.below(64) - 1;
      std::memcpy(&file[random.below(std::ssize(file) / 4) * 4], &word, sizeof word);
    }
    try {
      exercise_cubin(file);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_THAT(refused, testing::AllOf(testing::Gt(300), testing::Lt(2700)));
}

TEST(Nvrtc, GivesTheSameCubinEachTime) {
  if (!has_nvrtc()) GTEST_SKIP() << "no NVRTC";
  const SourceFile source{"k.cu", R"(extern "C" __global__ void k(float* a, float b) { a[0] = a[1] * b + b; })"};
  const std::string file = compile_to_cubin(source, "sm_86", {"--fmad=false"});
  EXPECT_EQ(read_cubin(file).sm, 86);
  EXPECT_EQ(kernel_named(read_cubin(file), "k").parameters, lay_out_parameters({8, 4}));
  EXPECT_EQ(compile_to_cubin(source, "sm_86", {"--fmad=false"}), file);
  EXPECT_THAT([] { compile_to_cubin({"bad.cu", "int x = nothing;"}, "sm_90"); }, FailsWith("bad.cu(1): error"));
}

TEST(LaunchApi, DescribesKernelsAndEncodesLaunches) {
  const auto cubin = sdfuse::Cubin::load(kCubin);
  const Kernel tile = cubin.kernels().back();
  EXPECT_EQ(tile.max_threads, 128);
  EXPECT_EQ(tile.dynamic_shared, 228 * 1024 - 2048);
  EXPECT_THAT(tile.parameters[2], FieldsAre(0x220, 8));
  EXPECT_THAT(to_json(cubin), HasSubstr(R"("local_bytes": 976)"));
  EXPECT_THAT(to_text(cubin), HasSubstr("128 threads and 231424 dynamic shared bytes"));

  EXPECT_EQ(cubin.descriptor({.kernel = "empty"}).size(), 384);
  EXPECT_EQ(cubin.bank_zero({.kernel = "empty", .grid = {7, 1, 1}})[0x0c], std::byte{7});
  const auto fails = [](const std::string& part) { return testing::ThrowsMessage<sdfuse::Error>(HasSubstr(part)); };
  EXPECT_THAT([&] { cubin.descriptor({.kernel = "other"}); }, fails("sm_90.cubin: there is no kernel 'other'"));
  EXPECT_THAT([&] { cubin.descriptor({.kernel = "empty", .compute_class = 0xc9c0}); },
              fails("Ada A devices do not run"));
  EXPECT_THAT([] { sdfuse::Cubin::load(kSource); }, fails("kernels.cu: this is not a cubin"));
}

}  // namespace
}  // namespace sdfuse::core
