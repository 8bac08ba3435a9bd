#include "tests/fuzz/columns.h"

#include <fmt/core.h>

#include <functional>

#include "tests/fuzz/scope.h"

namespace sdfuse::core::fuzz {
namespace {

// Everything starts with values, so that a wrong proof shows as a wrong result.
constexpr const char* kHead = R"(program columns
symbol K, M, N, T
assume K >= {0}, M >= {0}, N >= {0}, T >= {0}
in first, last: i32
in mode: i32
in a, c: f64[K + 2, N + 1]
in p: i64[M + 1, N + 1]
inout r: f64[K + 2, N + 1]
inout mesh: f64[M + 1, K + 2, N + 1]
inout turned: f64[N + 1, K + 2]
inout flag: i32
inout marks: i32[4]
inout seen: bool[K + 2]
tmp t, u, mask: f64[K + 2]
tmp s, x: f64
tmp on, n: i64
tmp field: f64[M + 1, K + 2, N + 1]
tmp plane: f64[K + 2, N + 1]
for k in 0:K + 2 {{ t[k] = 1.0; u[k] = 2.0; mask[k] = c[k, 0] }}
s = 3.0; x = 0.0; on = 0; n = 0
)";

class ColumnWriter {
 public:
  explicit ColumnWriter(std::uint64_t seed) : dice_(seed) {}

  Generated run() {
    const int least_size = dice_.one_of({0, 0, 1});
    std::string text = fmt::format(kHead, least_size);
    for (int loops = dice_.one_of({1, 1, 2}); loops > 0; --loops) text += dice_.chance(0.8) ? column_loop() : gather();
    if (dice_.chance(0.15))
      text +=
          pick({"r[0, 0] = t[1]\n", "r[0, 0] = s\n", "t[0] = 5.0; r[0, 0] = t[0]\n", "t[0] = 5.0; r[0, 0] = t[K]\n"});
    return {text, least_size};
  }

 private:
  std::string pick(std::initializer_list<std::string> choices) { return dice_.one_of(choices); }
  /// Mostly what makes the proof hold.
  std::string usually(const std::string& right, std::initializer_list<std::string> others) {
    return dice_.chance(0.75) ? right : pick(others);
  }

  std::string levels() {
    return usually("0:K + 2", {"K + 1:-1:-1", "1:K + 2", "0:K", "0:K + 1", "0:min(M, K + 2)", "0:K + 2:2"});
  }
  std::string value() { return pick({"a[k, i]", "a[k, i] + c[k, i]", "1.0", "r[k, i] - 1.0"}); }
  std::string use(const std::string& of) { return "r[k, i] = r[k, i] + " + of; }
  std::string test_of(const std::string& operand) {
    const std::string comparison = pick({">", ">=", "<", "<=", "==", "!="});
    return fmt::format("{} {} {}", operand, comparison, pick({"0.0", "1.0", "-1.0", "c[0, i]"}));
  }
  std::string sweep(const std::string& body) { return fmt::format("for k in {} {{ {} }}\n", levels(), body); }
  static std::string when(const std::string& test, const std::string& body) {
    return fmt::format("if {} {{ {} }}", test, body);
  }
  std::string read_all(const std::string& array) { return sweep(use(array + pick({"[k]", "[K + 1 - k]"}))); }

  std::string both_arms(const std::string& array) {
    const std::string store = array + "[k] = " + value();
    const std::string other =
        usually(array + "[k] = 0.0", {array + "[0] = 0.0", "x = 1.0", when("c[k, i] > 0.0", store),
                                      when("c[k, i] > 0.0", store) + " else { " + array + "[k] = 4.0 }"});
    if (dice_.chance(0.6)) {
      const std::string test = test_of(pick({"r[k, i]", "a[k, i]"}));
      return in_turn(
          {[&] { return sweep(when(test, store) + " else { " + other + " }"); }, [&] { return read_all(array); }});
    }
    return in_turn({[&] { return "if " + test_of("r[0, i]") + " {\n"; }, [&] { return sweep(store) + "} else {\n"; },
                    [&] { return sweep(other) + "}\n"; }, [&] { return read_all(array); }});
  }

  std::string masked(const std::string& array) {
    const std::string operand = pick({"a[k, i]", "mask[k]", "r[k, i]"});
    const std::string test = test_of(operand);
    const std::string again = dice_.chance(0.6) ? test : test_of(operand);
    const std::string store = array + "[k] = " + value();
    return in_turn({[&] { return operand == "mask[k]" ? sweep("mask[k] = c[k, i]") : ""; },
                    [&] { return sweep(when(test, store) + usually("", {"; mask[k] = a[k, i]", "; mask[0] = 1.0"})); },
                    [&] { return usually("", {"mask[1] = a[0, i]\n", "r[1, i] = 0.0\n"}); },
                    [&] { return sweep(when(again, use(array + usually("[k]", {"[K + 1 - k]", "[0]"})))); }});
  }

  std::string implied(const std::string& array) {
    const std::string fill = sweep(array + "[k] = " + value());
    const std::string read = read_all(array);
    const std::string test = test_of("x");
    if (dice_.chance(0.5)) {
      const std::string between = usually("", {"x = c[1, i]\n"});
      const std::string skip = pick({"x = 0.0", "x = 1.0", "s = 1.0"});
      const std::string again = test_of("x");
      return fmt::format("x = a[0, i]\nif {} {{ {} }} else {{ {} }}\n{}if {} {{ {} }}\n", test, skip, fill, between,
                         again, read);
    }
    const std::string reset = usually("on = 0", {"on = 1", "s = 2.0"});
    const std::string between = usually("", {"if c[1, i] > 0.0 { on = 1 }\n", "on = 1 - on\n"});
    return fmt::format("x = a[0, i]; {}\nif {} {{ on = 1; {} }}\n{}if on == 1 {{ {} }}\n", reset, test, fill, between,
                       read);
  }

  std::string from_last_level() {
    const std::string range = pick({"0:K + 2", "0:K", "0:2", "1:K + 1", "0:min(M, K)"});
    const std::string body = usually("s = a[k, i]", {"if c[k, i] > 0.0 { s = a[k, i] }",
                                                     "if c[k, i] > 0.0 { break }; s = a[k, i]", "s = s + a[k, i]"});
    return fmt::format("for k in {} {{ {} }}\n", range, body) + sweep(use("s"));
  }

  std::string counted(const std::string& array) {
    const std::string between = usually("", {"n = min(n + 1, K + 2)\n", "n = n // 2\n"});
    return fmt::format("n = p[0, i] % (K + 2)\nfor k in 0:n {{ {0}[k] = a[k, i] }}\n{1}for k in 0:n {{ {2} }}\n", array,
                       between, use(array + "[k]"));
  }

  std::string switched(const std::string& array) {
    const std::string test = pick({"mode == 1", "mode > 0", "T > 1", "i64(first) < i64(last)"});
    const std::string fill = sweep(array + "[k] = " + value());
    return when(test, fill) + "\n" + read_all(array);
  }

  std::string flags() {
    const std::string flag = pick({"flag", "marks[1]", "marks[k % 4]", "seen[k]"});
    const std::string set = flag + (flag == "seen[k]" ? pick({" = True", " = False"}) : pick({" = 1", " = 0"}));
    const std::string test = test_of("a[k, i]");
    return sweep(when(test, set) + usually("", {"; if c[k, i] > 0.0 { flag = 2 }", "; r[k, i] = f64(flag)",
                                                "; if c[k, i] > 0.0 { flag = 1 }"}));
  }

  std::string column_loop() {
    std::string text = "for i in " + pick({"0:N + 1", "0:N", "N:-1:-1"}) + " {\n";
    for (int parts = dice_.one_of({1, 1, 1, 2, 3}); parts > 0; --parts) {
      const std::string array = pick({"t", "t", "u"});
      switch (dice_.between(0, 6)) {
        case 0: text += both_arms(array); break;
        case 1: text += masked(array); break;
        case 2: text += implied(array); break;
        case 3: text += from_last_level(); break;
        case 4: text += counted(array); break;
        case 5: text += switched(array); break;
        default: text += flags();
      }
    }
    return text + "}\n";
  }

  std::string block_loop(const std::string& body) {
    const std::string start =
        pick({"if b == 0 { lo = i64(first) } else { lo = 0 }", "lo = p[0, 0] % (N + 1)", "lo = 0"});
    const std::string end =
        pick({"if b == M { hi = i64(last) } else { hi = N + 1 }", "hi = N + 1; if b == M { hi = i64(last) }",
              "if b == 0 { hi = N; if b == M { hi = i64(last) } } else { hi = N + 1 }"});
    return fmt::format("for b in 0:M + 1 {{\ntmp lo, hi: i64\n{}\n{}\nfor k in 0:K + 1, i in lo:hi {{ {} }}\n}}\n",
                       start, end, body);
  }

  std::string gather() {
    if (dice_.chance(0.3)) {
      return "for i in 0:N + 1, k in 0:K + 2 { plane[k, i] = turned[i, k] * turned[i, K + 1 - k] }\n"
             "for i in 0:N + 1, k in 0:K + 2 { turned[i, k] = plane[k, p[0, i] % (N + 1)] + plane[k, N - i] }\n";
    }
    const std::string source = pick({"a[k, i] + a[k + 1, i]", "a[k, i] * c[k, i] + f64(b)", "mesh[b, k, i]"});
    const std::string neighbour = "field[p[b, i] % (M + 1), " + pick({"k", "k", "k + 1"}) + ", p[M - b, i] % (N + 1)]";
    const std::string read =
        pick({"mesh[b, k, i] = " + neighbour, "mesh[b, k, i] = " + neighbour + " - field[b, k, i]",
              "mesh[b, k, i] = " + neighbour + " if c[k, i] > 0.0 else 0.0",
              "n = p[b, i] % (N + 1); x = field[b, k, n]; n = N - n; mesh[b, k, i] = x + field[b, k, n]"});
    return in_turn({[] { return "for b in 0:M + 1, k in 0:K + 2, i in 0:N + 1 { field[b, k, i] = 0.0 }\n"; },
                    [&] { return block_loop("field[b, k, i] = " + source); }, [&] { return block_loop(read); }});
  }

  /// The operands of `+` are drawn in an order that depends on the compiler.
  static std::string in_turn(std::initializer_list<std::function<std::string()>> parts) {
    std::string text;
    for (const auto& part : parts) text += part();
    return text;
  }

  Dice dice_;
};

}  // namespace

Generated generate_columns(std::uint64_t seed) { return ColumnWriter(seed).run(); }

}  // namespace sdfuse::core::fuzz
