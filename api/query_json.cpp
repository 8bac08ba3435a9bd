#include <array>

#include "api/json.h"
#include "graph/type.h"
#include "sdfuse/query.h"

namespace sdfuse {
namespace {

Json json_of(const Effect& effect) {
  return {{"container", effect.container},
          {"reads", effect.reads},
          {"writes", effect.writes},
          {"text", effect.text},
          {"place", sdfuse::json_of(effect.place)}};
}

Json json_of(const std::vector<Dataflow::Memlet>& memlets) {
  Json json = Json::array();
  for (const auto& [container, subsets] : memlets) json.push_back({{"container", container}, {"subsets", subsets}});
  return json;
}

}  // namespace

std::string describe(const Program& program) {
  constexpr std::array kRoles = {"in", "out", "inout"};
  Json json = {{"name", program.name()},
               {"symbols", program.symbols()},
               {"parameters", Json::array()},
               {"loops", Json::array()}};
  if (!program.warnings().empty()) json["warnings"] = program.warnings();
  for (const Parameter& parameter : program.parameters()) {
    json["parameters"].push_back({{"name", parameter.name},
                                  {"role", kRoles.at(static_cast<std::size_t>(parameter.role))},
                                  {"type", name_of(static_cast<core::Type>(parameter.type))},
                                  {"shape", parameter.shape},
                                  {"strides", parameter.strides}});
    if (parameter.is_complex) json["parameters"].back()["complex"] = true;
  }
  for (const Loop& loop : loops(program)) {
    json["loops"].push_back(
        {{"place", json_of(loop.place)}, {"index", loop.index}, {"parallel", loop.parallel}, {"parent", loop.parent}});
  }
  return dump(json);
}

std::string to_json(const std::vector<Effect>& effects) {
  Json json = Json::array();
  for (const Effect& effect : effects) json.push_back(json_of(effect));
  return dump(json);
}

std::string to_json(const std::vector<Dependence>& dependences) {
  Json json = Json::array();
  for (const auto& [first, second, witness] : dependences) {
    json.push_back({{"first", json_of(first)}, {"second", json_of(second)}, {"witness", witness}});
  }
  return dump(json);
}

std::string to_json(const std::optional<Refusal>& refusal) { return dump(refusal ? json_of(*refusal) : Json()); }

std::string to_json(const std::vector<Dataflow>& sequences) {
  Json json = Json::array();
  for (const Dataflow& sequence : sequences) {
    json.push_back({{"nodes", Json::array()}, {"edges", Json::array()}});
    for (const Dataflow::Node& node : sequence.nodes) {
      json.back()["nodes"].push_back({{"place", json_of(node.place)},
                                      {"kind", node.kind},
                                      {"reads", json_of(node.reads)},
                                      {"writes", json_of(node.writes)},
                                      {"bodies", node.bodies}});
    }
    for (const auto& [from, to, kind, container] : sequence.edges) {
      json.back()["edges"].push_back({{"from", from}, {"to", to}, {"kind", kind}, {"container", container}});
    }
  }
  return dump(json);
}

}  // namespace sdfuse
