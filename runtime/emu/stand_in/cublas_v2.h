#pragma once

// Stands in for cuBLAS's matrix product. It is an ordinary kernel, so it is ordered, captured and checked like one.
#include <stdlib.h>

#include "cuda_runtime.h"

enum cublasStatus_t {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_NOT_INITIALIZED = 1,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_INVALID_VALUE = 7,
  CUBLAS_STATUS_EXECUTION_FAILED = 13,
};
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST };
enum cublasMath_t { CUBLAS_DEFAULT_MATH };

struct cublasContext {
  cudaStream_t stream;
};
using cublasHandle_t = cublasContext*;

inline cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = static_cast<cublasHandle_t>(calloc(1, sizeof(cublasContext)));
  return *handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}
inline cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  free(handle);
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  *stream = handle->stream;
  return CUBLAS_STATUS_SUCCESS;
}
// There is only one mode of each kind.
inline cublasStatus_t cublasGetPointerMode(cublasHandle_t, cublasPointerMode_t* mode) {
  *mode = CUBLAS_POINTER_MODE_HOST;
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasGetMathMode(cublasHandle_t, cublasMath_t* mode) {
  *mode = CUBLAS_DEFAULT_MATH;
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasSetPointerMode(cublasHandle_t, cublasPointerMode_t) { return CUBLAS_STATUS_SUCCESS; }
inline cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t) { return CUBLAS_STATUS_SUCCESS; }

namespace sdfuse_emu {

/// Column-major: `c = alpha * a @ b + beta * c`.
template <typename T>
__global__ void gemm_kernel(bool a_turned, bool b_turned, long m, long n, long k, T alpha, const T* a, long lda,
                            const T* b, long ldb, T beta, T* c, long ldc) {
  const long element = long{blockIdx.x} * blockDim.x + threadIdx.x;
  if (element >= m * n) return;
  const long row = element % m, column = element / m;
  T sum = 0;
  for (long i = 0; i < k; ++i) {
    sum += a[a_turned ? i + row * lda : row + i * lda] * b[b_turned ? column + i * ldb : i + column * ldb];
  }
  T& result = c[row + column * ldc];
  result = beta == 0 ? alpha * sum : alpha * sum + beta * result;
}

template <typename T>
cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t a_op, cublasOperation_t b_op, int m, int n, int k,
                    const T* alpha, const T* a, int lda, const T* b, int ldb, const T* beta, T* c, int ldc) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  const bool a_turned = a_op == CUBLAS_OP_T, b_turned = b_op == CUBLAS_OP_T;
  if (m < 0 || n < 0 || k < 0 || lda < 1 || ldb < 1 || ldc < 1) return CUBLAS_STATUS_INVALID_VALUE;
  if (lda < (a_turned ? k : m) || ldb < (b_turned ? n : k) || ldc < m) return CUBLAS_STATUS_INVALID_VALUE;
  if (m == 0 || n == 0) return CUBLAS_STATUS_SUCCESS;
  const cudaLaunchConfig_t config = {dim3((long{m} * n + 127) / 128), dim3(128), 0, handle->stream, nullptr, 0};
  const cudaError_t status =
      cudaLaunchKernelEx(&config, gemm_kernel<T>, a_turned, b_turned, m, n, k, *alpha, a, lda, b, ldb, *beta, c, ldc);
  return status == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

}  // namespace sdfuse_emu

#define cublasSgemm sdfuse_emu::gemm<float>
#define cublasDgemm sdfuse_emu::gemm<double>
