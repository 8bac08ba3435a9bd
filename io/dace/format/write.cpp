#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/dace/format/scopes.h"
#include "io/dace/format/sdfg.h"

namespace sdfuse::core::dace {
namespace {

using Json = nlohmann::json;
using Kind = DataNode::Kind;

constexpr int kNoNode = -1;

Json graph_json(const Graph& graph, int& graph_count);

Json python(const std::string& code) { return {{"string_data", code}, {"language", "Python"}}; }

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json id_or_null(int id) { return id == kNoNode ? Json() : Json(std::to_string(id)); }

void add_location(Json& attributes, const SourceLocation& location) {
  if (!location.known()) return;
  attributes["debuginfo"] = {
      {"type", "DebugInfo"},           {"start_line", location.line},
      {"end_line", location.line},     {"start_column", location.column},
      {"end_column", location.column}, {"filename", text_or_null(location.file ? *location.file : "")}};
}

Json subset_json(const Subset& subset) {
  Json ranges = Json::array();
  for (const Range& range : subset) {
    ranges.push_back({{"start", range.begin}, {"end", range.last}, {"step", range.step}, {"tile", range.tile}});
  }
  return {{"type", "Range"}, {"ranges", std::move(ranges)}};
}

Json descriptor_json(const Descriptor& data) {
  Json attributes{{"dtype", dace_name(data.type)}, {"shape", data.shape}, {"transient", data.transient}};
  add_location(attributes, data.location);
  if (data.lifetime == Lifetime::Graph) attributes["lifetime"] = "SDFG";
  if (data.kind == Descriptor::Kind::Scalar) return {{"type", "Scalar"}, {"attributes", std::move(attributes)}};
  attributes["strides"] = data.strides;
  attributes["offset"] = std::vector<std::string>(data.shape.size(), "0");
  attributes["total_size"] = data.total_size;
  attributes["optional"] = false;
  if (data.may_alias) attributes["may_alias"] = true;
  return {{"type", "Array"}, {"attributes", std::move(attributes)}};
}

Json edge_json(const DataEdge& edge) {
  const Memlet& memlet = edge.memlet;
  Json attributes{{"volume", memlet.volume}};
  if (!memlet.data.empty()) {
    attributes["data"] = memlet.data;
    attributes["subset"] = attributes[memlet.subset_is_source ? "src_subset" : "dst_subset"] =
        subset_json(memlet.subset);
    attributes["is_data_src"] = memlet.subset_is_source;
  }
  if (memlet.dynamic) attributes["dynamic"] = true;
  if (memlet.out_of_bounds) attributes["allow_oob"] = true;
  if (!memlet.resolution.empty()) attributes["wcr"] = memlet.resolution;
  return {{"type", "MultiConnectorEdge"},
          {"attributes", {{"data", {{"type", "Memlet"}, {"attributes", std::move(attributes)}}}}},
          {"src", std::to_string(edge.source)},
          {"dst", std::to_string(edge.target)},
          {"src_connector", text_or_null(edge.source_connector)},
          {"dst_connector", text_or_null(edge.target_connector)}};
}

/// DaCe infers the type of each.
Json connectors_json(const State& state, const std::vector<int>& edges, std::string DataEdge::* connector) {
  Json connectors = Json::object();
  for (const int position : edges) {
    if (const std::string& name = state.edges[position].*connector; !name.empty()) connectors[name] = nullptr;
  }
  return connectors;
}

Json node_json(const State& state, const DataNode& node, int& graph_count) {
  Json json{{"label", node.label}};
  Json& attributes =
      json["attributes"] = {{"in_connectors", connectors_json(state, node.inputs, &DataEdge::target_connector)},
                            {"out_connectors", connectors_json(state, node.outputs, &DataEdge::source_connector)}};
  if (node.kind != Kind::MapExit) add_location(attributes, node.location);
  if (node.kind != Kind::MapExit && node.kind != Kind::Access) {
    // The viewer shows a map's ranges after its name.
    attributes["label"] = node.label.substr(0, node.label.find('['));
  }
  switch (node.kind) {
    case Kind::Access:
      json["type"] = "AccessNode";
      attributes["data"] = node.text;
      break;
    case Kind::Tasklet:
      json["type"] = "Tasklet";
      attributes["code"] = python(node.text);
      break;
    case Kind::MapEntry:
      json["type"] = "MapEntry";
      attributes["params"] = node.parameters;
      attributes["range"] = subset_json(node.ranges);
      break;
    case Kind::MapExit: json["type"] = "MapExit"; break;
    case Kind::Nested:
      json["type"] = "NestedSDFG";
      attributes["sdfg"] = graph_json(*node.graph, graph_count);
      attributes["symbol_mapping"] = node.symbol_mapping;
      break;
    case Kind::Library:
      json["type"] = "LibraryNode";
      json["classpath"] = node.text;
      attributes["name"] = node.label;
      break;
  }
  return json;
}

Json state_json(const Block& block, int id, int& graph_count) {
  const State& state = block.state;
  const Scopes scopes = scopes_of(state);
  Json json{{"type", "SDFGState"},
            {"label", block.label},
            {"id", id},
            {"collapsed", false},
            {"nodes", Json::array()},
            {"edges", Json::array()},
            {"attributes", Json::object()},
            {"scope_dict", {{std::to_string(kNoNode), scopes.top}}}};
  std::vector<int> entry_of(state.nodes.size(), kNoNode);
  std::vector<int> exit_of(state.nodes.size(), kNoNode);  // By entry.
  for (int entry = 0; entry < std::ssize(state.nodes); ++entry) {
    for (const int member : scopes.inside[entry]) {
      json["scope_dict"][std::to_string(entry)].push_back(member);
      entry_of[member] = entry;
      if (state.nodes[member].kind == Kind::MapExit) exit_of[entry] = member;
    }
  }
  for (int position = 0; position < std::ssize(state.nodes); ++position) {
    Json node = node_json(state, state.nodes[position], graph_count);
    const int scope = state.nodes[position].kind == Kind::MapEntry ? position : entry_of[position];
    node["id"] = position;
    node["scope_entry"] = id_or_null(entry_of[position]);
    node["scope_exit"] = id_or_null(scope == kNoNode ? kNoNode : exit_of[scope]);
    json["nodes"].push_back(std::move(node));
  }
  for (const DataEdge& edge : state.edges) json["edges"].push_back(edge_json(edge));
  return json;
}

Json transition_json(const Transition& transition) {
  std::string label = transition.condition;
  for (const auto& [name, value] : transition.assignments)
    label += fmt::format("{}{} = {}", label.empty() ? "" : "; ", name, value);
  const Json attributes{{"condition", python(transition.condition.empty() ? "1" : transition.condition)},
                        {"assignments", transition.assignments}};
  return {{"type", "Edge"},
          {"attributes", {{"data", {{"type", "InterstateEdge"}, {"attributes", attributes}, {"label", label}}}}},
          {"src", std::to_string(transition.source)},
          {"dst", std::to_string(transition.target)}};
}

Json graph_json(const Graph& graph, int& graph_count) {
  Json json{{"type", "SDFG"},         {"label", ""},
            {"id", nullptr},          {"collapsed", false},
            {"nodes", Json::array()}, {"cfg_list_id", graph_count++},
            {"edges", Json::array()}, {"start_block", graph.region.start}};
  Json& attributes = json["attributes"] = {{"name", graph.name},
                                           {"arg_names", graph.argument_order},
                                           {"_arrays", Json::object()},
                                           {"symbols", Json::object()}};
  for (const auto& [name, data] : graph.data) attributes["_arrays"][name] = descriptor_json(data);
  for (const auto& [name, type] : graph.symbols) attributes["symbols"][name] = dace_name(type.value_or(Type::I64));
  for (const Block& block : graph.region.blocks) {
    json["nodes"].push_back(state_json(block, static_cast<int>(json["nodes"].size()), graph_count));
  }
  for (const Transition& transition : graph.region.transitions) json["edges"].push_back(transition_json(transition));
  return json;
}

}  // namespace

std::string write_graph(const Graph& graph) {
  int graph_count = 0;
  Json json = graph_json(graph, graph_count);
  json["dace_version"] = "1.0.2";
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace sdfuse::core::dace
