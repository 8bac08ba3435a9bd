#include "io/json/json.h"

#include <bit>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "io/file.h"
#include "io/json/document.h"
#include "io/load.h"
#include "runtime/process.h"
#include "runtime/random.h"
#include "tests/io/scratch.h"
#include "tests/support/support.h"

namespace sdfuse::core {
namespace {

constexpr const char* kVersion1 = "tests/io/fixtures/version-1.json";
constexpr const char* kVersion1AsText = "tests/io/fixtures/version-1.sfg";

Program sample() { return parse_text(read_file(kVersion1AsText), "version-1.sfg"); }
Program reloaded(const Program& program) { return parse_json(to_json(program), "saved.json"); }

std::string edited(const std::string& from, const std::string& to) {
  std::string json = read_file(kVersion1);
  return json.replace(json.find(from), from.size(), to);
}

auto loading(const std::string& json) {
  return [json] { parse_json(json, "f.json"); };
}

/// What the sample is saved as today.
std::string resaved_sample() { return edited(R"("version": 1)", R"("version": 2)"); }

TEST(Json, SavesStableBytes) {
  EXPECT_EQ(to_json(sample()), resaved_sample());
  EXPECT_EQ(to_json(load_program(kVersion1)), resaved_sample());
}

TEST(Json, KeepsOrigins) {
  const Program program = reloaded(sample());
  EXPECT_EQ(program.body.nodes[1]->origin.id, 7);
  EXPECT_EQ(to_string(program.body.nodes[1]->origin.location), "version-1.sfg:18:1");
  EXPECT_EQ(to_string(program.arguments[0]->location), "version-1.sfg:4:7");
}

TEST(Json, ConstantsSurviveExactly) {
  using Limits = std::numeric_limits<double>;
  std::vector<Value> values;
  for (const Type type : {Type::F32, Type::F64}) {
    for (const double real : {0.0, 0.1, Limits::denorm_min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
      values.insert(values.end(), {Value::real(real, type), Value::real(-real, type)});
    }
  }
  for (const Type type : {Type::I8, Type::I64, Type::U32, Type::U64}) {
    values.insert(values.end(), {Value::lowest(type), Value::highest(type)});
  }
  Random random(1);
  for (int i = 0; i < 500; ++i) {
    const auto wide = std::bit_cast<double>(random.next());
    const auto narrow = std::bit_cast<float>(static_cast<std::uint32_t>(random.next()));
    if (!std::isnan(wide)) values.push_back(Value::real(wide));
    if (!std::isnan(narrow)) values.push_back(Value::real(narrow, Type::F32));
  }
  for (const Value value : values) {
    const ContainerPtr target = make_transient("x", value.type());
    const Program program{.body = {{target}, {make_node({}, Tasklet{Expr::load(target), Expr::constant(value)})}}};
    EXPECT_EQ(reloaded(program).body.nodes[0]->as<Tasklet>()->value, Expr::constant(value));
  }
}

TEST(Json, AnyNameSurvives) {
  for (const std::string name : {"in", "a b", "\"\\", "`x`", "line\nbreak", "é😀", "\xff\xc3", "\xed\xa0\x80"}) {
    const ContainerPtr target = make_transient(name, Type::F64);
    const Origin origin{1, {std::make_shared<const std::string>(name), 1, 1}};
    const Program program =
        reloaded({.name = name, .body = {{target}, {make_node(origin, Tasklet{Expr::load(target), Expr::real(1)})}}});
    EXPECT_EQ(program.name, name);
    EXPECT_EQ(program.body.nodes[0]->as<Tasklet>()->target.name(), name);
    EXPECT_EQ(program.body.nodes[0]->origin.location, origin.location);
  }
}

TEST(Json, KeyOrderAndDefaultsDoNotMatter) {
  const Program program = load_program_from(R"({
    "body": {"nodes": [{"body": {"nodes": [{"value": "2 * i", "target": "a[i]", "kind": "tasklet"}]},
                        "end": 3, "begin": 0, "index": "i", "kind": "map"}]},
    "arguments": [{"shape": [3], "type": "i64", "role": "out", "name": "a"}],
    "name": "p", "version": 1, "format": "sdfuse"})",
                                            "f.json");
  EXPECT_THAT(program, HasBody("map i in 0:3 { a[i] = 2 * i }"));
}

TEST(Json, ANewerVersionIsRefusedAsSuch) {
  EXPECT_THAT(loading(edited(R"("version": 1)", R"("version": 3, "novelty": 1)")),
              FailsWith("f.json: the file has format version 3, but this sdfuse reads up to version 2"));
}

TEST(Json, AMisspellingGetsASuggestion) {
  EXPECT_THAT(
      loading(edited(R"("target")", R"("tagret")")),
      FailsWith(R"($.body.nodes[0].body.nodes[0].body.nodes[0]: unknown key "tagret"; did you mean "target"?)"));
  EXPECT_THAT(loading(edited(R"("kind": "pack")", R"("knid": "pack")")), FailsWith(R"(did you mean "kind"?)"));
  EXPECT_THAT(loading(edited(R"("version")", R"("verison")")), FailsWith(R"(did you mean "version"?)"));
  EXPECT_THAT(loading(edited(R"("kind")", R"("KIND")")), FailsWith(R"(did you mean "kind"?)"));
  EXPECT_THAT([] { load_program_from(edited("format", "fromat"), "f"); }, FailsWith(R"(did you mean "format"?)"));
  EXPECT_THAT(loading(edited(R"("while")", R"("whlie")")), FailsWith(R"(.kind: unknown value "whlie"; did you mean)"));
  EXPECT_THAT(loading(edited(R"("inout")", R"("both")")), FailsWith("expected one of in, out, inout"));
}

TEST(Json, ErrorsNameThePath) {
  EXPECT_THAT(loading(edited(R"("type": "f64", )", "")), FailsWith(R"($.arguments[0]: the key "type" is missing)"));
  EXPECT_THAT(loading(edited(R"("slot": 2)", R"("slot": -2)")),
              FailsWith("$.body.locals[0].slot: expected an integer"));
  EXPECT_THAT(loading(edited(R"("step": 128)", R"("step": 9223372036854775808)")), FailsWith("a 64-bit integer"));
  EXPECT_THAT(loading(edited(R"(["N >= 1"])", R"("N >= 1")")), FailsWith("expected an array, found a string"));
  EXPECT_THAT(loading(edited("N >= 1", "M >= 1")), FailsWith("f.json: $.assumptions[0]: "));
  EXPECT_THAT(loading(edited(R"("target": "c")", R"("target": "i")")), FailsWith(".target: expected an element"));
  EXPECT_THAT(loading(edited(R"("index": "b")", R"("index": "N")")), FailsWith(".index: N is already declared"));
  EXPECT_THAT(loading("{\n  \"a\": 1,,"), FailsWith("f.json:2:10: this is not valid JSON"));
  EXPECT_THAT(loading("[1e999]"), FailsWith("f.json:1:6: this is not valid JSON: number overflow"));
}

TEST(Json, AFaultOfTheGraphNamesThePathToo) {
  EXPECT_THAT(
      [] { load_program_from(edited(R"("tree_depth": 2)", R"("tree_depth": 3)"), "f.json"); },
      FailsWith("f.json: $.body.nodes[1].members.nodes[0].body.nodes[0].body.nodes[0] (version-1.sfg:19:28): "));
}

TEST(Json, ARepeatedKeyIsRefused) {
  EXPECT_THAT(loading(edited(R"("slot": 2)", R"("slot": 2, "slot": 3)")),
              FailsWith(R"(f.json: $.body.locals[0]: the key "slot" appears twice)"));
}

TEST(Json, AWholeNumberMayHaveAPoint) {
  EXPECT_EQ(to_json(parse_json(edited(R"("step": 128)", R"("step": 128.0)"), "f")), resaved_sample());
  EXPECT_THAT(loading(edited(R"("step": 128)", R"("step": 128.5)")), FailsWith("expected a 64-bit integer"));
}

TEST(Json, TakesTheNumbersThatPythonAdds) {
  EXPECT_EQ(parse_json_document(R"([[], 0, {"NaN": NaN, "a\"": {}, "b": [0, -Infinity]}, Infinity, 0])", "f").dump(),
            R"([[],0,{"NaN":"nan","a\"":{},"b":[0,"-inf"]},"inf",0])");
  for (const char* json : {"[1NaN]", "[NaN.5]", "[--Infinity]"})
    EXPECT_THAT(loading(json), FailsWith("not valid JSON"));
}

TEST(Json, DeepNestingIsRefused) {
  std::string json = R"({"format": "sdfuse", "version": 1, "name": "p", "body": {"nodes": [)";
  constexpr int kDepth = 1000;
  for (int i = 0; i < kDepth; ++i) json += R"({"kind": "while", "condition": "True", "body": {"nodes": [)";
  for (int i = 0; i <= kDepth; ++i) json += "]}}";
  EXPECT_THAT(loading(json), FailsWith("nested more than"));
}

TEST(Json, DamagedFilesAreReadOrRefused) {
  const std::string intact = read_file(kVersion1);
  Random random(1);
  int refused = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string json = intact;
    json[random.below(std::ssize(json))] = intact[random.below(std::ssize(json))];
    try {
      load_program_from(json, "f.json");
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::StartsWith("f.json"));
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

using Schema = WithFolder;

TEST_F(Schema, AdmitsSavedFilesAndNoMisspeltKey) {
  const auto check = [&](const std::string& json) {
    replace_file(folder / "saved.json", json);
    return run_process({"jsonschema", "--instance", folder / "saved.json", "docs/sdfuse.schema.json"});
  };
  if (!find_program("jsonschema") || run_process({"jsonschema", "--version"}).status != 0) {
    GTEST_SKIP() << "the jsonschema command is not installed";
  }
  const ProcessResult result = check(to_json(sample()));
  EXPECT_EQ(result.status, 0) << result.output;
  EXPECT_NE(check(edited("tree_depth", "tree_dpeth")).status, 0);
}

}  // namespace
}  // namespace sdfuse::core
