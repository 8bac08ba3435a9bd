#include <gmock/gmock.h>

#include <set>

#include "graph/remark.h"
#include "sdfuse/explain.h"
#include "viz/advice.h"

namespace sdfuse {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Report sample() {
  const Place write{1, "src/model.py", 3, 0, "t = a * a"};
  const Place read{2, "src/model.py", 4, 0, "b = t[::-1]"};
  return {
      .program = "model",
      .sizes = {{"N", 8}},
      .before = {6, 2000, 5e6},
      .after = {2, 0, 4e6},
      .remarks = {
          {"fuse-domain", "fused two loops", {write}, {}, 1e6},
          {"parallelize", "the loop stays ordered", {read}, Refusal{"reduction-order", "s", {}, "", "--fp fast"}, 10},
          {"fuse-domain",
           "cannot fuse the loop at src/model.py:3",
           {write, read},
           Refusal{"domains-differ", "t", {{"write t[i]", write}, {"read t[7 - i]", read}}, "i = 0 and i = 7"},
           3e6}}};
}

TEST(ReportText, IsATableAndThenTheRefusalsByCost) {
  EXPECT_EQ(to_text(sample()), R"(model at N = 8

                      before       after
kernels                    6           2   3.0x fewer
temporary bytes       2.0 kB         0 B   all gone
estimated traffic     5.0 MB      4.0 MB   20% less

Done
  fuse-domain(1)

Left undone, by the traffic it costs

    3.0 MB  cannot fuse the loop at model.py:3
        at  model.py:3  t = a * a
            model.py:4  b = t[::-1]
       why  no permutation, shift or reversal lines the loops up [domains-differ]
            write t[i] at model.py:3
            read t[7 - i] at model.py:4
            for example i = 0 and i = 7
   to lift  loops that walk the shared array along the same dimensions

      10 B  the loop stays ordered
        at  model.py:4  b = t[::-1]
       why  the floating-point mode fixes the order of this reduction [reduction-order]
   to lift  --fp fast

The same bits on every target
)");
}

TEST(ReportText, IsCompleteOnRequest) {
  Report report = sample();
  report.remarks.insert(report.remarks.end(), 10, sample().remarks.back());
  EXPECT_THAT(to_text(report), AllOf(HasSubstr("and 4 more"), Not(HasSubstr("stays ordered"))));
  EXPECT_THAT(to_text(report, {.complete = true}),
              AllOf(HasSubstr("fused two loops"), HasSubstr("stays ordered"), Not(HasSubstr("more,"))));
}

TEST(ReportText, HoldsNoEscapeButItsOwnColours) {
  const std::string hostile = "é\x1b]0;x\a\r";
  const Place place{1, hostile, 1, 0, hostile};
  const Report report{
      .program = hostile,
      .sizes = {{hostile, 1}},
      .remarks = {{"tile", hostile, {place}},
                  {"tile", hostile, {place}, Refusal{hostile, "", {{hostile, place}}, hostile, hostile}}}};
  const std::string text = to_text(report, {.complete = true});
  EXPECT_EQ(text.find_first_of("\x1b\a\r"), std::string::npos);
  EXPECT_THAT(text, HasSubstr(R"(é\x1b]0;x\x07\x0d)"));
  EXPECT_THAT(to_text(report, {.color = true}), AllOf(HasSubstr("\x1b[1m"), Not(HasSubstr("\x1b]"))));
}

TEST(ReportText, EachReasonHasAdviceOfItsOwn) {
  std::set<std::string> seen;
  for (int number = 0; number <= static_cast<int>(core::Reason::Unknown); ++number) {
    const std::string_view reason = name_of(static_cast<core::Reason>(number));
    EXPECT_TRUE(seen.insert(core::viz::advice_on(reason, "").remedy).second) << reason;
  }
}

}  // namespace
}  // namespace sdfuse
