#include <cmath>

#include "tests/dace/sdfg_text.h"

namespace sdfuse::core::sdfg_text {
namespace {

using testing::ElementsAre;

/// What the node makes of two 2 x 3 arrays, in a result of `length` elements.
std::vector<double> reduced(const std::string& node, const std::string& properties, const Table& inputs,
                            const std::string& type, int length, const LoadOptions& options = {}) {
  State state;
  const int id = state.node("LibraryNode", properties, R"("classpath": )" + quote(node));
  state.wire(id, inputs, {{"_out", fmt::format("o[0..{}]", length - 1)}});
  const Program program = imported(
      sdfg({data("Array", "m", "int32", "2; 3"), data("Array", "o", type, std::to_string(length)), array("x", "2; 3")},
           {state.json()}),
      options);
  Arguments given{{},
                  {{"x", Array::of(Type::F64, {2, 3}, {3, 7, 0, 7, 0, 4})},
                   {"m", Array::of(Type::I32, {2, 3}, {5, 0, -1, 1, 0, 0})}}};
  given.arrays["o"] = random_inputs(program).arrays.at("o");
  const Arguments inputs_given = complete_arguments(program, given);
  EXPECT_THAT(program, ComputesSameOn(program, inputs_given)) << "the iterations of a map depend on their order";
  return interpreted(program, inputs_given).arrays.at("o").to_doubles();
}

const std::string kStandard = "dace.libraries.standard.nodes.";
constexpr const char* kWholeX = "x[0..1; 0..2]";
constexpr const char* kWholeMask = "m[0..1; 0..2]";

TEST(DaceReductions, LocateTheFirstOrLastExtreme) {
  const Table plain = {{"_x", kWholeX}};
  EXPECT_THAT(reduced(kStandard + "ArgMax", "", plain, "int32", 2), ElementsAre(1, 2));
  EXPECT_THAT(reduced(kStandard + "ArgMax", R"("back": true)", plain, "int32", 2), ElementsAre(2, 1));
  EXPECT_THAT(reduced(kStandard + "ArgMax", "", plain, "int32", 2, {SourceLanguage::Fortran}), ElementsAre(2, 1));
  EXPECT_THAT(reduced(kStandard + "ArgMin", R"("one_based": false)", plain, "int64", 2), ElementsAre(0, 2));
  EXPECT_THAT(reduced(kStandard + "ArgMin", R"("dim": 1)", plain, "int32", 3), ElementsAre(1, 2, 1));
  EXPECT_THAT(reduced(kStandard + "ArgMax", R"("dim": 2)", plain, "int32", 2), ElementsAre(2, 1));
  EXPECT_THAT([&] { reduced(kStandard + "ArgMax", R"("dim": 3)", plain, "int32", 2); }, FailsWith("no such dimension"));
}

TEST(DaceReductions, LocateOnlyWhatTheMaskSelects) {
  const Table masked = {{"_x", kWholeX}, {"_mask", kWholeMask}};
  EXPECT_THAT(reduced(kStandard + "ArgMax", "", masked, "int32", 2), ElementsAre(2, 1));
  EXPECT_THAT(reduced(kStandard + "ArgMax", R"("dim": 1)", masked, "int32", 3), ElementsAre(2, 0, 1));
}

TEST(DaceReductions, MasksAndNorms) {
  const Table mask = {{"_mask", kWholeMask}};
  EXPECT_THAT(reduced(kStandard + "AnyNode", R"("dim": 1)", mask, "bool", 3), ElementsAre(1, 0, 1));
  EXPECT_THAT(reduced(kStandard + "AllNode", R"("dim": 1)", mask, "int32", 3), ElementsAre(1, 0, 0));
  EXPECT_THAT(reduced(kStandard + "AllNode", "", mask, "bool", 1), ElementsAre(0));
  EXPECT_THAT(reduced(kStandard + "CountLibraryNode", "", mask, "int32", 1), ElementsAre(3));
  EXPECT_THAT(reduced(kStandard + "CountLibraryNode", R"("dim": 2)", mask, "int64", 2), ElementsAre(2, 1));
  EXPECT_THAT(reduced(kStandard + "Norm2", "", {{"_x", "x[0..1; 0..2..2]"}}, "float64", 1),
              ElementsAre(std::sqrt(74.0)));
  EXPECT_THAT(reduced(kStandard + "Norm2", R"("dim": 1)", {{"_x", "x[0..1; 1..2]"}}, "float64", 2), ElementsAre(7, 4));
}

TEST(DaceReductions, NeighboursThatAreMissingAreSkipped) {
  const Table row = {{"_in", "x[1; 0..2]"}, {"_mask", "m[0; 0..2]"}};
  const std::string node = "gt4py.next.library_nodes.ReduceWithSkipValues";
  EXPECT_THAT(reduced(node, wcr("lambda x, y: x + y") + R"(, "init": "10")", row, "float64", 1), ElementsAre(17));
  EXPECT_THAT(reduced(node, wcr("lambda x, y: min(x, y)") + R"(, "init": 9, "identity": 1e308)",
                      {{"_in", "x[0; 0..2]"}, {"_mask", "m[0; 0..2]"}}, "float64", 1),
              ElementsAre(3));
}

}  // namespace
}  // namespace sdfuse::core::sdfg_text
