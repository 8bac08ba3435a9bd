// Each rule alone: one query, its rewrite, and no other pass. scripts/renew-goldens writes the expected texts.

#include <cstdlib>

#include "graph/names.h"
#include "io/file.h"
#include "passes/fusion/fusion.h"
#include "passes/normalize/normalize.h"
#include "passes/plan.h"
#include "passes/storage/layout.h"
#include "passes/storage/shrink.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

struct Case {
  std::string_view name;
  Answer (*query)(const Sequence&);
  std::string_view body;
};

void PrintTo(const Case& example, std::ostream* out) { *out << example.name; }

template <NodeQuery kQuery>
Answer first_node(const Sequence& sequence) {
  return kQuery(sequence, 0);
}

template <NodeQuery kQuery>
Answer last_node(const Sequence& sequence) {
  return kQuery(sequence, sequence.body.nodes.size() - 1);
}

template <Merge kMerge>
Answer merge_through_b(const Sequence& sequence) {
  const std::string shared = "b";
  return plan_merge(sequence, 0, sequence.body.nodes.size() - 1, &shared, kMerge);
}

Answer recompute(const Sequence& sequence) {
  return plan_recompute(sequence, *sequence.body.locals.front(), Recompute::AnyGain);
}
Answer tile(const Sequence& sequence) { return plan_tile(sequence, sequence.body.nodes.size() - 1); }
Answer shrink(const Sequence& sequence) { return plan_shrink(sequence, sequence.body.locals.front()); }
Answer layout(const Sequence& sequence) { return plan_layout(sequence, sequence.body.locals.front()); }
Answer ring(const Sequence& sequence) { return plan_ring(sequence, sequence.body.locals.front()); }

constexpr std::string_view kDeclarations = R"(program alone; symbol M, N; assume M >= 1, N >= 2
  in a: f64[N]; in m: f64[M, N]; inout b, c: f64[N]; inout r: f64[M]; inout q: f64[M, N]; inout flat: f64[M * N]
)";

constexpr auto kCases = std::to_array<Case>({
    {"dead_store", first_node<plan_dead_store>, "map i in 0:N { b[i] = 0.0 }; map i in 0:N { b[N - 1 - i] = a[i] }"},
    {"parallelize", first_node<plan_map>, "for i in 0:N { b[i] = a[i] }"},
    {"parallelize_refused", first_node<plan_map>, "for i in 1:N { b[i] = b[i - 1] }"},
    {"scratch", last_node<plan_private_scratch>,
     "tmp t: f64[M]; for i in 0:N { for k in 0:M { t[k] = m[k, i] }; b[i] = t[0] - t[M - 1] }"},
    {"specialize", last_node<plan_specialize>, "tmp s: f64; for i in 0:N { for k in 1:M { s = m[k, i] }; b[i] = s }"},
    {"piecewise", first_node<plan_piecewise_bounds>,
     "tmp low: i64; if M > 2 { low = 1 } else { low = 0 }; map i in low:N { b[i] = a[i] }"},
    {"layout", layout, "tmp t: f64[N, M]; map k in 0:M, i in 0:N { t[i, k] = m[k, i]; q[k, i] = t[i, k] }"},
    {"unroll", first_node<plan_unroll>, "tmp t: f64[2]; for s in 0:2 { t[s] = a[s] + s }; b[0] = t[0] * t[1]"},
    {"delinearize", first_node<plan_delinearize>, "map l in 0:M * N { flat[l] = m[l // N, l % N] }"},
    {"lift", first_node<plan_lift>, "for k in 1:M { map i in 0:N { q[k, i] = q[k - 1, i] * m[k, i] } }"},
    {"lift_refused", first_node<plan_lift>, "for k in 1:M { map i in 1:N { q[k, i] = q[k - 1, i - 1] } }"},
    {"same_domain", merge_through_b<Merge::SameDomain>, "map i in 0:N { b[i] = a[i] }; map j in 0:N { c[j] = b[j] }"},
    {"all_maps", merge_through_b<Merge::AllMaps>, "map i in 0:N { b[i] = a[i] }; map j in 1:N { c[j] = b[j - 1] }"},
    {"some_maps", merge_through_b<Merge::SomeMaps>,
     "map i in 0:N { b[i] = a[i] }; map i in 0:N, k in 0:M { c[i] max= b[i] * m[k, i] }"},
    {"some_maps_refused", merge_through_b<Merge::SomeMaps>,
     "map i in 0:N { b[i] = a[i] }; map i in 1:N { c[i] = b[i] + b[i - 1] }"},
    {"ordered", merge_through_b<Merge::Ordered>,
     "for i in 1:N { b[i] = b[i - 1] * a[i] }; for i in 1:N - 1 { c[i] = c[i - 1] + b[i + 1] }"},
    {"embed", merge_through_b<Merge::Embed>, "b[0] = a[0]; for i in 1:N { b[i] = b[i - 1] * a[i] }"},
    {"recompute", recompute,
     "tmp t: f64[N]; map i in 0:N { t[i] = a[i] + 1.0 }; map i in 1:N { b[i] = t[i] - t[i - 1] }"},
    {"recompute_refused", recompute,
     "tmp t: f64[N]; map i in 0:N { t[i] = b[i] }; map i in 0:N { b[i] = t[N - 1 - i] }"},
    {"buffer", last_node<plan_buffer>, R"(tmp s, t: f64[N]
       map i in 1:N - 1 { s[i] = b[i - 1] + b[i + 1]; t[i] = b[i - 1] * b[i + 1] }
       map i in 1:N - 1 { b[i] = s[i] - t[i] })"},
    {"tile", tile, R"(tmp t: f64[M, N]; map k in 0:M, i in 0:N { t[k, i] = exp(sin(m[k, i])) }
       map k in 1:M, i in 1:N { q[k, i] = t[k, i] + t[k - 1, i] + t[k, i - 1] })"},
    {"tile_refused_input", tile, R"(tmp t: f64[M, N]; map k in 0:M, i in 0:N { t[k, i] = exp(sin(q[k, i])) }
       map k in 1:M, i in 1:N { q[k, i] = t[k, i] + t[k - 1, i] + t[k, i - 1] })"},
    {"tile_refused_output", tile,
     R"(tmp t: f64[M, N]; map k in 0:M, i in 0:N { t[k, i] = exp(sin(m[k, i])) }; r[0] = t[0, 0]
       map k in 1:M, i in 1:N { q[k, i] = t[k, i] + t[k - 1, i] + t[k, i - 1] })"},
    {"tile_refused_domain", tile, R"(tmp t: f64[N]; map i in 0:N { t[i] = exp(sin(a[i])) }
       map k in 1:M, i in 1:N { q[k, i] = t[i] + t[i - 1] })"},
    {"pack", first_node<plan_pack>, "map i in 0:N { b[i] = 1.0 }; map k in 0:M { r[k] = 2.0 }"},
    {"shrink", shrink, "tmp t: f64[N]; map i in 0:N { t[i] = a[i] * a[i]; b[i] = t[i] + t[i] }"},
    {"ring", ring, R"(tmp t: f64[M, N]; for k in 0:M {
       map i in 0:N { t[k, i] = m[k, i] }; if k > 0 { map i in 1:N { q[k, i] = t[k - 1, i - 1] + t[k, i] } } })"},
    {"ring_refused", ring, "tmp t: f64[N]; map i in 0:N { t[i] = b[i] }; map i in 0:N { b[i] = t[N - 1 - i] }"},
    {"carry", first_node<plan_carry>, "for i in 1:N { b[i] = b[i - 1] * a[i] }"},
    {"carry_refused_depth", first_node<plan_carry>, "for i in 12:N { b[i] = b[i - 12] * a[i] }"},
    {"carry_refused_access", first_node<plan_carry>, "for i in 1:N { q[0, i] = q[0, i - 1] * q[M - 1, i] }"},
});

class Alone : public testing::TestWithParam<Case> {};
INSTANTIATE_TEST_SUITE_P(, Alone, testing::ValuesIn(kCases), testing::PrintToStringParamName());

TEST_P(Alone, GivesItsGoldenText) {
  const Program before = with_unique_names(parse(std::string(kDeclarations) + std::string(GetParam().body)));
  const bool is_refused = GetParam().name.find("refused") != std::string_view::npos;
  const Options options;
  PassContext context(before, options);
  context.set_explaining(is_refused);
  const Place place = context.outermost();
  const Sequence sequence{before.body, place, context};
  const Answer answer = GetParam().query(sequence);
  ASSERT_TRUE(is_refused ? std::holds_alternative<Remark>(answer) : std::holds_alternative<Plan>(answer));

  std::string text = to_string(is_refused ? std::get<Remark>(answer) : std::get<Plan>(answer).remark) + "\n";
  if (!is_refused) {
    Edits edits;
    std::get<Plan>(answer).rewrite(edits);
    Program after = before;
    after.body = edits.apply(before.body);
    EXPECT_THAT(after, ComputesSameAs(before, {{"M", 9}, {"N", 21}}));
    const std::string whole = to_text(after);
    text += whole.substr(whole.find("\n\n") + 1);
  }
  const std::string file = "tests/golden/rules/" + std::string(GetParam().name) + ".txt";
  if (std::getenv("SDFUSE_RENEW_GOLDENS") != nullptr) replace_file(file, text);
  EXPECT_EQ(text, read_file(file)) << "If the change is meant, run scripts/renew-goldens.";
}

}  // namespace
}  // namespace sdfuse::core
