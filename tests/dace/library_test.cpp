#include <complex>
#include <functional>
#include <numbers>

#include "tests/dace/sdfg_text.h"

// The library nodes and forms that DaCe's NumPy frontend does not emit. Those that it does are in numpy_programs.
namespace sdfuse::core::sdfg_text {
namespace {

const Texts kLibraryArrays = {array("a", "M; N"), array("b", "M; N"), array("c", "M; M"),
                              array("s", "N; N"), array("x", "N"),    array("y", "M")};
constexpr const char* kA = "a[0..M - 1; 0..N - 1]";
constexpr const char* kB = "b[0..M - 1; 0..N - 1]";
constexpr const char* kC = "c[0..M - 1; 0..M - 1]";
constexpr const char* kS = "s[0..N - 1; 0..N - 1]";
constexpr const char* kX = "x[0..N - 1]";
constexpr const char* kY = "y[0..M - 1]";

Program calling(const std::string& node, const std::string& more, const Table& inputs, const Table& outputs) {
  return imported(sdfg(kLibraryArrays, {library_call(node, more, inputs, outputs)}));
}

void expect_computes(const Program& program, const std::string& body) {
  const Program expected = parse(
      "symbol M, N; inout a, b: f64[M, N]; inout c: f64[M, M]; inout s: f64[N, N]; inout x: f64[N]; inout y: f64[M]; " +
      body);
  const Arguments inputs = random_inputs(expected, {{"M", 3}, {"N", 4}});
  EXPECT_EQ(first_difference(expected, interpreted(expected, inputs), interpreted(program, inputs), kRoundingTolerance),
            std::nullopt)
      << to_text(program);
}

TEST(DaceLibrary, GemmScalesTransposesAndAdds) {
  const Program program =
      calling("Gemm", R"("alpha": 2, "beta": 0.5, "transB": true)", {{"_a", kA}, {"_b", kB}, {"_c", kC}}, {{"_c", kC}});
  EXPECT_THAT(to_text(program), testing::HasSubstr("matmul"));
  expect_computes(program, R"(map i in 0:M, j in 0:M {
    c[i, j] = 0.5 * c[i, j]; map k in 0:N { c[i, j] += 2 * a[i, k] * b[j, k] } })");
}

TEST(DaceLibrary, BetaWithoutAnInputScalesTheOutput) {
  expect_computes(calling("MatMul", R"("beta": 3, "transA": true)", {{"_a", kA}, {"_b", kB}}, {{"_c", kS}}),
                  "map i in 0:N, j in 0:N { s[i, j] = 3 * s[i, j]; map k in 0:M { s[i, j] += a[k, i] * b[k, j] } }");
}

TEST(DaceLibrary, GemmBroadcastsItsAddend) {
  expect_computes(calling("Gemm", R"("beta": 1)", {{"_a", kA}, {"_b", kS}, {"_c", kX}}, {{"_c", kB}}),
                  "map i in 0:M, j in 0:N { b[i, j] = x[j]; map k in 0:N { b[i, j] += a[i, k] * s[k, j] } }");
}

TEST(DaceLibrary, VectorRoutines) {
  expect_computes(calling("Gemv", R"("alpha": "N", "beta": "-1", "transA": true)", {{"_A", kA}, {"_x", kY}, {"_y", kX}},
                          {{"_y", kX}}),
                  "map j in 0:N { x[j] = -x[j]; map i in 0:M { x[j] += N * a[i, j] * y[i] } }");
  expect_computes(calling("Ger", R"("alpha": "2")", {{"_A", kA}, {"_x", kY}, {"_y", kX}}, {{"_res", kB}}),
                  "map i in 0:M, j in 0:N { b[i, j] = a[i, j] + 2 * y[i] * x[j] }");
  expect_computes(calling("Axpy", R"("a": "3", "n": "N")", {{"_x", "a[1; 0..N - 1]"}, {"_y", kX}}, {{"_res", kX}}),
                  "map j in 0:N { x[j] = 3 * a[1, j] + x[j] }");
}

TEST(DaceLibrary, Einsum) {
  expect_computes(calling("Einsum", R"("einsum_str": "ij,jj,j->i", "alpha": "2", "beta": "1")",
                          {{"p", kA}, {"q", kS}, {"r", kX}}, {{"o", kY}}),
                  "map i in 0:M, j in 0:N { y[i] += 2 * a[i, j] * s[j, j] * x[j] }");
  expect_computes(calling("Einsum", R"("einsum_str": "jk,ik")", {{"p", kA}, {"q", kB}}, {{"o", kC}}),
                  "map i in 0:M, j in 0:M { c[i, j] = 0; map k in 0:N { c[i, j] += a[j, k] * b[i, k] } }");
}

TEST(DaceLibrary, CopyFillSpreadAndShift) {
  expect_computes(calling("CopyLibraryNode", "", {{"_cpy_in", "x[0..N - 2]"}}, {{"_cpy_out", "x[1..N - 1]"}}),
                  "for j in N - 1:0:-1 { x[j] = x[j - 1] }");
  expect_computes(calling("FillLibraryNode", R"("value": 2.5)", {}, {{"_fill_out", "a[1; 0..N - 1]"}}),
                  "map j in 0:N { a[1, j] = 2.5 }");
  expect_computes(calling("FillLibraryNode", "", {{"_fill_val", "y[1]"}}, {{"_fill_out", kX}}),
                  "map j in 0:N { x[j] = y[1] }");
  expect_computes(calling("Broadcast", R"("dim": 2)", {{"_src", kY}}, {{"_dst", kA}}),
                  "map i in 0:M, j in 0:N { a[i, j] = y[i] }");
  expect_computes(calling("CShift", R"("shift": "1")", {{"_x", kA}}, {{"_out", kB}}),
                  "map i in 0:M, j in 0:N { b[i, j] = a[(i + 1) % M, j] }");
}

TEST(DaceLibrary, UpperCholeskyFactor) {
  const Program program = imported(
      sdfg({array("a", "2; 2"), array("u", "2; 2")},
           {library_call("Cholesky", R"("lower": false)", {{"_a", "a[0..1; 0..1]"}}, {{"_b", "u[0..1; 0..1]"}})}));
  Arguments inputs = random_inputs(program);
  inputs.arrays["a"] = Array::of(Type::F64, {2, 2}, {4, 6, 6, 34});
  EXPECT_THAT(interpreted(program, inputs).arrays.at("u").to_doubles(), testing::ElementsAre(2, 3, 0, 5));
}

// One panel, its edge, and a third that is partial.
constexpr auto kOrders = std::to_array<std::int64_t>({1, 32, 33, 70});

/// The largest element of `left @ right - product`, for matrices of `rows` rows. `left` is square.
double residual(const std::vector<double>& left, const std::function<double(std::int64_t, std::int64_t)>& right,
                const std::vector<double>& product, std::int64_t rows) {
  const std::int64_t columns = std::ssize(product) / rows;
  double largest = 0;
  for (std::int64_t at = 0; at < std::ssize(product); ++at) {
    double sum = -product[at];
    for (std::int64_t k = 0; k < rows; ++k) sum += left[at / columns * rows + k] * right(k, at % columns);
    if (std::isnan(sum)) return HUGE_VAL;
    largest = std::max(largest, std::abs(sum));
  }
  return largest;
}

TEST(DaceLibrary, ACholeskyFactorOfSeveralPanelsGivesTheMatrixBack) {
  const Program program =
      imported(sdfg({array("s", "N; N"), array("f", "N; N")},
                    {library_call("Cholesky", R"("lower": true)", {{"_a", kS}}, {{"_b", "f[0..N - 1; 0..N - 1]"}})}));
  for (const std::int64_t n : kOrders) {
    Arguments inputs = random_inputs(program, {{"N", n}});
    Array& s = inputs.arrays.at("s");
    for (std::int64_t i = 0; i < n; ++i) {
      for (std::int64_t j = 0; j < i; ++j) s.set(j * n + i, s.get(i * n + j));
      s.set(i * n + i, Value::real(static_cast<double>(2 * n)));
    }
    const std::vector<double> f = interpreted(program, inputs).arrays.at("f").to_doubles();
    EXPECT_LT(residual(f, [&](std::int64_t k, std::int64_t j) { return f[j * n + k]; }, s.to_doubles(), n), 1e-11);
    EXPECT_EQ(f[n - 1] == 0, n > 1);
  }
}

TEST(DaceLibrary, ASolutionOfSeveralPanelsGivesTheRightHandSidesBack) {
  const Program program = imported(sdfg(
      {array("s", "N; N"), array("b", "N; 3"), array("x", "N; 3")},
      {library_call("Solve", "", {{"_ain", kS}, {"_bin", "b[0..N - 1; 0..2]"}}, {{"_bout", "x[0..N - 1; 0..2]"}})}));
  for (const std::int64_t n : kOrders) {
    const Arguments inputs = random_inputs(program, {{"N", n}});
    const std::vector<double> x = interpreted(program, inputs).arrays.at("x").to_doubles();
    EXPECT_LT(residual(
                  inputs.arrays.at("s").to_doubles(), [&](std::int64_t k, std::int64_t j) { return x[3 * k + j]; },
                  inputs.arrays.at("b").to_doubles(), n),
              1e-10);
  }
}

TEST(DaceLibrary, AFourierTransformOfAnyLengthIsItsSum) {
  const Program program = imported(sdfg({data("Array", "x", "complex128", "N"), data("Array", "y", "complex128", "N")},
                                        {library_call("FFT", "", {{"_inp", kX}}, {{"_out", "y[0..N - 1]"}})}));
  for (const std::int64_t n : {1, 13, 16, 90}) {
    const Arguments inputs = random_inputs(program, {{"N", n}});
    const std::vector<double> x = inputs.arrays.at("x").to_doubles();
    const std::vector<double> y = interpreted(program, inputs).arrays.at("y").to_doubles();
    for (std::int64_t k = 0; k < n; ++k) {
      std::complex<double> error(y[2 * k], y[2 * k + 1]);
      for (std::int64_t j = 0; j < n; ++j) {
        const double turns = static_cast<double>(j * k) / static_cast<double>(n);
        error -= std::complex(x[2 * j], x[2 * j + 1]) * std::polar(1.0, -2 * std::numbers::pi * turns);
      }
      EXPECT_LT(std::abs(error), 1e-10) << k << " of " << n;
    }
  }
}

TEST(DaceLibrary, DotConjugatesItsFirstOperand) {
  const Program program = imported(sdfg(
      {data("Array", "r", "complex128", "1"), data("Array", "z", "complex128", "3")},
      {library_call("Dot", R"("conjugate": true)", {{"_x", "z[0..1]"}, {"_y", "z[1..2]"}}, {{"_result", "r[0]"}})}));
  Arguments inputs = random_inputs(program);
  inputs.arrays["z"] = Array::of(Type::F64, {3, 2}, {0, 1, 2, 0, 3, 4});
  EXPECT_THAT(interpreted(program, inputs).arrays.at("r").to_doubles(), testing::ElementsAre(6, 6));
}

TEST(DaceLibrary, ACopyMayTakeTiles) {
  EXPECT_THAT(
      imported(sdfg({array("a", "9"), array("b", "4")}, {copy_state("a[1..5..4..2]", "b", other_subset("0..3"))})),
      ComputesSameAs(parse("in a: f64[9]; out b: f64[4]; b[0] = a[1]; b[1] = a[2]; b[2] = a[5]; b[3] = a[6]")));
}

}  // namespace
}  // namespace sdfuse::core::sdfg_text
