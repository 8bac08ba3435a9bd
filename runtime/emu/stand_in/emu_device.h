#pragma once

// What a kernel sees: qualifiers, built-in variables and intrinsics.
#include "emu_abi.h"

#define __global__ __attribute__((visibility("default")))  // So that a fault can name its kernel.
#define __device__
#define __host__
#define __constant__ const
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ __thread

#define SDFUSE_EMU_UNWATCHED __attribute__((no_sanitize("thread")))

using uint3 = sdfuse_emu::Dim;
struct dim3 : uint3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : uint3{x, y, z} {}
};

// All fibers of a block run on one host thread, and one block runs at a time.
static __thread uint3 threadIdx, blockIdx, blockDim, gridDim;
alignas(256) __thread unsigned char sdfuse_shared[sdfuse_emu::kSharedCapacity];
constexpr int warpSize = 32;

namespace sdfuse_emu {
static __thread Module module;
}

// The linker defines these.
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], _end[];

extern "C" __attribute__((visibility("default"))) SDFUSE_EMU_UNWATCHED sdfuse_emu::Module* sdfuse_emu_module() {
  sdfuse_emu::Module& module = sdfuse_emu::module;
  module = {module.machine, &threadIdx, &blockIdx, &blockDim, &gridDim, sdfuse_shared, __ehdr_start, _end};
  return &module;
}

// With -fsanitize=thread and -fsanitize=bounds the compiler calls these before each access to memory. Defining them
// here, in place of the sanitizers' libraries, shows every access to the emulator.
#define SDFUSE_EMU_HOOK extern "C" __attribute__((visibility("hidden"), used)) SDFUSE_EMU_UNWATCHED
#define SDFUSE_EMU_REPORT(address, bytes, kind) \
  sdfuse_emu::module.machine->access(address, bytes, sdfuse_emu::AccessKind::kind, __builtin_return_address(0))
#define SDFUSE_EMU_HOOKS(name, bytes)                                                                \
  SDFUSE_EMU_HOOK void name##read##bytes(void* address) { SDFUSE_EMU_REPORT(address, bytes, Read); } \
  SDFUSE_EMU_HOOK void name##write##bytes(void* address) { SDFUSE_EMU_REPORT(address, bytes, Write); }

SDFUSE_EMU_HOOKS(__tsan_, 1)
SDFUSE_EMU_HOOKS(__tsan_, 2)
SDFUSE_EMU_HOOKS(__tsan_, 4)
SDFUSE_EMU_HOOKS(__tsan_, 8)
SDFUSE_EMU_HOOKS(__tsan_, 16)
SDFUSE_EMU_HOOK void __tsan_init() {}
SDFUSE_EMU_HOOK void __tsan_func_entry(void*) {}
#ifdef __clang__
SDFUSE_EMU_HOOKS(__tsan_unaligned_, 8)
SDFUSE_EMU_HOOKS(__tsan_unaligned_, 16)
SDFUSE_EMU_HOOK void __tsan_func_exit() {}
SDFUSE_EMU_HOOK void __tsan_vptr_read(void*) {}
SDFUSE_EMU_HOOK void* __tsan_memcpy(void* target, const void* source, size_t bytes) {
  SDFUSE_EMU_REPORT(source, bytes, Read);
  SDFUSE_EMU_REPORT(target, bytes, Write);
  return memcpy(target, source, bytes);
}
SDFUSE_EMU_HOOK void* __tsan_memset(void* target, int byte, size_t bytes) {
  SDFUSE_EMU_REPORT(target, bytes, Write);
  return memset(target, byte, bytes);
}
#else
SDFUSE_EMU_HOOK void __tsan_func_exit(void*) {}
SDFUSE_EMU_HOOK void __tsan_read_range(void* address, long bytes) { SDFUSE_EMU_REPORT(address, bytes, Read); }
SDFUSE_EMU_HOOK void __tsan_write_range(void* address, long bytes) { SDFUSE_EMU_REPORT(address, bytes, Write); }
#endif
SDFUSE_EMU_HOOK void __ubsan_handle_out_of_bounds(void*, void* index) {
  sdfuse_emu::module.machine->subscript_out_of_range(reinterpret_cast<long>(index));
}

#define SDFUSE_EMU_INTRINSIC SDFUSE_EMU_UNWATCHED inline

SDFUSE_EMU_INTRINSIC void __syncthreads() { sdfuse_emu::module.machine->barrier(__builtin_return_address(0)); }
SDFUSE_EMU_INTRINSIC void __syncwarp(unsigned mask = ~0U) { sdfuse_emu::module.machine->exchange({mask, -1, 0}); }
SDFUSE_EMU_INTRINSIC void __threadfence() { sdfuse_emu::module.machine->fence(); }

namespace sdfuse_emu {

SDFUSE_EMU_INTRINSIC int lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }

template <typename T>
SDFUSE_EMU_INTRINSIC T shuffle(unsigned mask, T value, int source_lane) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8, "CUDA shuffles 32 or 64 bits");
  Exchange exchange = {mask, source_lane, 0};
  memcpy(&exchange.value, &value, sizeof value);
  const unsigned long long received = module.machine->exchange(exchange);
  memcpy(&value, &received, sizeof value);
  return value;
}

}  // namespace sdfuse_emu

// A warp acts as segments of `width` lanes. A source beyond the segment's reach gives the caller its own value.
template <typename T>
T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
  return sdfuse_emu::shuffle(mask, value, (sdfuse_emu::lane() & -width) | (source & (width - 1)));
}
template <typename T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const int lane = sdfuse_emu::lane();
  return sdfuse_emu::shuffle(mask, value, lane % width + delta < unsigned(width) ? lane + delta : lane);
}
template <typename T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const int lane = sdfuse_emu::lane();
  return sdfuse_emu::shuffle(mask, value, unsigned(lane % width) >= delta ? lane - delta : lane);
}
template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int width = warpSize) {
  const int lane = sdfuse_emu::lane();
  return sdfuse_emu::shuffle(mask, value, (lane ^ bits) <= (lane | (width - 1)) ? lane ^ bits : lane);
}

// Fibers yield only at barriers and shuffles, so a plain update is indivisible.
#define SDFUSE_EMU_ATOMIC(signature, result)       \
  template <typename T>                            \
  SDFUSE_EMU_INTRINSIC T signature {               \
    SDFUSE_EMU_REPORT(address, sizeof(T), Atomic); \
    const T old = *address;                        \
    *address = (result);                           \
    return old;                                    \
  }
#define SDFUSE_EMU_OPERAND decltype(T() + T())
SDFUSE_EMU_ATOMIC(atomicAdd(T* address, SDFUSE_EMU_OPERAND value), old + value)
SDFUSE_EMU_ATOMIC(atomicMin(T* address, SDFUSE_EMU_OPERAND value), value < old ? value : old)
SDFUSE_EMU_ATOMIC(atomicMax(T* address, SDFUSE_EMU_OPERAND value), value > old ? value : old)
SDFUSE_EMU_ATOMIC(atomicAnd(T* address, SDFUSE_EMU_OPERAND value), old& value)
SDFUSE_EMU_ATOMIC(atomicOr(T* address, SDFUSE_EMU_OPERAND value), old | value)
SDFUSE_EMU_ATOMIC(atomicXor(T* address, SDFUSE_EMU_OPERAND value), old ^ value)
SDFUSE_EMU_ATOMIC(atomicExch(T* address, SDFUSE_EMU_OPERAND value), value)

// A failure stores nothing, since another host thread may be releasing a lock of the module.
template <typename T>
SDFUSE_EMU_INTRINSIC T atomicCAS(T* address, SDFUSE_EMU_OPERAND expected, SDFUSE_EMU_OPERAND value) {
  SDFUSE_EMU_REPORT(address, sizeof(T), Atomic);
  const T old = *address;
  if (old == expected) *address = value;
  return old;
}

// These go past the caches, so like atomics they do not race with each other.
template <typename T>
SDFUSE_EMU_INTRINSIC T __ldcv(const T* address) {
  SDFUSE_EMU_REPORT(address, sizeof(T), Atomic);
  return *address;
}
template <typename T>
SDFUSE_EMU_INTRINSIC void __stwt(T* address, T value) {
  SDFUSE_EMU_REPORT(address, sizeof(T), Atomic);
  *address = value;
}
inline void __nanosleep(unsigned) {}

inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dsub_rn(double a, double b) { return a - b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }

inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
