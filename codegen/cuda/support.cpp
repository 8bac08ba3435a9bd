#include "codegen/cuda/support.h"

#include <array>
#include <optional>
#include <string_view>

namespace sdfuse::core::cuda {
namespace {

struct Piece {
  std::array<std::optional<Support>, 2> needs;
  std::string_view text;
};

// In the order of Support.
constexpr auto kPieces = std::to_array<Piece>({
    {{}, R"(
extern __shared__ __align__(16) unsigned char sdfuse_shared[];
)"},
    {{}, R"(
// A small array of the host, which kernels receive by value.
template <typename T, int Count>
struct sdf_values {
  T at[Count];
  __host__ __device__ T& operator[](int64_t i) { return at[i]; }
};
)"},
    {{}, R"(
static inline __device__ unsigned sdf_thread() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

// The lanes of this thread's team, when a warp is cut into teams of Width.
template <int Width>
static inline __device__ unsigned sdf_team() {
  return (0xffffffffu >> (32 - Width)) << (sdf_thread() % 32 / Width * Width);
}
)"},
    {{Support::Thread}, R"(
template <int Width>
static inline __device__ void sdf_sync_team() { __syncwarp(sdf_team<Width>()); }
)"},
    {{Support::Thread}, R"(
// Combines the values of a team within a warp. Each of its threads gets the same result.
template <int Width, typename T, typename Op>
static inline __device__ T sdf_warp_reduce(T value, Op op) {
#pragma unroll
  for (int bit = Width / 2; bit > 0; bit /= 2) value = op(value, T(__shfl_xor_sync(sdf_team<Width>(), +value, bit)));
  return value;
}
)"},
    {{Support::Shared, Support::WarpReduce}, R"(
// Combines the values of a block. Each of its threads gets the same result.
template <int Threads, typename T, typename Op>
static inline __device__ T sdf_block_reduce(T value, Op op) {
  T* const of_warp = reinterpret_cast<T*>(sdfuse_shared);
  value = sdf_warp_reduce<32>(value, op);
  __syncthreads();
  if (sdf_thread() % 32 == 0) of_warp[sdf_thread() / 32] = value;
  __syncthreads();
  value = of_warp[0];
#pragma unroll
  for (int warp = 1; warp < Threads / 32; ++warp) value = op(value, of_warp[warp]);
  return value;
}
)"},
    {{Support::Shared, Support::WarpReduce}, R"(
// Folds the 256 values of a block in the tree order: v[t] = op(v[t], v[t + s]) for s = 128, 64, ..., 1.
template <typename T, typename Op>
static inline __device__ T sdf_fold_run(T value, Op op) {
  T* const run = reinterpret_cast<T*>(sdfuse_shared);
  __syncthreads();
  run[threadIdx.x] = value;
  __syncthreads();
  const T* const v = run + threadIdx.x % 32;
  return sdf_warp_reduce<32>(op(op(op(v[0], v[128]), op(v[64], v[192])), op(op(v[32], v[160]), op(v[96], v[224]))), op);
}
)"},
    {{Support::FoldRun}, R"(
// Folds any number of runs. On each higher level, thread t holds value t of the run that is being filled.
template <typename T>
struct sdf_tree {
  T identity;
  int64_t runs = 0;
  T held[6] = {identity, identity, identity, identity, identity, identity};

  template <typename Op>
  __device__ void push(T value, Op op) {
    int64_t count = ++runs;
    for (int level = 0;; ++level, count /= 256) {
      value = sdf_fold_run(value, op);
      if (threadIdx.x == (count - 1) % 256) held[level] = value;
      if (count % 256 != 0) return;
      value = held[level];
      held[level] = identity;
    }
  }

  template <typename Op>
  __device__ T result(Op op) const {
    T value = identity;
    int64_t count = runs;
    for (int level = 0; count > 0; ++level, count /= 256) {
      value = sdf_fold_run(threadIdx.x == count % 256 ? value : held[level], op);
    }
    return value;
  }
};
)"},
    {{}, R"(
// An update that the device has no instruction for. A narrow element is changed within its Word.
template <typename Word, typename T, typename Op>
static inline __device__ void sdf_atomic(T* element, T value, Op op) {
  const int offset = int(reinterpret_cast<uint64_t>(element) % sizeof(Word));
  Word* const word = reinterpret_cast<Word*>(reinterpret_cast<char*>(element) - offset);
  const Word mask = ~Word(0) >> 8 * (sizeof(Word) - sizeof(T)) << 8 * offset;
  for (Word expected = 0;;) {
    Word bits = expected >> 8 * offset;
    T updated;
    memcpy(&updated, &bits, sizeof(T));
    updated = op(updated, value);
    memcpy(&bits, &updated, sizeof(T));
    const Word found = atomicCAS(word, expected, (expected & ~mask) | (bits << 8 * offset & mask));
    if (found == expected) return;
    expected = found;
  }
}
)"},
    {{Support::Atomic}, R"(
static __device__ unsigned sdf_locks[1021];

// An update of an element of 8 or 16 Bits, which is number `position` of `count` adjacent ones. The device's atomics
// take whole words, so an element whose word reaches beyond those is updated under a lock.
template <typename Bits, typename T, typename Op>
static inline __device__ void sdf_narrow_atomic(T* element, int64_t position, int64_t count, T value, Op op) {
  const uint64_t address = reinterpret_cast<uint64_t>(element);
  const int64_t first_in_word = position - int64_t(address % 4 / sizeof(T));
  if (first_in_word >= 0 && first_in_word + int64_t(4 / sizeof(T)) <= count) {
    return sdf_atomic<unsigned>(element, value, op);
  }
  Bits* const bits = reinterpret_cast<Bits*>(element);
  unsigned* const lock = &sdf_locks[address % 1021];
  for (unsigned pause = 32;; pause += pause < (1u << 19) ? pause : 0) {
    const T seen = T(__ldcv(bits));
    if (op(seen, value) == seen) return;
    if (atomicCAS(lock, 0u, 1u) == 0) break;
    __nanosleep(pause);
  }
  __threadfence();
  __stwt(bits, Bits(op(T(__ldcv(bits)), value)));
  __threadfence();
  atomicExch(lock, 0u);
}
)"},
    {{}, R"(
// Up to Count neighbouring elements move in one access, if they are all there and aligned.
template <typename T, int Count>
struct alignas(Count * sizeof(T)) sdf_wide {
  T at[Count];
};

template <typename T, int Count>
static inline __device__ void sdf_load(T (&lanes)[Count], const T* source, int64_t count) {
  sdf_wide<T, Count> wide = {};
  if (count == Count && reinterpret_cast<uint64_t>(source) % sizeof wide == 0) {
    wide = *reinterpret_cast<const sdf_wide<T, Count>*>(source);
#pragma unroll
    for (int i = 0; i < Count; ++i) lanes[i] = wide.at[i];
    return;
  }
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if (i < count) lanes[i] = source[i];
  }
}

template <typename T, int Count>
static inline __device__ void sdf_store(T* target, const T (&lanes)[Count], int64_t count) {
  sdf_wide<T, Count> wide;
  if (count == Count && reinterpret_cast<uint64_t>(target) % sizeof wide == 0) {
#pragma unroll
    for (int i = 0; i < Count; ++i) wide.at[i] = lanes[i];
    *reinterpret_cast<sdf_wide<T, Count>*>(target) = wide;
    return;
  }
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    if (i < count) target[i] = lanes[i];
  }
}
)"},
    {{}, R"(
// The blocks of nested maps: none if one is empty, and too many to launch rather than an overflow.
static inline int64_t sdf_blocks(int64_t outer, int64_t inner = 1) {
  const int64_t too_many = int64_t(1) << 31;
  if (outer <= 0 || inner <= 0) return 0;
  return outer > too_many / inner ? too_many : outer * inner;
}

template <typename... Parameters, typename... Arguments>
static cudaError_t sdf_launch(void (*kernel)(Parameters...), int64_t blocks, dim3 threads, int shared_bytes,
                              void* stream, Arguments... arguments) {
  if (blocks == 0) return cudaSuccess;
  if (blocks > 2147483647) return cudaErrorInvalidConfiguration;
  if (shared_bytes > 48 * 1024) {
    const cudaError_t status = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
    if (status != cudaSuccess) return status;
  }
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(unsigned(blocks));
  config.blockDim = threads;
  config.dynamicSmemBytes = size_t(shared_bytes);
  config.stream = static_cast<cudaStream_t>(stream);
  return cudaLaunchKernelEx(&config, kernel, static_cast<Parameters>(arguments)...);
}
)"},
    {{}, R"(
template <typename T>
static cudaError_t sdf_fetch(T* on_host, const T* on_device, void* stream) {
  const cudaStream_t queue = static_cast<cudaStream_t>(stream);
  const cudaError_t status = cudaMemcpyAsync(on_host, on_device, sizeof(T), cudaMemcpyDeviceToHost, queue);
  return status != cudaSuccess ? status : cudaStreamSynchronize(queue);
}
)"},
    {{}, R"(
// A matrix as cuBLAS sees it: stored by columns, which lie `stride` apart.
template <typename T>
struct sdf_matrix {
  T* first;
  int64_t stride;
  cublasOperation_t operation;
};

// The handle is left as it was found. Only with KeepsMath may it choose a faster and less precise arithmetic.
template <typename T, bool KeepsMath, typename Gemm>
static bool sdf_gemm(Gemm gemm, void* blas, void* stream, int64_t m, int64_t n, int64_t k, sdf_matrix<const T> a,
                     sdf_matrix<const T> b, sdf_matrix<T> c) {
  if (m <= 0 || n <= 0) return true;
  if (k < 0) k = 0;
  const auto leading = [](int64_t stride, int64_t rows) { return stride > rows ? stride : rows > 0 ? rows : 1; };
  const int64_t lda = leading(a.stride, a.operation == CUBLAS_OP_N ? m : k);
  const int64_t ldb = leading(b.stride, b.operation == CUBLAS_OP_N ? k : n);
  const int64_t ldc = leading(c.stride, m);
  if ((m | n | k | lda | ldb | ldc) > 2147483647) return false;
  const cublasHandle_t handle = static_cast<cublasHandle_t>(blas);
  cudaStream_t its_stream = nullptr;
  cublasPointerMode_t its_pointers = CUBLAS_POINTER_MODE_HOST;
  cublasMath_t its_math = CUBLAS_DEFAULT_MATH;
  if (cublasGetStream(handle, &its_stream) || cublasGetPointerMode(handle, &its_pointers) ||
      cublasGetMathMode(handle, &its_math)) {
    return false;
  }
  // Setting the stream drops the handle's workspace, even if it is the same stream.
  const bool moves = its_stream != static_cast<cudaStream_t>(stream);
  const T one = 1, zero = 0;
  bool failed = (moves && cublasSetStream(handle, static_cast<cudaStream_t>(stream))) ||
                cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST) ||
                cublasSetMathMode(handle, KeepsMath ? its_math : CUBLAS_DEFAULT_MATH) ||
                gemm(handle, a.operation, b.operation, int(m), int(n), int(k), &one, a.first, int(lda), b.first,
                     int(ldb), &zero, c.first, int(ldc));
  if (moves && cublasSetStream(handle, its_stream)) failed = true;
  if (cublasSetPointerMode(handle, its_pointers)) failed = true;
  return !cublasSetMathMode(handle, its_math) && !failed;
}
)"},
    {{}, R"(
// A multiplier in the low half and a shift in the high one, which divide any number below 2^31. 0 if there are none.
static inline __host__ __device__ uint64_t sdf_inverse(int64_t divisor) {
  if (divisor < 1 || divisor > 2147483647) return 0;
  uint64_t shift = 31;
  while ((int64_t(1) << (shift - 31)) < divisor) ++shift;
  return shift << 32 | (((uint64_t(1) << shift) - 1) / uint64_t(divisor) + 1);
}
)"},
    {{}, R"(
// Whether 32 bits hold each of the values that bound a kernel's indices.
template <int Count>
static inline __host__ __device__ bool sdf_fit(const double (&bounds)[Count]) {
  for (const double bound : bounds) {
    if (bound >= 2147483647.0 || bound <= -2147483647.0) return false;
  }
  return true;
}
)"},
    {{}, R"(
static inline __device__ unsigned sdf_quotient(unsigned number, uint64_t inverse) {
  return unsigned(uint64_t(number) * unsigned(inverse) >> unsigned(inverse >> 32));
}
)"},
    {{Support::Quotient}, R"(
// Rounds down. With 32 bits, the divisor has an inverse.
template <typename T>
static inline __device__ T sdf_divide(T a, T b, uint64_t inverse) {
  const T sign = a >> (8 * sizeof(T) - 1);
  if (sizeof(T) > 4 && (inverse == 0 || (a ^ sign) >> 31 != 0)) return sdf_floor_div<T>(a, b);
  return T(sdf_quotient(unsigned(a ^ sign), inverse)) ^ sign;
}
)"},
    {{Support::Divide}, R"(
template <typename T>
static inline __device__ T sdf_remainder(T a, T b, uint64_t inverse) {
  const T rest = T(uint64_t(a) - uint64_t(sdf_divide(a, b, inverse)) * uint64_t(b));
  return sizeof(T) > 4 && b == 0 ? 0 : rest;
}
)"},
});
static_assert(kPieces.size() == static_cast<std::size_t>(Support::Remainder) + 1);

const Piece& piece_of(Support piece) { return kPieces.at(static_cast<std::size_t>(piece)); }

std::string text_of(const std::set<Support>& used, Support first, Support last) {
  std::string text;
  for (const Support piece : used) {
    if (piece >= first && piece <= last) text += piece_of(piece).text;
  }
  return text;
}

}  // namespace

void SupportLibrary::use(Support piece) {
  used_.insert(piece);
  for (const auto& needed : piece_of(piece).needs) {
    if (needed) use(*needed);
  }
}

std::string SupportLibrary::device_text() const { return text_of(used_, Support::Shared, Support::Wide); }

std::string SupportLibrary::host_text() const { return text_of(used_, Support::Launch, Support::Gemm); }

std::string SupportLibrary::index_text() const { return text_of(used_, Support::Inverse, Support::Remainder); }

}  // namespace sdfuse::core::cuda
