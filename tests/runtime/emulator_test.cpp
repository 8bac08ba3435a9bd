#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <set>

#include "graph/error.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/replay.h"
#include "runtime/cuda/toolkit.h"

namespace sdfuse::core {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsNan;
using testing::ThrowsMessage;

// Kernels of one signature, correct and faulty, and host code that misuses the runtime.
constexpr const char* kSource = R"(
#include <cublas_v2.h>
#include <cuda_runtime.h>
extern __shared__ __align__(16) unsigned char sdfuse_shared[];

#define KERNEL(name)                                                                                   \
  extern "C" __global__ void name(double* a, int n);                                                   \
  extern "C" int run_##name(double* a, int n, const unsigned* shape, cudaStream_t stream, void*) {     \
    cudaLaunchConfig_t config = {};                                                                    \
    config.gridDim = dim3(shape[0], shape[1]);                                                         \
    config.blockDim = dim3(shape[2]);                                                                  \
    config.dynamicSmemBytes = shape[3];                                                                \
    config.stream = stream;                                                                            \
    return cudaLaunchKernelEx(&config, name, a, n);                                                    \
  }                                                                                                    \
  extern "C" __global__ void name(double* a, int n)
#define HOST(name) extern "C" int run_##name(double* a, int n, const unsigned* shape, cudaStream_t stream, void* blas)
#define TILE reinterpret_cast<double*>(sdfuse_shared)
#define T threadIdx.x
#define I (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL(add) { a[I] += n; }
KERNEL(reverse) { TILE[T] = a[I]; __syncthreads(); a[I] = TILE[blockDim.x - 1 - T]; }
KERNEL(no_barrier) { TILE[T] = a[I]; a[I] = TILE[blockDim.x - 1 - T]; }
KERNEL(no_second_barrier) { TILE[T] = a[I]; __syncthreads(); a[I] = TILE[0]; if (T == 0) TILE[0] = 1; }
KERNEL(warp_synced) { TILE[T] = a[I]; __syncwarp(); a[I] = TILE[T ^ n]; }
KERNEL(some_at_barrier) { if (T < 3) __syncthreads(); }
KERNEL(two_barriers) { if (T < 3) { __syncthreads(); a[I] = 1; } else { __syncthreads(); } }
KERNEL(stuck_shuffle) { if (T < 3) a[I] = __shfl_down_sync(~0U, 1.0, 1); else __syncthreads(); }
KERNEL(plain_sum) { if (T == 0) a[0] += 1; }
KERNEL(atomic_sum) { atomicAdd(a, 1.0); }
KERNEL(read_beside_atomic) { if (T == 0) a[1 + blockIdx.x] = a[0]; __syncthreads(); atomicAdd(a, 1.0); }
KERNEL(own_bytes) { reinterpret_cast<char*>(a)[I] = 0; }
KERNEL(ticket) {
  a[2 + blockIdx.x] = blockIdx.x;
  __threadfence();
  if (atomicAdd(a, 1.0) == gridDim.x - 1) for (unsigned b = 0; b < gridDim.x; ++b) a[1] += a[2 + b];
}
KERNEL(warp_sum) {
  double sum = a[I];
  for (int d = 16; d > 0; d /= 2) sum += __shfl_xor_sync(~0U, sum, d);
  a[I] = sum;
}
KERNEL(shift_down) { a[I] = __shfl_down_sync(~0U, a[I], 1, n); }
KERNEL(arrival) { a[1 + I] = atomicAdd(a, 1.0); }
KERNEL(store_at) { a[n] = 1; }
KERNEL(shared_at) { a[0] = TILE[n]; }
KERNEL(private_at) { double few[4] = {}; few[n] = 1; a[0] = few[0]; }
KERNEL(strided) { a[n * T] = 1; TILE[n * T] = 1; }
KERNEL(broadcast) { reinterpret_cast<float*>(TILE)[T] = 1; __syncthreads(); a[T] = a[127] + reinterpret_cast<float*>(TILE)[0]; }
struct alignas(16) Pair { double x, y; };
KERNEL(pair_at) { const Pair pair = *reinterpret_cast<Pair*>(a + n); a[0] = pair.y; }

HOST(host_read) { return a[0] > 1e300; }
HOST(host_pointer) { double here = 0; return run_store_at(&here, 0, shape, stream, blas); }
HOST(null_pointer) { return run_store_at(nullptr, 0, shape, stream, blas); }
HOST(default_stream) { return run_add(a, n, shape, nullptr, blas); }
HOST(read_back) {
  double value = 0;
  if (const int status = cudaMemcpyAsync(&value, a + 1, sizeof value, cudaMemcpyDeviceToHost, stream)) return status;
  if (const int status = n ? cudaStreamSynchronize(stream) : cudaSuccess) return status;
  return run_add(a, int(value), shape, stream, blas);
}
HOST(opt_in) {
  const int status = cudaFuncSetAttribute(shared_at, cudaFuncAttributeMaxDynamicSharedMemorySize, n);
  return status ? status : run_shared_at(a, 0, shape, stream, blas);
}
HOST(product) {
  const double one = 1, zero = 0;
  cublasSetStream(cublasHandle_t(blas), stream);
  return cublasDgemm(cublasHandle_t(blas), CUBLAS_OP_N, CUBLAS_OP_T, 2, 2, 2, &one, a, 2, a + 4, 2, &zero, a + 8, 2);
}
)";

struct Shape {
  unsigned blocks = 1;
  unsigned rows = 1;
  unsigned threads = 1;
  unsigned shared = 0;
};

/// A GPU with kSource loaded and one array, which starts as 0, 1, 2, ...
class Bench {
 public:
  explicit Bench(GpuSettings settings, std::size_t count = 128)
      : gpu(settings, "sm_80", true),
        library_(compile(gpu.job_for({"kernels.cu", kSource}, {"-arch=native"}, {"-lcublas"}))),
        array_(gpu.allocate(count * sizeof(double), "'a'")),
        values_(count) {
    std::iota(values_.begin(), values_.end(), 0);
    gpu.upload(array_.get(), std::as_bytes(std::span(values_)));
  }

  Gpu::Work work(const std::string& name, Shape shape, int n = 0, std::size_t offset = 0) {
    auto* function = library_.function<int(void*, int, const Shape*, void*, void*)>("run_" + name);
    return [=, this] {
      int status = 0;
      double* a = static_cast<double*>(array_.get()) + offset;
      gpu.with(library_, [&] { status = function(a, n, &shape, gpu.stream(), gpu.blas()); });
      return status;
    };
  }

  std::vector<double> run(const std::string& name, Shape shape, int n = 0) {
    gpu.enqueue(work(name, shape, n));
    return values();
  }

  std::vector<double> values() {
    gpu.download(std::as_writable_bytes(std::span(values_)), array_.get());
    return values_;
  }

  Gpu gpu;

 private:
  Library library_;
  Gpu::Resource array_;
  std::vector<double> values_;
};

std::vector<double> emulate(const std::string& name, Shape shape, int n = 0) {
  return Bench({.emulated = true}).run(name, shape, n);
}

std::string fault_of(const std::string& name, Shape shape, int n = 0) {
  try {
    emulate(name, shape, n);
  } catch (const Error& error) {
    return error.what();
  }
  return "no fault";
}

/// What must hold on a real GPU as on the emulator.
class AnyGpu : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (const auto reason = GetParam() ? std::nullopt : why_no_gpu()) GTEST_SKIP() << "no GPU: " << *reason;
  }
  static GpuSettings settings() { return {.emulated = GetParam()}; }
};

INSTANTIATE_TEST_SUITE_P(, AnyGpu, testing::Bool(), [](const auto& test) { return test.param ? "Emulated" : "Real"; });

TEST_P(AnyGpu, BarrierOrdersSharedMemory) {
  EXPECT_THAT(Bench(settings(), 6).run("reverse", {2, 1, 3, 24}), ElementsAre(2, 1, 0, 5, 4, 3));
}

TEST_P(AnyGpu, ShufflesStayInTheirWarpAndSegment) {
  const std::vector<double> sums = Bench(settings()).run("warp_sum", {1, 1, 64});
  EXPECT_THAT(std::span(sums).first(32), Each(496));
  EXPECT_THAT(std::span(sums).subspan(32, 32), Each(1520));
  const std::vector<double> shifted = Bench(settings()).run("shift_down", {1, 1, 32}, 4);
  EXPECT_THAT(std::vector(shifted.begin(), shifted.begin() + 8), ElementsAre(1, 2, 3, 3, 5, 6, 7, 7));
}

TEST_P(AnyGpu, EveryThreadOfEveryBlockRunsOnce) {
  EXPECT_EQ(Bench(settings()).run("atomic_sum", {12, 3, 1024})[0], 12 * 3 * 1024);
}

TEST_P(AnyGpu, LastBlockMayReadAfterFenceAndTicket) { EXPECT_EQ(Bench(settings()).run("ticket", {5})[1], 1 + 10); }

TEST_P(AnyGpu, HostSeesACopyAfterWaiting) { EXPECT_EQ(Bench(settings()).run("read_back", {}, 1)[0], 1); }

TEST_P(AnyGpu, MatrixProductIsColumnMajor) {
  EXPECT_THAT(Bench(settings(), 12).run("product", {}), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 12, 22, 14, 26));
}

void replay_on_own_stream(Replay& replay, Bench& bench, const std::string& inputs, const Gpu::Work& work) {
  replay.enqueue(inputs, [&](void*) { return work(); }, bench.gpu.stream());
}

TEST_P(AnyGpu, ReplayFollowsPointersAndScalars) {
  Bench bench(settings(), 2);
  Replay replay(bench.gpu);
  // More inputs than it keeps graphs for, so that some are updated in place, and some made anew for their shape.
  for (int inputs = 0; inputs < 12; ++inputs) {
    const Gpu::Work add = bench.work("add", {}, inputs, inputs % 2);
    for (int call = 0; call < 3; ++call)
      replay_on_own_stream(replay, bench, std::to_string(inputs), [&] { return add() | (inputs == 11 ? add() : 0); });
  }
  EXPECT_THAT(bench.values(), ElementsAre(3 * 30, 1 + 3 * (36 + 11)));
}

TEST(Emulator, ReplayCapturesOnlyInputsThatComeAgain) {
  emu::Recording recording;
  Bench bench({.emulated = true, .recording = &recording});
  Replay replay(bench.gpu);
  for (const char* inputs : {"a", "b", "a", "b", "a", "b", "c", "d"})
    replay_on_own_stream(replay, bench, inputs, bench.work("add", {}, 1));
  EXPECT_EQ(bench.values()[0], 8);
  EXPECT_EQ(recording.captures, 2);
  EXPECT_EQ(recording.graph_launches, 4);
}

TEST(Emulator, AFailedCaptureLeavesTheStreamUsable) {
  Bench bench({.emulated = true});
  Gpu::Resource graph;
  EXPECT_THAT([&] { bench.gpu.capture(graph, bench.work("read_back", {}, 1)); },
              ThrowsMessage<Error>(HasSubstr("not allowed during a capture")));
  EXPECT_EQ(bench.run("add", {}, 5)[0], 5);
}

TEST(Emulator, CatchesAMissingBarrier) {
  EXPECT_THAT(fault_of("no_barrier", {1, 1, 64, 512}),
              AllOf(HasSubstr("kernel no_barrier"), HasSubstr("shared memory"), HasSubstr("no barrier between")));
  EXPECT_THAT(fault_of("no_second_barrier", {1, 1, 64, 512}), HasSubstr("no barrier between"));
}

TEST(Emulator, SyncwarpOrdersOneWarpOnly) {
  EXPECT_EQ(emulate("warp_synced", {1, 1, 64, 512}, 1)[40], 41);
  EXPECT_THAT(fault_of("warp_synced", {1, 1, 64, 512}, 32), HasSubstr("no barrier between"));
}

TEST(Emulator, CatchesADivergentBarrier) {
  EXPECT_THAT(fault_of("some_at_barrier", {1, 1, 8}), HasSubstr("thread (3, 0, 0): does not reach the barrier"));
  EXPECT_THAT(fault_of("two_barriers", {1, 1, 8}), HasSubstr("does not reach the barrier"));
  EXPECT_THAT(fault_of("stuck_shuffle", {1, 1, 8}), HasSubstr("waits in a warp operation"));
}

TEST(Emulator, CatchesARaceBetweenBlocks) {
  EXPECT_THAT(fault_of("plain_sum", {2, 1, 4}),
              HasSubstr("byte 0 of 'a' (1024 bytes) races with a write by another block"));
  EXPECT_THAT(fault_of("read_beside_atomic", {2, 1, 4}), HasSubstr("by another block"));
}

TEST(Emulator, NeighbouringBytesAndSuccessiveLaunchesDoNotRace) {
  Bench bench({.emulated = true});
  EXPECT_EQ(bench.run("own_bytes", {2, 1, 8})[1], 0);
  bench.gpu.enqueue(bench.work("add", {1, 1, 4}, 1));
  EXPECT_EQ(bench.run("add", {4, 1, 1}, 1)[3], 5);
}

TEST(Emulator, CatchesAccessesOutOfBounds) {
  EXPECT_EQ(emulate("store_at", {}, 127)[127], 1);
  EXPECT_THAT(fault_of("store_at", {}, 128),
              HasSubstr("write of 8 bytes at byte 1024 of 'a' (1024 bytes) is out of bounds"));
  EXPECT_THAT(fault_of("store_at", {}, -1), HasSubstr("byte -8 of 'a'"));
  EXPECT_THAT(fault_of("store_at", {}, 2000000000), HasSubstr("out of bounds"));
  EXPECT_THAT(fault_of("shared_at", {1, 1, 1, 16}, 2),
              HasSubstr("byte 16 of shared memory (16 bytes) is out of bounds"));
  EXPECT_THAT(fault_of("private_at", {}, 4), HasSubstr("subscript 4 of a private array"));
}

TEST(Emulator, CatchesAMisalignedWideLoad) {
  EXPECT_EQ(emulate("pair_at", {}, 2)[0], 3);
  EXPECT_THAT(fault_of("pair_at", {}, 1), HasSubstr("read of 16 bytes at byte 8 of 'a' (1024 bytes) is misaligned"));
}

TEST(Emulator, KeepsHostAndDeviceApart) {
  EXPECT_THAT(fault_of("host_read", {}), HasSubstr("host code accesses device memory, at byte 0 of 'a'"));
  EXPECT_THAT(fault_of("host_pointer", {}), HasSubstr("not on the device"));
  EXPECT_THAT(fault_of("null_pointer", {}), HasSubstr("not on the device"));
}

TEST(Emulator, ShowsAMissingWait) {
  EXPECT_THAT(fault_of("read_back", {}, 0), HasSubstr("without waiting for the stream"));
  EXPECT_EQ(emulate("default_stream", {}, 7)[0], 0);
}

TEST(Emulator, EnforcesLaunchLimits) {
  EXPECT_THAT(fault_of("add", {1, 65536}), HasSubstr("grid y is 65536, but must be from 1 to 65535"));
  EXPECT_THAT(fault_of("add", {1U << 31U}), HasSubstr("grid x is 2147483648"));
  EXPECT_THAT(fault_of("add", {0}), HasSubstr("grid x is 0"));
  EXPECT_THAT(fault_of("add", {1, 1, 1025}), HasSubstr("block x is 1025"));
  EXPECT_THAT(fault_of("add", {1, 1, 1, 49153}), HasSubstr("shared memory is 49153, but must be from 0 to 49152"));
  EXPECT_EQ(fault_of("opt_in", {1, 1, 1, 163 * 1024}, 163 * 1024), "no fault");
  EXPECT_THAT(fault_of("opt_in", {}, 164 * 1024), HasSubstr("sm_80 allows 166912"));
}

TEST(Emulator, PoisonsFreshMemory) {
  EXPECT_THAT(emulate("shared_at", {1, 1, 1, 8})[0], IsNan());
  Gpu gpu({.emulated = true}, "sm_90", true);
  std::vector<float> values(3);
  gpu.download(std::as_writable_bytes(std::span(values)), gpu.allocate(12, "fresh").get());
  EXPECT_THAT(values, Each(IsNan()));
}

TEST(Emulator, TheSeedDecidesTheOrder) {
  const auto order = [](std::uint64_t seed) {
    return Bench({.emulated = true, .seed = seed}).run("arrival", {7, 1, 9});
  };
  EXPECT_EQ(order(1), order(1));
  EXPECT_NE(order(1), order(2));
}

TEST(Emulator, RecordsLaunchesAndAddresses) {
  emu::Recording recording{.traced_threads = 2};
  Bench({.emulated = true, .recording = &recording}).run("reverse", {3, 1, 4, 32});
  ASSERT_EQ(recording.launches.size(), 1);
  const emu::LaunchRecord& launch = recording.launches[0];
  EXPECT_EQ(launch.kernel, "reverse");
  EXPECT_EQ(launch.threads(), 12);
  EXPECT_EQ(launch.shared_bytes, 32);
  EXPECT_EQ(launch.accesses.size(), 3 * 2 * 2);
  std::set<std::size_t> sites;
  for (const emu::AccessRecord& access : launch.accesses) {
    EXPECT_EQ(access.offset, (access.block * 4 + access.thread) * 8);
    sites.insert(access.site);
  }
  EXPECT_EQ(sites.size(), 2);
}

TEST(Emulator, CountsSectorsAndBankConflicts) {
  const auto counts = [](const std::string& kernel, int stride) {
    emu::Recording recording{.counts_traffic = true};
    Bench({.emulated = true, .recording = &recording}, 1024).run(kernel, {1, 1, 64, 8192}, stride);
    return recording.launches.at(0).traffic;
  };
  EXPECT_THAT(counts("strided", 1), testing::FieldsAre(16, 16, 4, 0));
  EXPECT_THAT(counts("strided", 2), testing::FieldsAre(32, 16, 4, 4));
  EXPECT_THAT(counts("strided", 15), testing::FieldsAre(64, 16, 4, 0));
  EXPECT_THAT(counts("strided", 16), testing::FieldsAre(64, 16, 4, 60));
  EXPECT_THAT(counts("broadcast", 0), testing::FieldsAre(18, 18, 4, 0));
}

TEST(RealGpu, ItsAbsenceIsExplained) {
  if (!why_no_gpu()) GTEST_SKIP() << "there is a GPU";
  EXPECT_THAT([] { Gpu({}, "sm_90", false); }, ThrowsMessage<Error>(AllOf(HasSubstr("no GPU"), HasSubstr("cuda-emu"))));
}

TEST(RealGpu, TheTableOfCallsBuildsAndLoads) {
  if (!find_nvcc()) GTEST_SKIP() << "no nvcc";
  const Library library(compile(gpu_calls_job(false, false)));
  SdfuseGpuCalls calls{};
  library.function<void(SdfuseGpuCalls*)>("sdfuse_gpu_calls")(&calls);
  EXPECT_STREQ(calls.describe(2), "out of memory");
}

}  // namespace
}  // namespace sdfuse::core
