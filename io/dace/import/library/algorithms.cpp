#include <algorithm>
#include <map>

#include "graph/algebra.h"
#include "io/dace/import/library/site.h"
#include "io/lower/complex.h"

// Nodes that take more than one loop nest. Each is written as the code of a tasklet.
namespace sdfuse::core::dace::library {
namespace {

constexpr const char* kCholesky = R"(
for i in range(__n):
  for j in range(i + 1):
    rest = a[i, j]
    for k in range(j):
      rest -= factor[i, k] * conj(factor[j, k])
    factor[i, j] = sqrt(real(rest)) if i == j else rest / real(factor[j, j])
  for j in range(i + 1, __n):
    factor[i, j] = 0
)";

// Gaussian elimination with row pivoting, in place.
constexpr const char* kElimination = R"(
for k in range(__n):
  pivot, largest = k, abs(a[k, k])
  for i in range(k + 1, __n):
    if abs(a[i, k]) > largest:
      pivot, largest = i, abs(a[i, k])
  if pivot != k:
    for j in range(k, __n):
      a[k, j], a[pivot, j] = a[pivot, j], a[k, j]
    for j in range(__m):
      x[k, j], x[pivot, j] = x[pivot, j], x[k, j]
  for i in range(k + 1, __n):
    scale = a[i, k] / a[k, k]
    for j in range(k + 1, __n):
      a[i, j] -= scale * a[k, j]
    for j in range(__m):
      x[i, j] -= scale * x[k, j]
for k in range(__n - 1, -1, -1):
  inverse = 1 / a[k, k]
  for j in range(__m):
    x[k, j] *= inverse
  for i in range(k):
    for j in range(__m):
      x[i, j] -= a[i, k] * x[k, j]
)";

// The same operations on each element, a panel of 32 columns at a time. The panel is transposed, so that its columns
// are contiguous, and all that follows it takes one product.
constexpr std::int64_t kPanelWidth = 32;

constexpr const char* kBlockedCholesky = R"(
for i in range(__n):
  for j in range(__n):
    factor[i, j] = a[i, j] if j <= i else 0
for block in range((__n + 31) // 32):
  for i in range(32 * block, __n):
    for c in range(min(32, __n - 32 * block)):
      panel[c, i] = factor[i, 32 * block + c]
  for c in range(min(32, __n - 32 * block)):
    for p in range(c):
      weight = conj(panel[p, 32 * block + c])
      for i in range(32 * block + c, __n):
        panel[c, i] -= panel[p, i] * weight
    diagonal = sqrt(real(panel[c, 32 * block + c]))
    panel[c, 32 * block + c] = diagonal
    for i in range(32 * block + c + 1, __n):
      panel[c, i] /= diagonal
  for i in range(32 * block, __n):
    for c in range(min(32, __n - 32 * block)):
      factor[i, 32 * block + c] = panel[c, i]
  for band in range(block + 1, (__n + 31) // 32):
    for i in range(32 * band, min(32 * band + 32, __n)):
      for j in range(32 * block + 32, min(32 * band + 32, __n)):
        for c in range(32):
          factor[i, j] -= panel[c, i] * conj(panel[c, j])
for i in range(__n):
  for j in range(i + 1, __n):
    factor[i, j] = 0
)";

// On the matrix with its right-hand sides beside it.
constexpr const char* kBlockedElimination = R"(
for i in range(__n):
  for j in range(__n):
    a[i, j] = given[i, j]
  for j in range(__m):
    a[i, __n + j] = x[i, j]
for block in range((__n + 31) // 32):
  for i in range(32 * block, __n):
    for c in range(min(32, __n - 32 * block)):
      panel[c, i] = a[i, 32 * block + c]
  for c in range(min(32, __n - 32 * block)):
    pivot, largest = 32 * block + c, abs(panel[c, 32 * block + c])
    for i in range(32 * block + c + 1, __n):
      if abs(panel[c, i]) > largest:
        pivot, largest = i, abs(panel[c, i])
    for d in range(min(32, __n - 32 * block)):
      panel[d, 32 * block + c], panel[d, pivot] = panel[d, pivot], panel[d, 32 * block + c]
    for j in range(min(32 * block + 32, __n), __n + __m):
      rows[c, j] = a[pivot, j]
    for j in range(min(32 * block + 32, __n), __n + __m):
      a[pivot, j] = a[32 * block + c, j]
    divisor = panel[c, 32 * block + c]
    for i in range(32 * block + c + 1, __n):
      panel[c, i] /= divisor
    for d in range(c + 1, min(32, __n - 32 * block)):
      weight = panel[d, 32 * block + c]
      for i in range(32 * block + c + 1, __n):
        panel[d, i] -= panel[c, i] * weight
  for c in range(min(32, __n - 32 * block)):
    for d in range(min(32, __n - 32 * block)):
      a[32 * block + c, 32 * block + d] = panel[d, 32 * block + c]
    for p in range(c):
      for j in range(min(32 * block + 32, __n), __n + __m):
        rows[c, j] -= panel[p, 32 * block + c] * rows[p, j]
    for j in range(min(32 * block + 32, __n), __n + __m):
      a[32 * block + c, j] = rows[c, j]
  for i in range(32 * block + 32, __n):
    for j in range(32 * block + 32, __n + __m):
      for c in range(32):
        a[i, j] -= panel[c, i] * rows[c, j]
for i in range(__n):
  for j in range(__m):
    x[i, j] = a[i, __n + j]
for block in range((__n + 31) // 32 - 1, -1, -1):
  for c in range(min(32, __n - 32 * block) - 1, -1, -1):
    inverse = 1 / a[32 * block + c, 32 * block + c]
    for j in range(__m):
      rows[c, j] = x[32 * block + c, j] * inverse
      x[32 * block + c, j] = rows[c, j]
    for i in range(32 * block, 32 * block + c):
      for j in range(__m):
        x[i, j] -= a[i, 32 * block + c] * rows[c, j]
  for i in range(32 * block):
    for j in range(__m):
      for c in range(min(32, __n - 32 * block) - 1, -1, -1):
        x[i, j] -= a[i, 32 * block + c] * rows[c, j]
)";

// Stockham's self-sorting passes, one for each prime factor, with the roots of unity from a table.
constexpr const char* kFourier = R"(
for k in range(__n):
  root[k, 0] = exp(__m * 2j * math.pi * k / __n)
  y[k, 0] = x[k, 0]
done = 1
radix = 2
while done < __n:
  while __n // done % radix != 0:
    radix += 1
  left = __n // done // radix
  for k in range(__n):
    before[k, 0] = y[k, 0]
  for k in range(__n):
    digit = k // done % radix
    group = k // done // radix
    total = 0 * root[0, 0]
    for j in range(radix):
      place = (j * left + group) * done
      total += root[digit * place % __n, 0] * before[place + k % done, 0]
    y[k, 0] = total
  done *= radix
)";

/// The section as a matrix with these extents, of which those of 1 match no axis.
Section as_matrix(const Section& section, const Expr& rows, const Expr& columns, bool transposed = false) {
  const std::vector<Expr> shape = {rows, columns};
  const auto element = [section, shape, transposed](const Indices& indices) {
    Indices own;
    for (std::size_t d = 0; d < shape.size(); ++d) {
      if (shape[d].as_int() != 1) own.push_back(indices[d]);
    }
    if (transposed) std::ranges::reverse(own);
    return section.at(own);
  };
  return whole({{shape, row_major_strides(shape), Indices(2, Expr::integer(0))}, section.window.storage, element});
}

Expr first_extent(const Section& section) {
  return section.axes().empty() ? Expr::integer(1) : section.extents().front();
}

Expr order_of(const Section& matrix) {
  if (!is_float(matrix.type())) refuse("linear algebra on integers");
  if (matrix.axes().size() != 2 && !matrix.axes().empty()) throw Error("the matrix is not square");
  return first_extent(matrix);
}

/// The code sees the sizes as `__n` and `__m`.
void run(const Site& site, const char* code, const Ports& ports, const Expr& n, const Expr& m) {
  const Expr outer_n = site.frame.rebind("__n", n);
  const Expr outer_m = site.frame.rebind("__m", m);
  convert_python(site.frame, code, site.location, ports, site.body);
  site.frame.rebind("__n", outer_n);
  site.frame.rebind("__m", outer_m);
}

bool is_one_panel(const Expr& n) { return n.as_int().value_or(INT64_MAX) <= kPanelWidth; }

Section panel_for(const Site& site, const std::string& name, const Expr& length) {
  return site.context.scratch_like(site.result, site.body, name, {Expr::integer(kPanelWidth), length});
}

/// Replaces the right-hand sides in `x` by the solutions.
void eliminate(const Site& site, const Section& matrix, const Section& x) {
  const Expr n = order_of(matrix);
  const Expr m = x.spans[1].count;
  if (!is_one_panel(n)) {
    const Section both = site.context.scratch_like(site.result, site.body, "eliminated", {n, n + m});
    const Ports ports{
        {{"given", as_matrix(matrix, n, n)}},
        {{"a", both}, {"x", x}, {"panel", panel_for(site, "panel", n)}, {"rows", panel_for(site, "rows", n + m)}}};
    return run(site, kBlockedElimination, ports, n, m);
  }
  const Section work = site.context.scratch_like(site.result, site.body, "eliminated", {n, n});
  convert_copy(site.context, site.location, matrix, work, "", site.body);
  run(site, kElimination, {{}, {{"a", work}, {"x", x}}}, n, m);
}

}  // namespace

void cholesky(const Site& site) {
  const Expr n = order_of(site.only_input());
  const bool is_upper = site.property("lower") == "False";
  Ports ports{{{"a", as_matrix(site.only_input(), n, n, is_upper)}},
              {{"factor", as_matrix(site.result, n, n, is_upper)}}};
  if (!is_one_panel(n)) ports.outputs.push_back({"panel", panel_for(site, "panel", n)});
  run(site, is_one_panel(n) ? kCholesky : kBlockedCholesky, ports, n, n);
}

void solve(const Site& site) {
  const Expr n = order_of(site.input("_ain"));
  const std::vector<Expr> extents = site.result.extents();
  const bool has_columns = extents.size() > (n.as_int() == 1 ? 0U : 1U);
  convert_copy(site.context, site.location, site.input("_bin"), site.result, "", site.body);
  eliminate(site, site.input("_ain"), as_matrix(site.result, n, has_columns ? extents.back() : Expr::integer(1)));
}

void inverse(const Site& site) {
  const Expr n = order_of(site.only_input());
  const Section x = as_matrix(site.result, n, n);
  site.compute(x, [](const Indices& at) { return Operand{equal(at[0], at[1])}; });
  eliminate(site, site.only_input(), x);
}

void fourier_transform(const Site& site) {
  const Section& x = site.only_input();
  if (x.axes().size() > 1) refuse("a Fourier transform in more than one dimension");
  const Expr n = first_extent(x);
  const Expr one = Expr::integer(1);
  const Section roots = site.context.scratch(site.body, "roots", Type::F64, {n, one}, true);
  const Section before = site.context.scratch(site.body, "before", Type::F64, {n, one}, true);
  run(site, kFourier,
      {{{"x", as_matrix(x, n, one)}}, {{"root", roots}, {"before", before}, {"y", as_matrix(site.result, n, one)}}}, n,
      site.node.text.ends_with("IFFT") ? one : -one);
  site.compute(site.result, [&](const Indices& at) {
    return apply_operator(Op::Mul, {site.number("factor", "1"), value_at(site.result.at(at))});
  });
}

}  // namespace sdfuse::core::dace::library
