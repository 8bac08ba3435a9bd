#pragma once

// Matrix products are not counted, so they do nothing.
#include "cuda_runtime.h"

enum cublasStatus_t { CUBLAS_STATUS_SUCCESS };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST };
enum cublasMath_t { CUBLAS_DEFAULT_MATH, CUBLAS_PEDANTIC_MATH = 2 };
using cublasHandle_t = void*;

constexpr auto does_nothing = [](auto...) { return CUBLAS_STATUS_SUCCESS; };
constexpr auto cublasGetStream = does_nothing, cublasSetStream = does_nothing, cublasGetPointerMode = does_nothing,
               cublasSetPointerMode = does_nothing, cublasGetMathMode = does_nothing, cublasSetMathMode = does_nothing,
               cublasSgemm = does_nothing, cublasDgemm = does_nothing;
