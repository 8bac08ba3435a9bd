#pragma once

#include <string_view>

namespace sdfuse::core {

// Builtins, since <immintrin.h> takes longer to compile than most kernels.
constexpr std::string_view kVectorSupport =
    R"(#if defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define sdf_register_bytes 64
#elif defined(__AVX2__)
#define sdf_register_bytes 32
#else
#define sdf_register_bytes 16
#endif
#if defined(__x86_64__) && !defined(__clang__)
#define sdf_x86_bytes sdf_register_bytes
#else
#define sdf_x86_bytes 0
#endif
#define sdf_inline __attribute__((always_inline))

template <typename T, int Count>
struct sdf_vector_type {
  typedef T type __attribute__((vector_size(Count * sizeof(T))));
};
template <typename T, int Count>
using sdf_vec = typename sdf_vector_type<T, Count>::type;

// One register of iterations. Widest is the integer as large as the widest value among them. A mask is -1 in the lanes
// that take part, and no other lane touches memory.
template <typename Widest>
struct sdf_lanes_of {
  static constexpr int count = sdf_register_bytes / sizeof(Widest);
  template <typename T>
  using of = sdf_vec<T, count>;
  using mask = of<Widest>;

  template <typename T, typename F>
  sdf_inline static of<T> each(F f) {
    if constexpr (count == 2) return of<T>{f(0), f(1)};
    if constexpr (count == 4) return of<T>{f(0), f(1), f(2), f(3)};
    if constexpr (count == 8) return of<T>{f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)};
    if constexpr (count == 16) {
      return of<T>{f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)};
    }
  }
  template <typename T>
  sdf_inline static of<T> all(T value) { return value - of<T>{}; }
  template <typename T, typename V>
  sdf_inline static of<T> as(V value) { return __builtin_convertvector(value, of<T>); }
  template <typename V>
  sdf_inline static mask holds(V comparison) { return __builtin_convertvector(comparison, mask); }
  template <typename V>
  sdf_inline static V pick(mask m, V a, V b) { return __builtin_convertvector(m, decltype(a < b)) < 0 ? a : b; }
  sdf_inline static mask number() { return each<Widest>([](int lane) sdf_inline { return Widest(lane); }); }
  sdf_inline static mask first(int64_t lanes) { return holds(number() < Widest(lanes < count ? lanes : count)); }

  sdf_inline static unsigned bits(mask m) {
#if sdf_x86_bytes == 64
    if constexpr (count == 8) return __builtin_ia32_cvtq2mask512(of<long long>(m));
    else return __builtin_ia32_cvtd2mask512(m);
#elif sdf_x86_bytes == 32
    if constexpr (count == 4) return __builtin_ia32_movmskpd256(of<double>(m));
    else return __builtin_ia32_movmskps256(of<float>(m));
#else
    unsigned set = 0;
    for (int lane = 0; lane < count; ++lane) set |= unsigned(m[lane]) & 1u << lane;
    return set;
#endif
  }
  sdf_inline static bool any(mask m) { return bits(m) != 0; }
  sdf_inline static bool is_full(mask m) { return bits(m) == (1u << count) - 1; }

  template <typename F>
  sdf_inline static void in_turn(mask m, F f) {
    for (unsigned rest = bits(m); rest != 0; rest &= rest - 1) f(__builtin_ctz(rest));
  }
  template <typename T, typename F>
  sdf_inline static of<T> some(mask m, F f) {
    of<T> values{};
    in_turn(m, [&](int lane) sdf_inline { values[lane] = f(lane); });
    return values;
  }
  template <typename T, typename F>
  sdf_inline static of<T> gather(mask m, const T* array, int64_t shared, F own) {
    if (__builtin_expect(is_full(m), 1)) return gather(whole{}, array, shared, own);
    return some<T>(m, [&](int lane) sdf_inline { return array[shared + own(lane)]; });
  }

  // It may lie outside the array.
  template <typename T>
  sdf_inline static const T* moved(const T* array, uint64_t by) { return (const T*)(uintptr_t(array) + by * sizeof(T)); }

  // A mask that is known to have all lanes.
  struct whole {
    sdf_inline operator mask() const { return mask{} - 1; }
    sdf_inline mask operator&(mask other) const { return other; }
  };
  template <typename T, typename F>
  sdf_inline static of<T> gather(whole, const T* array, int64_t shared, F own) {
    const T* row = moved(array, shared);
    __asm__("" : "+r"(row));
    return each<T>([&](int lane) sdf_inline { return row[own(lane)]; });
  }
  template <typename T>
  sdf_inline static of<T> load(whole, const T* from) {
    of<T> values;
    __builtin_memcpy(&values, from, sizeof values);
    return values;
  }
  template <typename T>
  sdf_inline static void store(whole, T* to, of<T> values) { __builtin_memcpy(to, &values, sizeof values); }

  template <typename T>
  sdf_inline static of<T> load(mask m, const T* from) {
    [[maybe_unused]] const void* const at = from;
    of<T> values;
#if sdf_x86_bytes == 64
    if constexpr (sizeof(T) == 8) {
      return of<T>(__builtin_ia32_loaddqudi512_mask((const long long*)at, of<long long>{}, bits(m)));
    } else if constexpr (sizeof(T) == 4 && count == 8) {
      return of<T>(__builtin_ia32_loaddqusi256_mask((const int*)at, of<int>{}, bits(m)));
    } else if constexpr (sizeof(T) == 4) {
      return of<T>(__builtin_ia32_loaddqusi512_mask((const int*)at, of<int>{}, bits(m)));
    } else if constexpr (sizeof(T) == 1) {
      const auto bytes = __builtin_ia32_loaddquqi128_mask((const char*)at, sdf_vec<char, 16>{}, bits(m));
      __builtin_memcpy(&values, &bytes, sizeof values);
      return values;
    }
#elif sdf_x86_bytes == 32
    if constexpr (sizeof(T) == 8) {
      return of<T>(__builtin_ia32_maskloadq256((const of<long long>*)at, of<long long>(m)));
    } else if constexpr (sizeof(T) == 4 && count == 8) {
      return of<T>(__builtin_ia32_maskloadd256((const of<int>*)at, m));
    }
#endif
    if (!is_full(m)) return some<T>(m, [=](int lane) sdf_inline { return from[lane]; });
    __builtin_memcpy(&values, from, sizeof values);
    return values;
  }

  template <typename T>
  sdf_inline static void store(mask m, T* to, of<T> values) {
#if sdf_x86_bytes == 64
    if constexpr (sizeof(T) == 8) {
      return __builtin_ia32_storedqudi512_mask((long long*)to, of<long long>(values), bits(m));
    } else if constexpr (sizeof(T) == 4 && count == 8) {
      return __builtin_ia32_storedqusi256_mask((int*)to, of<int>(values), bits(m));
    } else if constexpr (sizeof(T) == 4) {
      return __builtin_ia32_storedqusi512_mask((int*)to, of<int>(values), bits(m));
    }
#endif
    if (__builtin_expect(is_full(m), 1)) return void(__builtin_memcpy(to, &values, sizeof values));
#if sdf_x86_bytes == 32
    if constexpr (sizeof(T) == 8) {
      return __builtin_ia32_maskstoreq256((of<long long>*)to, of<long long>(m), of<long long>(values));
    } else if constexpr (sizeof(T) == 4 && count == 8) {
      return __builtin_ia32_maskstored256((of<int>*)to, m, of<int>(values));
    }
#endif
    in_turn(m, [=](int lane) sdf_inline { to[lane] = values[lane]; });
  }

  // Each lane's element is at `first + lane + rows[lane]`. Neighbours often choose the same row.
  sdf_inline static bool are_alike(mask m, of<int64_t> rows) { return !any(m & holds(rows != rows[0])); }
  template <typename T>
  [[gnu::noinline]] static of<T> load_apart(mask m, const T* array, int64_t first, const of<int64_t>& rows) {
    return gather(m, array, first, [&](int lane) sdf_inline { return lane + rows[lane]; });
  }
  template <typename T>
  sdf_inline static of<T> load_in_rows(mask m, const T* array, int64_t first, of<int64_t> rows) {
    if (__builtin_expect(!are_alike(m, rows), 0)) return load_apart(m, array, first, of<int64_t>(rows));
    return load(m, moved(array, uint64_t(first) + rows[0]));
  }
  template <typename T>
  [[gnu::noinline]] static void store_apart(mask m, T* array, int64_t first, const of<int64_t>& rows, const of<T>& values) {
    in_turn(m, [&](int lane) sdf_inline { array[first + lane + rows[lane]] = values[lane]; });
  }
  template <typename T>
  sdf_inline static void store_in_rows(mask m, T* array, int64_t first, of<int64_t> rows, of<T> values) {
    if (!any(m)) return;
    if (__builtin_expect(is_full(m) && are_alike(m, rows), 1)) return store(whole{}, array + (first + rows[0]), values);
    store_apart(m, array, first, of<int64_t>(rows), of<T>(values));
  }

  template <typename V>
  sdf_inline static V magnitude(V x) { return V(decltype(x < x)(x) & ~decltype(x < x)(-V{})); }
  template <typename T>
  sdf_inline static of<T> root(of<T> x) {
#if sdf_x86_bytes == 64
    if constexpr (sizeof(T) == 8) return __builtin_ia32_sqrtpd512_mask(x, x, 0xff, 4);
    else if constexpr (count == 16) return __builtin_ia32_sqrtps512_mask(x, x, -1, 4);
#endif
#if sdf_x86_bytes >= 32
    if constexpr (sizeof(T) == 8 && count == 4) return __builtin_ia32_sqrtpd256(x);
    else if constexpr (sizeof(T) == 4 && count == 8) return __builtin_ia32_sqrtps256(x);
#endif
    return each<T>([=](int lane) sdf_inline { return sizeof(T) == 4 ? __builtin_sqrtf(x[lane]) : T(__builtin_sqrt(x[lane])); });
  }
};

)";

}  // namespace sdfuse::core
