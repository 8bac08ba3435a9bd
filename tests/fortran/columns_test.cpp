#include "io/fortran/columns.h"

#include "graph/names.h"
#include "tests/support/support.h"

namespace sdfuse::core::fortran {
namespace {

constexpr std::string_view kDeclarations = R"(symbol N, K, lo, hi; in a: f64[K, N]; inout b: f64[K, N]
  tmp t, u: f64[K, N]
)";

Program with_body(const std::string& body) { return parse(std::string(kDeclarations) + body); }

void expect_cut(const std::string& before, const std::string& after) {
  const Program cut = cut_at_columns(with_body(before));
  EXPECT_THAT(with_plain_names(cut), HasBody("tmp t, u: f64[K, N]\n" + after));
  for (const auto& [lo, hi] : {std::pair(0, 6), std::pair(2, 5), std::pair(3, 3)})
    EXPECT_THAT(cut, ComputesSameAs(with_body(before), {{"N", 6}, {"K", 3}, {"lo", lo}, {"hi", hi}}));
}

TEST(Columns, TemporariesAreFilledOnlyWhereTheyAreRead) {
  const std::string use = "for k in 0:K, i in lo:hi { b[k, i] = u[k, i] }";
  expect_cut("for k in 0:K, i in 0:N { t[k, i] = a[k, i] }; for k in 0:K, i in 0:N { u[k, i] = t[k, i] }; " + use,
             "for k in 0:K, i in lo:hi { t[k, i] = a[k, i] }; for k in 0:K, i in lo:hi { u[k, i] = t[k, i] }; " + use);
}

TEST(Columns, AnArgumentKeepsItsOtherColumnsAndWhatTheyNeed) {
  expect_cut("for i in 0:N { t[0, i] = 1.0 }; for i in 0:N { b[0, i] = t[0, i] }; for i in lo:hi { b[1, i] = 2.0 }",
             R"(for i in 0:lo { t[0, i] = 1.0 }; for i in hi:N { t[0, i] = 1.0 }; for i in lo:hi { t[0, i] = 1.0 }
                for i in 0:lo { b[0, i] = t[0, i] }; for i in hi:N { b[0, i] = t[0, i] }
                for i in lo:hi { b[0, i] = t[0, i] }; for i in lo:hi { b[1, i] = 2.0 })");
}

TEST(Columns, AReadElsewhereKeepsAllOfATemporary) {
  const std::string use = "for i in lo:hi { b[0, i] = t[0, i] + t[0, 0] }";
  expect_cut(
      "for i in 0:N { t[0, i] = 1.0 }; " + use,
      "for i in 0:lo { t[0, i] = 1.0 }; for i in hi:N { t[0, i] = 1.0 }; for i in lo:hi { t[0, i] = 1.0 }; " + use);
}

TEST(Columns, StayWholeIfOrderedOrUnsure) {
  for (const char* body : {"for i in 0:N { b[0, i] = b[0, N - 1 - i] }; for i in lo:hi { b[1, i] = 2.0 }",
                           "for i in 0:N { b[0, i] = 1.0 }; for i in lo:hi { if i < N { b[1, i] = 2.0 } }",
                           "for i in 0:N { b[0, i] = 1.0 }; for i in lo:hi { b[1, i] = a[0, i - lo] }"}) {
    const Program program = with_body(body);
    EXPECT_EQ(to_text(cut_at_columns(program)), to_text(program));
  }
}

}  // namespace
}  // namespace sdfuse::core::fortran
