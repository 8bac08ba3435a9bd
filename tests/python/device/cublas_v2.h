#pragma once

#include "cuda_runtime.h"

enum cublasStatus_t { CUBLAS_STATUS_SUCCESS = 0, CUBLAS_STATUS_INVALID_VALUE = 7 };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE };
enum cublasMath_t { CUBLAS_DEFAULT_MATH = 0, CUBLAS_PEDANTIC_MATH = 2, CUBLAS_TF32_TENSOR_OP_MATH = 3 };

/// The tests make and read these too.
struct cublasContext {
  cudaStream_t stream = nullptr;
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
  bool has_callers_workspace = false;
};
using cublasHandle_t = cublasContext*;

template <typename Value>
cublasStatus_t stand_in_copy(Value& target, Value value) {
  target = value;
  return CUBLAS_STATUS_SUCCESS;
}

inline cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  stand_in_run("cublasCreate", 0, nullptr, [] {});
  return stand_in_copy(*handle, new cublasContext);
}
inline cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}
inline auto cublasGetStream(cublasHandle_t h, cudaStream_t* stream) { return stand_in_copy(*stream, h->stream); }
inline auto cublasSetStream(cublasHandle_t h, cudaStream_t stream) {
  h->has_callers_workspace = false;
  return stand_in_copy(h->stream, stream);
}
inline auto cublasGetPointerMode(cublasHandle_t h, cublasPointerMode_t* mode) {
  return stand_in_copy(*mode, h->pointer_mode);
}
inline auto cublasSetPointerMode(cublasHandle_t h, cublasPointerMode_t mode) {
  return stand_in_copy(h->pointer_mode, mode);
}
inline auto cublasGetMathMode(cublasHandle_t h, cublasMath_t* math) { return stand_in_copy(*math, h->math); }
inline auto cublasSetMathMode(cublasHandle_t h, cublasMath_t math) { return stand_in_copy(h->math, math); }

template <typename T>
cublasStatus_t stand_in_gemm(cublasHandle_t handle, cublasOperation_t a_op, cublasOperation_t b_op, int m, int n, int k,
                             const T* alpha, const T* a, int lda, const T* b, int ldb, const T* beta, T* c, int ldc) {
  if (handle->pointer_mode != CUBLAS_POINTER_MODE_HOST || *alpha != 1 || *beta != 0) return CUBLAS_STATUS_INVALID_VALUE;
  stand_in_run("gemm", handle->math, handle->stream, [=] {
    for (int element = 0; element < m * n; ++element) {
      const int row = element % m, column = element / m;
      T& sum = c[row + column * ldc] = 0;
      for (int i = 0; i < k; ++i)
        sum += a[a_op ? i + row * lda : row + i * lda] * b[b_op ? column + i * ldb : i + column * ldb];
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}
#define cublasSgemm stand_in_gemm<float>
#define cublasDgemm stand_in_gemm<double>
