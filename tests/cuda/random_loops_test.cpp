// Sweeps, triangles and time steps with random subscripts. The general fuzzer's loops seldom have these shapes.
#include <fmt/core.h>

#include "runtime/random.h"
#include "tests/cuda/rewrites.h"

namespace sdfuse::core {
namespace {

constexpr std::uint64_t kSeeds = 40;

class RandomLoops : public CudaRewrite {
 protected:
  RandomLoops()
      : CudaRewrite("",
                    "symbol K, N; assume K >= 3; inout a, b: f64[N, K]; inout c: f64[K, N]; inout l: f64[K, K]; inout "
                    "x, y: f64[K]",
                    {}, {}) {}

  std::string any(std::initializer_list<std::string> texts) { return texts.begin()[random_.below(std::ssize(texts))]; }

  /// Expects the right bits at each seed, and that the rewrite with this remark both applies and refuses.
  void expect_right(const std::function<std::string()>& write, const Sizes& sizes, std::string_view remark) {
    std::uint64_t applied = 0;
    for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
      random_ = Random(seed);
      const std::string body = write();
      const OnCuda program = scheduled(body);
      ASSERT_THAT(program.scheduled, ComputesSameAs(program.before, sizes)) << body;
      applied += std::ranges::any_of(program.remarks,
                                     [&](const Remark& r) { return r.message.find(remark) != std::string::npos; });
    }
    EXPECT_GT(applied, 0);
    EXPECT_LT(applied, kSeeds);
  }

 private:
  Random random_{0};
};

TEST_F(RandomLoops, Sweeps) {
  const auto element = [&] {
    const std::string level = any({"k", "k", "k", "k - 1", "k + 1", "K - 1 - k", "k // 2", "0"});
    return any({"a[i, " + level + "]", "b[i, " + level + "]", "c[" + level + ", i]", "s"});
  };
  const auto sweep = [&] {
    std::string text = "for k in " + any({"1:K - 1", "2:K - 1", "K - 2:0:-1", "1:K - 1:2"}) + " {";
    for (int n = 0; n < 2; ++n) {
      text += " if " + any({"True", "True", "k > 4", "s > 0.0", "i % 3 == 0"}) + " { " + element();
      text += " = 0.5 * " + element();
      text += " - " + any({element(), "x[k]"}) + " };";
    }
    return text + " }\n";
  };
  const auto columns = [&] {
    hints = {{"K", std::stoi(any({"9", "64", "512"}))}, {"N", std::stoi(any({"2000", "90000"}))}};
    const std::string first = sweep();
    return "map i in 0:N { tmp s: f64; s = 1.0\n" + first + any({sweep(), ""}) + "a[i, 0] = s }";
  };
  expect_right(columns, {{"K", 37}, {"N", 9}}, "go through tiles");
}

TEST_F(RandomLoops, Triangles) {
  hints = {{"K", 4000}, {"N", 1}};
  const auto triangle = [&] {
    const std::string loops =
        any({"1:K { P; for j in 0:i", "0:K { P; for j in 0:i + 1", "K - 1:-1:-1 { P; for j in K - 1:i:-1",
             "0:K { P; for j in i + 1:K", "K - 1:-1:-1 { P; for j in 0:i"});
    const auto statement = [&](const std::string& inner) {
      std::string text = any({"x[i]", "x[" + inner + "]", "y[" + inner + "]", "s"});
      text += " = 0.25 * " + any({text, text, "x[i]", "s"});
      return text + " - 0.5 * l[i, " + inner + "] * " +
             any({"x[" + inner + "]", "x[i]", "y[i]", "y[K - 1]", "x[i // 2]"});
    };
    std::string text = "for i in " + loops;
    text.replace(text.find('P'), 1, "tmp s: f64; s = y[i]; " + any({statement("i"), "s = s"}));
    text += " { " + statement("j") + " }; ";
    return text + any({statement("i"), ""}) + " }";
  };
  expect_right(triangle, {{"K", 133}, {"N", 1}}, "in blocks of rows");
}

}  // namespace
}  // namespace sdfuse::core
