#include "graph/traverse.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

using testing::ElementsAre;

constexpr std::string_view kEverything = R"(program `all of it`
symbol N, K, `for`
assume N >= 1
in    a: f64[K, N] strides(1, K) may_alias
in    `x\`\x0a`: f32
inout q: f64[K, N] may_alias space(global)
out   total: f64[1]
tmp   t: f64[K, N] space(global) slot(2)
tmp   h: f64 space(host)

map b in 0:N:128 grid(x), i in b:min(b + 128, N) block(y, 128) {
  tmp c: f64 carried
  c = 0.0
  for k in K - 1:-1:-1 { c fmax= a[k, i] }
  barrier
}
pack {
  map k in 0:K, i in 0:N { total[0] += a[k, i] tree(2) }
  map i in 0:N { t[0, i] = t[0, i] + 1.0 }
}
total[0] *= 2.0 resolved
matmul t[0, 0] = a[0, 0] dims(1, 0) @ q[0, 0] extents(K, N, `for`)
transfer h = total[0]
while h > 0.0 {
  if h > 2.0 {
    break
  } else if h > 1.0 {
    call halo(N, `x\`\x0a`, in a, inout q)
  } else {
    for j in 0:1 {}
  }
}
)";

const Tasklet& last_tasklet(const Program& program) {
  const Tasklet* last = nullptr;
  for_each_node(program.body,
                [&](const Node& node) { last = node.as<Tasklet>() != nullptr ? node.as<Tasklet>() : last; });
  return *last;
}

TEST(Text, PrintsBackEveryConstruct) { EXPECT_EQ(to_text(parse_text(kEverything)), kEverything); }

TEST(Text, LayoutDoesNotMatter) {
  const Program program = parse_text(
      "\xEF\xBB\xBF# A comment.\r\nprogram p;symbol N;in a,b:f64[N];out c:f64[\r\nN]\r\n"
      "map i in 0:N{if a[i]{c[i]=1}\n\nelse{c[i]=b[i] \\\n +1}} # The end.");
  EXPECT_THAT(program, HasBody("map i in 0:N { if bool(a[i]) { c[i] = 1.0 } else { c[i] = b[i] + 1.0 } }"));
  EXPECT_THAT(program, testing::Not(HasBody("map i in 0:N { c[i] = 1.0 }")));
}

TEST(Text, AnUpdateResolvesConflictsOnlyInAMap) {
  const std::string head = "in a: f32[4]; inout s: f32; ";
  EXPECT_THAT(parse(head + "for i in 0:4 { s += a[i] }"), HasBody("for i in 0:4 { s = s + a[i] }"));
  EXPECT_THAT(parse(head + "s /= 2; s min= 1"), HasBody("s = s / 2.0; s = fmin(s, f32(1.0))"));
  EXPECT_EQ(last_tasklet(parse(head + "s += 1 resolved")).resolve, Op::Add);
  EXPECT_EQ(last_tasklet(parse(head + "map j in 0:1 { for i in 0:4 { s max= a[i] } }")).resolve, Op::FMax);
  EXPECT_THAT(parse(head + "map i in 0:4 { s -= a[i] }"), HasBody("map i in 0:4 { s += -a[i] }"));
}

TEST(Text, StatementWordsAlsoServeAsNames) {
  const std::string text = R"(program program
symbol grid
inout out: f64[grid]
inout map: f64
inout transfer: f64
inout min: f64

map tmp in 0:grid { out[tmp] = map }
map = min
transfer min = map
transfer fmin= min resolved
call f(min, inout out)
)";
  EXPECT_EQ(to_text(parse_text(text)), text);
}

TEST(Text, NodesAreNumberedAndLocated) {
  const Program program =
      parse_text("program p\nout a: f64[2, 2]\nmap i in 0:2, j in 0:2 {\n  a[i, j] = 0\n}", "p.sfg");
  std::vector<std::string> origins;
  for_each_node(program.body, [&](const Node& node) {
    origins.push_back(std::to_string(node.origin.id) + " " + to_string(node.origin.location));
  });
  EXPECT_THAT(origins, ElementsAre("1 p.sfg:3:1", "2 p.sfg:3:15", "3 p.sfg:4:3"));
  EXPECT_EQ(to_string(program.arguments[0]->location), "p.sfg:2:5");
}

TEST(Text, ErrorsNameLineColumnAndCause) {
  for (const auto& [line, message] : std::vector<std::pair<std::string, std::string>>{
           {"b[0] = c", "3:8: unknown name 'c'"},
           {"b = 1", "3:1: 'b' has 1 dimensions but is given 0 subscripts"},
           {"N = 1", "3:1: 'N' is a symbol or an index"},
           {"b[0] = N[0]", "3:8: 'N' is not an array"},
           {"b[0.5] = 1", "3:3: '0.5' is f64, where an integer is needed"},
           {"b[0] = 1 2", "3:10: expected the end of the statement, found '2'"},
           {"loop i in 0:N {}", "3:1: expected a statement, found 'loop'"},
           {"map i in 0:N { b[i] = 1", "3:14: this '{' is never closed"},
           {"}", "3:1: expected a statement, found '}'"},
           {"map i in 0:N:N {}", "3:14: a step must be a constant other than 0"},
           {"map i in 0:i {}", "3:12: unknown name 'i'"},
           {"map i in 0:N { tmp t: f64 }; b[0] = t", "3:37: unknown name 't'"},
           {"map N in 0:3 {}", "3:5: 'N' is already declared"},
           {"map i in 0:N { in c: f64 }", "3:16: 'in' belongs at the top level"},
           {"map i in 0:N { b[0] /= 2 }", "3:16: node 2 (write to 'b'): '/=' cannot resolve conflicts on f64"},
           {"tmp t: double", "3:8: expected a type"},
           {"tmp t: f64 slot(-1)", "3:17: a slot must be a small whole number"},
           {"assume b[0] > 0", "3:8: an assumption may use symbols only"},
           {"matmul b = b @ b", "3:17: expected 'extents(rows, columns, depth)'"}}) {
    EXPECT_THAT([&line = line] { parse_text("program p\nsymbol N; out b: f64[N]\n" + line, "p.sfg"); },
                FailsWith("p.sfg:" + message));
  }
  EXPECT_THAT([] { parse_text("", "p.sfg"); }, FailsWith("p.sfg:1:1: expected 'program NAME'"));
}

TEST(Text, RefusesNestingThatWouldOverflowTheStack) {
  for (const char* part : {"if True { ", "if True {} else "}) {
    std::string text;
    for (int i = 0; i < 100000; ++i) text += part;
    EXPECT_THAT([&] { parse(text); }, FailsWith("bodies nest more than 256 deep"));
  }
}

TEST(Text, EveryTruncationIsReadOrRefused) {
  int refused = 0;
  for (std::size_t length = 0; length < kEverything.size(); ++length) {
    try {
      parse_text(kEverything.substr(0, length), "cut.sfg");
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("cut.sfg:"));
      ++refused;
    }
  }
  EXPECT_GT(refused, 500);
}

}  // namespace
}  // namespace sdfuse::core
