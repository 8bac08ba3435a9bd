#pragma once

#include <string_view>

// Functions that generated CPU code carries along where it needs them.
namespace sdfuse::core {

constexpr std::string_view kBlasInclude = R"(#if __has_include(<mkl_cblas.h>) && !__has_include(<cblas.h>)
#include <mkl_cblas.h>
#elif __has_include(<cblas.h>)
#include <cblas.h>
#else
#error "a matrix product needs CBLAS: install libopenblas-dev or openblas-devel, or give its -I in sdfuse's flags"
#endif
)";

constexpr std::string_view kMatMulSupport = R"(template <typename T>
struct sdf_matrix {
  T* data;
  int64_t row_stride, column_stride;
};

// The leading dimension with which BLAS can take a row-major matrix, or 0.
static inline int sdf_leading(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride) {
  const int64_t leading = rows == 1 ? columns : row_stride;
  const bool fits = rows <= INT32_MAX && leading <= INT32_MAX;
  return fits && leading >= columns && (columns == 1 || column_stride == 1) ? int(leading) : 0;
}

// c = a @ b, through BLAS wherever the strides allow.
template <typename T, typename Gemm>
static void sdf_matmul(Gemm gemm, int64_t m, int64_t n, int64_t k, sdf_matrix<const T> a, sdf_matrix<const T> b,
                       sdf_matrix<T> c) {
  if (m <= 0 || n <= 0) return;
  const int ldc = sdf_leading(m, n, c.row_stride, c.column_stride);
  if (ldc == 0 && sdf_leading(n, m, c.column_stride, c.row_stride) != 0) {
    return sdf_matmul<T>(gemm, n, m, k, {b.data, b.column_stride, b.row_stride}, {a.data, a.column_stride, a.row_stride},
                         {c.data, c.column_stride, c.row_stride});
  }
  const int a_plain = sdf_leading(m, k, a.row_stride, a.column_stride);
  const int b_plain = sdf_leading(k, n, b.row_stride, b.column_stride);
  const int lda = a_plain != 0 ? a_plain : sdf_leading(k, m, a.column_stride, a.row_stride);
  const int ldb = b_plain != 0 ? b_plain : sdf_leading(n, k, b.column_stride, b.row_stride);
  if (k > 0 && lda != 0 && ldb != 0 && ldc != 0) {
    return gemm(CblasRowMajor, a_plain != 0 ? CblasNoTrans : CblasTrans, b_plain != 0 ? CblasNoTrans : CblasTrans,
                int(m), int(n), int(k), T(1), a.data, lda, b.data, ldb, T(0), c.data, ldc);
  }
#pragma omp parallel for
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) {
      T sum = 0;
      for (int64_t p = 0; p < k; ++p) {
        sum += a.data[i * a.row_stride + p * a.column_stride] * b.data[p * b.row_stride + j * b.column_stride];
      }
      c.data[i * c.row_stride + j * c.column_stride] = sum;
    }
  }
}

)";

constexpr std::string_view kThreadSupport =
    R"(// The threads that have a slice of the workspace. The first answer stays, since the workspace was sized by it.
static inline int64_t sdf_threads() {
  static int known = 0;
  if (__atomic_load_n(&known, __ATOMIC_RELAXED) == 0) {
    const int cores = omp_get_num_procs(), asked = omp_get_max_threads();
    int none = 0;
    __atomic_compare_exchange_n(&known, &none, asked > cores ? asked : cores, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  }
  return __atomic_load_n(&known, __ATOMIC_RELAXED);
}

)";

constexpr std::string_view kPrefetchSupport =
    R"(// Asks for Count elements, which need not exist. Nearness 3 is the first cache, and 2 the second.
template <int Count, int Nearness = 3, typename T>
static inline void sdf_prefetch(const T* array, int64_t offset) {
  const uintptr_t start = uintptr_t(array) + uintptr_t(offset) * sizeof(T);
  for (size_t at = 0; at < Count * sizeof(T); at += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(start + at), 0, Nearness);
  }
}

)";

// Inline assembly, since <immintrin.h> takes longer to compile than most kernels.
constexpr std::string_view kStreamSupport = R"(// The elements between the start of its cache line and this one.
template <typename T>
static inline int64_t sdf_into_line(const T* element) { return int64_t(uintptr_t(element) % 64 / sizeof(T)); }

#ifdef __x86_64__
#if defined(__AVX512F__)
typedef int sdf_vector __attribute__((vector_size(64), may_alias));
#elif defined(__AVX__)
typedef int sdf_vector __attribute__((vector_size(32), may_alias));
#else
typedef int sdf_vector __attribute__((vector_size(16), may_alias));
#endif
typedef int sdf_word __attribute__((may_alias));

// Copies past the caches. Other threads see the result after sdf_fence().
template <typename T>
static inline void sdf_stream(T* target, const T* source, int64_t count) {
  char* to = reinterpret_cast<char*>(target);
  const char* from = reinterpret_cast<const char*>(source);
  for (const char* const end = to + count * sizeof(T); to < end;) {
    for (; uintptr_t(to) % sizeof(sdf_vector) == 0 && size_t(end - to) >= sizeof(sdf_vector);
         to += sizeof(sdf_vector), from += sizeof(sdf_vector)) {
      sdf_vector vector;
      __builtin_memcpy(&vector, from, sizeof vector);
#ifdef __AVX__
      __asm__("vmovntdq %1, %0" : "=m"(*reinterpret_cast<sdf_vector*>(to)) : "v"(vector));
#else
      __asm__("movntdq %1, %0" : "=m"(*reinterpret_cast<sdf_vector*>(to)) : "x"(vector));
#endif
    }
    if (to == end) break;
    __asm__("movnti %1, %0" : "=m"(*reinterpret_cast<sdf_word*>(to)) : "r"(*reinterpret_cast<const sdf_word*>(from)));
    to += sizeof(sdf_word);
    from += sizeof(sdf_word);
  }
}

static inline void sdf_fence() { __asm__ volatile("sfence" ::: "memory"); }
#else
template <typename T>
static inline void sdf_stream(T* target, const T* source, int64_t count) {
  __builtin_memcpy(target, source, size_t(count) * sizeof(T));
}

static inline void sdf_fence() {}
#endif

)";

}  // namespace sdfuse::core
