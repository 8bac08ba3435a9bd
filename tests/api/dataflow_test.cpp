#include "tests/support/api_helpers.h"

namespace sdfuse {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

Program chain() {
  return Program::parse(R"(program chain; symbol N; assume N >= 2; in a: f64[N]; inout b, c: f64[N]
    map i in 1:N { b[i] = a[i - 1] }
    b[0] = 1.0
    map i in 1:N { c[i] = b[i] }
    map i in 1:N { b[i] = 0.0 })");
}

TEST(Dataflow, HasAnEdgeOnlyWhereElementsMeet) {
  const std::vector<Dataflow> graphs = dataflow(chain());
  EXPECT_THAT(graphs.at(0).edges, testing::IsSupersetOf({FieldsAre(0, 2, "flow", "b"), FieldsAre(2, 3, "anti", "b")}));
  for (const Dataflow::Edge& edge : graphs[0].edges) EXPECT_TRUE(edge.from != 1 && edge.to != 1);
}

TEST(Dataflow, GivesSubsetsAndTheSequencesInside) {
  const std::vector<Dataflow> graphs = dataflow(chain());
  const Dataflow::Node& map = graphs.at(0).nodes.at(0);
  EXPECT_THAT(map.reads, ElementsAre(FieldsAre("a", ElementsAre(ElementsAre("0:N - 1")))));
  EXPECT_THAT(map.writes, ElementsAre(FieldsAre("b", ElementsAre(ElementsAre("1:N")))));
  EXPECT_THAT(graphs.at(map.bodies.at(0)).nodes.at(0).reads,
              ElementsAre(FieldsAre("a", ElementsAre(ElementsAre("i - 1")))));
}

TEST(Dataflow, AScopeReadsWhatItsConditionAndItsBodyDo) {
  const Program program = Program::parse("program p; in a: f64[9]; out b: f64; if a[1] < a[5] { b = a[1] }");
  EXPECT_THAT(dataflow(program).at(0).nodes.at(0).reads, ElementsAre(FieldsAre("a", ElementsAre(ElementsAre("1:6")))));
}

TEST(Dataflow, IsDrawnAsJson) {
  const std::string json = draw(chain(), PictureFormat::Json, {}, {.stage = Stage::Input});
  EXPECT_EQ(json, to_json(dataflow(optimize(chain(), {.optimize = false}))));
  EXPECT_THAT(json, HasSubstr("\"anti\""));
}

}  // namespace
}  // namespace sdfuse
