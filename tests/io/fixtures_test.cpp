// Every later release must open the files in tests/io/fixtures and compute these values. Never change or regenerate
// one: what the format gains goes in a new file.
#include <nlohmann/json.hpp>
#include <set>

#include "graph/traverse.h"
#include "io/file.h"
#include "io/load.h"
#include "passes/optimize.h"
#include "tests/cpu/cpu_support.h"

namespace sdfuse::core {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

const fs::path kFixtures = "tests/io/fixtures";

std::vector<fs::path> json_fixtures() {
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(kFixtures)) {
    if (entry.path().extension() == ".json") files.push_back(entry.path());
  }
  return files;
}

void for_each_member(const nlohmann::json& value,
                     const std::function<void(const std::string&, const nlohmann::json&)>& visit) {
  if (!value.is_structured()) return;
  for (const auto& member : value.items()) {
    if (value.is_object()) visit(member.key(), member.value());
    for_each_member(member.value(), visit);
  }
}

TEST(Fixtures, HoldEveryKindOfNodeTypeAndOperation) {
  std::set<std::size_t> kinds;
  std::set<Type> types;
  std::set<Op> operations;
  for (const fs::path& file : json_fixtures()) {
    for_each_node(load_program(file).body, [&](const Node& node) {
      kinds.insert(node.kind.index());
      for_each_expr(node, [&](const Expr& expr, Use /*use*/) {
        for_each_part(expr, [&](const Expr& part) {
          types.insert(part.type());
          operations.insert(part.op());
        });
      });
    });
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<NodeKind>);
  for (int type = 0; type <= static_cast<int>(Type::F64); ++type) {
    EXPECT_TRUE(types.contains(static_cast<Type>(type))) << name_of(static_cast<Type>(type));
  }
  for (int op = 0; op <= static_cast<int>(Op::Atanh); ++op) {
    EXPECT_TRUE(operations.contains(static_cast<Op>(op))) << info(static_cast<Op>(op)).spelling;
  }
}

TEST(Fixtures, HoldEveryKeyAndWordOfTheSchema) {
  std::map<std::string, std::set<nlohmann::json>> used;
  for (const fs::path& file : json_fixtures()) {
    for_each_member(nlohmann::json::parse(read_file(file)), [&](const std::string& key, const nlohmann::json& value) {
      used[key].insert(value.is_primitive() ? value : nlohmann::json());
    });
  }
  const auto expect_used = [&](const std::string& key, const nlohmann::json& rule) {
    ASSERT_TRUE(used.contains(key)) << key;
    if (!rule.is_object()) return;
    if (rule.contains("const")) {
      EXPECT_TRUE(used[key].contains(rule["const"])) << key << ": " << rule["const"];
    }
    for (const auto& word : rule.value("enum", nlohmann::json::array())) {
      EXPECT_TRUE(used[key].contains(word)) << key << ": " << word;
    }
  };
  for_each_member(nlohmann::json::parse(read_file("docs/sdfuse.schema.json")),
                  [&](const std::string& keyword, const nlohmann::json& rules) {
                    if (keyword != "properties") return;
                    for (const auto& property : rules.items()) expect_used(property.key(), property.value());
                  });
}

TEST(Fixtures, EveryKindOfNodeRuns) {
  for (const char* file : {"version-1.json", "version-1.sfg"}) {
    const Program program = load_program(kFixtures / file);
    const Arguments inputs = complete_arguments(program, {{{"for", 2}},
                                                          {{"a", Array::of(Type::F64, {2, 2}, {1, 2, 3, 4})},
                                                           {"rate", Array::of(Type::F32, {}, {1})},
                                                           {"q", Array(Type::F64, {2, 2})},
                                                           {"bits", Array::of(Type::U8, {2}, {4, 8})}}});
    const HostFunction unreached = [](std::vector<Array>& /*arguments*/) { ADD_FAILURE(); };
    const Arguments results = interpreted(program, inputs, {.functions = {{"halo", unreached}}});
    EXPECT_THAT(results.arrays.at("total").to_doubles(), ElementsAre(10));
    EXPECT_THAT(results.arrays.at("bits").to_doubles(), ElementsAre(5, 8));
  }
}

void expect_values_of_operations(const Arguments& results) {
  const auto values = [&](const char* name) { return results.arrays.at(name).to_doubles(); };
  // From Python's operators and its math module.
  // clang-format off
  const std::vector<double> real = {
      -0.75, 2.5, 3.25, -1.75, 1.875, 0.3, -4, 0.5, 0.16, 0.75, 2.5, 2.5, 0.75, 1.58113883008419, -3, 3, -2, 2, -2.5,
      -0.25, 1.98817682191763, 2.11700001661267, 1.68179283050743, 1.11700001661267, -0.287682072451781,
      -0.415037499278844, -0.1249387366083, 0.559615787935423, 0.90856029641607, 2.61007662722764, 0.711155633653515,
      0.288844366346485, 0.681638760023334, 0.731688868873821, 0.931596459944072, 0.848062078981481, 0.722734247813416,
      0.643501108793284, 0.291456794477867, 0.82231673193583, 1.29468328467684, 0.635148952387287, 0.693147180559945,
      1.56679923697241, 0.972955074527657, 0.75, -3.5};
  // clang-format on
  EXPECT_THAT(values("real"), testing::Pointwise(testing::DoubleNear(1e-13), real));
  EXPECT_THAT(values("whole"), ElementsAre(-7, 2, 5, 9, -14, -4, -1, -8, -2, 7, -8, 6, -1, -7, 56, -4, 0, -2));
  EXPECT_THAT(values("truth"), ElementsAre(0, 1, 0, 1, 0, 1, 0, 0, 1));
  EXPECT_THAT(values("narrow"), ElementsAre(1, -116, -30536, -536870912, 254, 65534, 4294967294, 15, 0.1F, 1, -39));
  EXPECT_THAT(values("folded"), ElementsAre(6.25, 39.375, 2.5, 4.5));
  EXPECT_THAT(values("bits"), ElementsAre(4, 6, 4, 15, 15));
  EXPECT_THAT(values("product"), ElementsAre(10, 14, 14, 20));
  EXPECT_THAT(values("steps"), ElementsAre(952));
}

TEST(Fixtures, EveryOperationGivesItsValue) {
  for (const char* file : {"version-1-operations.json", "version-1-operations.sfg"}) {
    const Program program = load_program(kFixtures / file);
    const Arguments inputs = complete_arguments(program, {{{"N", 3}},
                                                          {{"x", Array::scalar(Value::real(0.75))},
                                                           {"y", Array::scalar(Value::real(2.5))},
                                                           {"m", Array::scalar(Value::integer(7))},
                                                           {"n", Array::scalar(Value::integer(-2))},
                                                           {"a", Array::of(Type::F64, {2, 2}, {1, 2, 3, 4})}}});
    expect_values_of_operations(interpreted(program, inputs));
    expect_values_of_operations(compiled_run(optimize(program, {}).program, inputs));
  }
}

TEST(Fixtures, TheGammaFunctionsGiveTheirValues) {
  for (const char* file : {"version-2.json", "version-2.sfg"}) {
    const Program program = load_program(kFixtures / file);
    const Arguments inputs = complete_arguments(program, {{}, {{"x", Array::of(Type::F64, {2}, {5, -0.5})}}});
    // From Python's math module.
    const auto expected = testing::Pointwise(testing::DoubleNear(1e-13),
                                             std::vector{24.0, 3.17805383034795, -3.54490770181103, 1.26551212348465});
    EXPECT_THAT(interpreted(program, inputs).arrays.at("tgamma").to_doubles(), expected);
    EXPECT_THAT(compiled_run(optimize(program, {}).program, inputs).arrays.at("tgamma").to_doubles(), expected);
  }
}

TEST(Fixtures, AnAssertionMakesAMap) {
  for (const char* file : {"version-2-independent.json", "version-2-independent.sfg"}) {
    const Program program = optimize(load_program(kFixtures / file), {}).program;
    const Arguments inputs{{}, {{"to", Array::of(Type::I64, {2}, {1, 0})}, {"x", Array::of(Type::F64, {2}, {5, 7})}}};
    EXPECT_TRUE(program.body.nodes.at(0)->as<Loop>()->is_map());
    EXPECT_THAT(interpreted(program, inputs).arrays.at("x").to_doubles(), ElementsAre(6, 7));
  }
}

}  // namespace
}  // namespace sdfuse::core
