#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <utility>

#include "graph/limits.h"
#include "io/dace/format/repair.h"
#include "io/dace/format/statements.h"

namespace sdfuse::core::dace {
namespace {

using Json = nlohmann::json;

/// DaCe leaves out, or writes null for, what has its default value.
const Json& member(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

const Json& required(const Json& object, const char* key) {
  const Json& value = member(object, key);
  if (value.is_null()) throw Error(fmt::format("'{}' is missing", key));
  return value;
}

bool flag(const Json& object, const char* key) { return member(object, key) == true; }

std::string plain_text(const Json& value) {
  if (value.is_null()) return "";
  if (value.is_boolean()) return value == true ? "True" : "False";
  return value.is_number() ? value.dump() : value.get<std::string>();
}

/// Also of a code block, and of a bound that comes with an approximation.
std::string text_of(const Json& value) {
  if (!value.is_object()) return plain_text(value);
  if (value.contains("main")) return plain_text(member(value, "main"));
  const std::string code = plain_text(member(value, "string_data"));
  const std::string language = plain_text(member(value, "language"));
  if (!code.empty() && !language.empty() && language != "Python") refuse("code in the language " + language);
  return code;
}

std::vector<std::string> texts_of(const Json& list) {
  std::vector<std::string> texts;
  for (const Json& value : list) texts.push_back(text_of(value));
  return texts;
}

void check_rank(std::size_t rank) {
  if (rank > kMaxRank) refuse(fmt::format("an array or a range of more than {} dimensions", kMaxRank));
}

std::string code_in(const Json& block) { return trimmed(plain_text(member(block, "string_data"))); }

Assignments assignments_of(const Json& object) {
  Assignments assignments;
  for (const auto& [name, value] : object.items()) assignments[name] = text_of(value);
  return assignments;
}

int position_of(const Json& id, std::size_t count) {
  const std::string text = plain_text(id);
  std::size_t position = count;
  std::from_chars(text.data(), text.data() + text.size(), position);
  if (position >= count) throw Error(fmt::format("there is no node '{}'", text));
  return static_cast<int>(position);
}

std::optional<Subset> subset_of(const Json& json) {
  if (json.is_null()) return std::nullopt;
  Subset subset;
  for (const std::string& index : texts_of(member(json, "indices"))) subset.push_back({index, index, "1", ""});
  for (const Json& range : member(json, "ranges")) {
    subset.push_back({text_of(required(range, "start")), text_of(required(range, "end")),
                      text_of(required(range, "step")), text_of(member(range, "tile"))});
  }
  check_rank(subset.size());
  return subset;
}

Memlet memlet_of(const Json& json) {
  Memlet memlet{.data = plain_text(member(json, "data"))};
  if (memlet.data.empty()) return memlet;
  memlet.subset = subset_of(required(json, "subset")).value_or(Subset{});
  memlet.other_subset = subset_of(member(json, "other_subset"));
  if (json.contains("src_subset")) memlet.subset_is_source = member(json, "src_subset") == member(json, "subset");
  memlet.resolution = text_of(member(json, "wcr"));
  memlet.dynamic = flag(json, "dynamic");
  return memlet;
}

const Json& edge_data(const Json& edge) { return member(member(member(edge, "attributes"), "data"), "attributes"); }

int start_of(const Json& json, const Region& region) {
  std::vector<bool> entered(region.blocks.size());
  for (const Transition& transition : region.transitions) entered[transition.target] = true;
  if (std::ranges::count(entered, false) == 1)
    return static_cast<int>(std::ranges::find(entered, false) - entered.begin());
  for (const char* key : {"start_block", "start_state"}) {
    if (!member(json, key).is_null()) return position_of(member(json, key), entered.size());
  }
  if (entered.size() > 1) throw Error("the start block is ambiguous");
  return 0;
}

/// Runs `read`, and gives its errors a place unless they have one.
template <typename Place, typename Read>
void placed(const Place& place, const SourceLocation& location, const Read& read) {
  try {
    read();
  } catch (const PlacedError&) {
    throw;
  } catch (const Error& error) {
    throw PlacedError(place(), location, error.what());
  } catch (const Json::exception& error) {
    throw PlacedError(place(), location, fmt::format("a value has the wrong JSON type ({})", error.what()));
  }
}

Lifetime lifetime_of(const Json& name) {
  if (name == "Persistent" || name == "External") return Lifetime::Persistent;
  if (name == "Global") return Lifetime::Call;
  return name == "SDFG" ? Lifetime::Graph : name == "State" ? Lifetime::State : Lifetime::Scope;
}

std::string_view string_in(const Json& value) {
  return value.is_string() ? value.get_ref<const std::string&>() : std::string_view();
}

class Reader {
 public:
  explicit Reader(const Json& document)
      : source_files_(member(document, "source_files")), provenance_(string_in(member(document, "dace_version"))) {}

  const Provenance& provenance() const { return provenance_; }

  Graph read_graph(const Json& json) {
    Graph graph{.sees_whole_arrays = provenance_.sees_whole_arrays()};
    Graph* outer = std::exchange(graph_, &graph);
    if (outer == nullptr) outermost_ = &graph;
    placed([&] { return fmt::format("graph '{}'", graph.name); }, {},
           [&] {
             const Json& attributes = required(json, "attributes");
             graph.name = plain_text(member(attributes, "name"));
             graph.argument_order = texts_of(member(attributes, "arg_names"));
             if (!graph.argument_order.empty()) provenance_.note_argument_order();
             for (const auto& [name, type] : member(attributes, "symbols").items()) read_symbol(name, type);
             for (const auto& [name, function] : member(attributes, "callback_mapping").items())
               graph.callbacks[name] = plain_text(function);
             for (const auto& [name, data] : member(attributes, "_arrays").items()) graph.data[name] = descriptor(data);
             for (const auto& [name, pair] : member(attributes, "constants_prop").items()) read_constant(name, pair);
             read_cpp(attributes);
             graph.region = region(json);
             repair(graph);
           });
    graph_ = outer;
    return graph;
  }

 private:
  static std::optional<Type> type_of(const Json& json) {
    if (json.is_null()) return Type::I32;
    return json.is_string() ? dace_type(json.get<std::string>()) : std::nullopt;
  }

  void read_symbol(const std::string& name, const Json& type) {
    if (const auto part = type.is_string() ? complex_part_type(type.get<std::string>()) : std::nullopt) {
      graph_->complex_symbols[name] = *part;
    } else {
      graph_->symbols[name] = type_of(type);
      if (member(type, "type") == "callback") graph_->callbacks[name] = name;
    }
  }

  /// DaCe gathers these from all graphs and tasklets, and runs each once.
  void add_cpp(const std::string& global, const std::string& init, const std::string& exit) {
    if (!global.empty() && global_code_.insert(global).second) outermost_->global_code.push_back(global);
    if (!init.empty()) outermost_->init_code += init + '\n';
    if (!exit.empty()) outermost_->exit_code += exit + '\n';
  }

  void read_cpp(const Json& attributes) {
    for (const char* key : {"init_code", "exit_code"}) {
      for (const auto& [target, code] : member(attributes, key).items()) {
        if (target != "frame" && !code_in(code).empty()) refuse(fmt::format("{} for the target '{}'", key, target));
      }
    }
    const auto code = [&](const char* key) { return code_in(member(member(attributes, key), "frame")); };
    const bool only_sets_sizes = graph_ == outermost_ && read_member_symbols(code("init_code"), *graph_);
    add_cpp(code("global_code"), only_sets_sizes ? "" : code("init_code"), code("exit_code"));
  }

  std::string control_text(const Json& code) {
    std::string text = text_of(code);
    graph_->control_words.merge(words_in(text));
    return text;
  }

  std::string condition_of(const Json& code) {
    const std::string text = control_text(code);
    return text == "1" || text == "True" ? "" : text;
  }

  void count_node() {
    if (++nodes_ > kMaxNodes) refuse(fmt::format("a program of more than {} nodes", kMaxNodes));
  }

  void enter_level() {
    if (++depth_ > kMaxNesting) refuse(fmt::format("nesting deeper than {} levels", kMaxNesting));
  }

  SourceLocation location(const Json& attributes) {
    const Json& info = member(attributes, "debuginfo");
    const Json& line = member(info, "start_line");
    if (!line.is_number_integer() || line.get<int>() <= 0) return {};
    const Json& index = member(info, "file_index");
    const bool is_listed = index.is_number_unsigned() && index.get<std::size_t>() < source_files_.size();
    const std::string name =
        plain_text(is_listed ? source_files_.at(index.get<std::size_t>()) : member(info, "filename"));
    auto& file = files_[name];
    if (!file && !name.empty()) {
      file = std::make_shared<const std::string>(name);
      provenance_.note_source_file(name);
    }
    return {file, line.get<int>(), 0};
  }

  static void read_element_type(const Json& dtype, Descriptor& data) {
    const auto part = dtype.is_string() ? complex_part_type(dtype.get<std::string>()) : std::nullopt;
    if (const auto type = part ? part : type_of(dtype)) {
      data.type = *type;
      data.is_complex = part.has_value();
    } else {
      data.unsupported = dtype.is_object() ? fmt::format("a {} type", plain_text(member(dtype, "type")))
                                           : "the type " + plain_text(dtype);
    }
  }

  Descriptor descriptor(const Json& json) {
    const Json& attributes = member(json, "attributes");
    Descriptor data{.transient = flag(attributes, "transient"), .may_alias = flag(attributes, "may_alias")};
    const std::string kind = plain_text(member(json, "type"));
    data.is_structure = kind == "Structure" || kind == "StructureView";
    if (kind == "Scalar") {
      data.kind = Descriptor::Kind::Scalar;
    } else if (kind == "View" || kind == "ArrayView" || kind == "StructureView") {
      data.kind = Descriptor::Kind::View;
    } else if (kind != "Array" && kind != "Structure") {
      data.unsupported = "data of the kind " + kind;
      return data;
    }
    data.shape = texts_of(member(attributes, "shape"));
    check_rank(data.shape.size());
    if (data.shape.empty()) data.shape = {"1"};
    data.strides = texts_of(member(attributes, "strides"));
    data.offsets = texts_of(member(attributes, "offset"));
    data.lifetime = lifetime_of(member(attributes, "lifetime"));
    data.location = location(attributes);

    const Json& dtype = member(attributes, "dtype");
    Members members;
    if (data.is_structure) {
      enter_level();
      for (const Json& pair : member(attributes, "members")) members[plain_text(pair.at(0))] = descriptor(pair.at(1));
      --depth_;
    } else if (member(dtype, "type") == "struct") {
      for (const Json& pair : member(dtype, "data"))
        read_element_type(pair.at(1), members[plain_text(pair.at(0))] = data);
    } else {
      read_element_type(dtype, data);
      return data;
    }
    data.members = std::make_shared<const Members>(std::move(members));
    return data;
  }

  void read_constant(const std::string& name, const Json& pair) {
    graph_->constant_data[name] = descriptor(pair.at(0));
    std::vector<const Json*> pending{&pair.at(1)};
    while (!pending.empty()) {
      const Json& value = *pending.back();
      pending.pop_back();
      if (value.is_primitive()) {
        graph_->constants[name].push_back(plain_text(value));
      } else if (value.is_object()) {
        pending.push_back(&required(value, "data"));
      } else {
        for (auto part = value.rbegin(); part != value.rend(); ++part) pending.push_back(&*part);
      }
    }
  }

  Assignments noted(Assignments assignments) {
    for (const auto& [name, value] : assignments) {
      graph_->assigned[name].merge(words_in(value));
      graph_->control_words.merge(words_in(value));
    }
    return assignments;
  }

  Region region(const Json& json) {
    enter_level();
    Region result;
    for (const Json& node : member(json, "nodes")) {
      Block& block = result.blocks.emplace_back();
      placed([&] { return fmt::format("graph '{}', block '{}'", graph_->name, block.label); }, block.location,
             [&] { read_block(node, block); });
    }
    for (const Json& edge : member(json, "edges")) {
      result.transitions.push_back({position_of(required(edge, "src"), result.blocks.size()),
                                    position_of(required(edge, "dst"), result.blocks.size()),
                                    condition_of(member(edge_data(edge), "condition")),
                                    noted(assignments_of(member(edge_data(edge), "assignments")))});
    }
    result.start = start_of(json, result);
    --depth_;
    return result;
  }

  void read_block(const Json& json, Block& block) {
    count_node();
    const std::string kind = plain_text(required(json, "type"));
    block.label = plain_text(member(json, "label"));
    provenance_.note_label(block.label);
    block.location = location(member(json, "attributes"));
    if (kind == "SDFGState") {
      read_state(json, block);
    } else if (kind == "ControlFlowRegion" || kind == "FunctionCallRegion" || kind == "NamedRegion" ||
               kind == "UnstructuredControlFlow") {
      block.kind = Block::Kind::Region;
      block.region = region(json);
    } else if (kind == "LoopRegion") {
      block.kind = Block::Kind::Loop;
      block.loop = loop_head(required(json, "attributes"));
      block.region = region(json);
    } else if (kind == "ConditionalBlock") {
      block.kind = Block::Kind::Conditional;
      for (const Json& arm : required(json, "branches"))
        block.arms.push_back({condition_of(arm.at(0)), region(arm.at(1))});
    } else if (kind == "BreakBlock") {
      block.kind = Block::Kind::Break;
    } else if (kind == "ContinueBlock") {
      block.kind = Block::Kind::Continue;
    } else if (kind == "ReturnBlock") {
      block.kind = Block::Kind::Return;
    } else {
      refuse("a block of the kind " + kind);
    }
  }

  Assignments loop_statement(const Json& code) {
    Assignments assignments;
    for (const Statement& statement : parse_statements(text_of(code))) {
      if (statement.kind != Statement::Kind::Assignment ||
          !assignments.emplace(statement.target, statement.full_value()).second) {
        refuse("the loop statement '" + text_of(code) + "'");
      }
    }
    return noted(std::move(assignments));
  }

  LoopHead loop_head(const Json& attributes) {
    return {loop_statement(member(attributes, "init_statement")), condition_of(member(attributes, "loop_condition")),
            loop_statement(member(attributes, "update_statement")), flag(attributes, "inverted"),
            member(attributes, "update_before_condition") != false};
  }

  void read_state(const Json& json, Block& block) {
    State& state = block.state;
    for (const Json& node_json : member(json, "nodes")) {
      DataNode& node = state.nodes.emplace_back();
      placed(
          [&] {
            return fmt::format("graph '{}', state '{}', node {}", graph_->name, block.label, state.nodes.size() - 1);
          },
          node.location, [&] { read_node(node_json, node); });
      if (node.location.known() && (!block.location.known() || node.location.line < block.location.line)) {
        block.location = node.location;
      }
    }
    for (const Json& edge : member(json, "edges")) {
      state.add_edge({position_of(required(edge, "src"), state.nodes.size()),
                      position_of(required(edge, "dst"), state.nodes.size()), plain_text(member(edge, "src_connector")),
                      plain_text(member(edge, "dst_connector")), memlet_of(edge_data(edge))});
    }
  }

  void refuse_callback(const std::string& code) const {
    for (const std::string& word : words_in(code)) {
      if (const auto found = graph_->callbacks.find(word); found != graph_->callbacks.end())
        refuse(fmt::format("a callback to the Python function '{}'", found->second));
    }
  }

  void read_tasklet(const Json& attributes, DataNode& node) {
    node.kind = DataNode::Kind::Tasklet;
    const Json& code = required(attributes, "code");
    node.is_cpp = member(code, "language") == "CPP" && !code_in(code).empty();
    node.text = node.is_cpp ? code_in(code) : text_of(code);
    if (!graph_->callbacks.empty()) refuse_callback(node.text);
    if (!member(attributes, "state_fields").empty()) refuse("a tasklet with state_fields");
    add_cpp(code_in(member(attributes, "code_global")), code_in(member(attributes, "code_init")),
            code_in(member(attributes, "code_exit")));
    for (const char* side : {"in_connectors", "out_connectors"}) {
      for (const auto& [name, type] : member(attributes, side).items()) {
        provenance_.note_connector(name);
        if (member(type, "type") == "pointer") node.pointers.insert(name);
        if (member(type, "type") == "vector") refuse(fmt::format("a vector type (of the connector '{}')", name));
      }
    }
  }

  void read_node(const Json& json, DataNode& node) {
    count_node();
    const std::string kind = plain_text(required(json, "type"));
    const Json& attributes = member(json, "attributes");
    node.location = location(attributes);
    if (kind == "AccessNode") {
      node.text = plain_text(required(attributes, "data"));
      node.set_zero = flag(attributes, "setzero");
    } else if (kind == "Tasklet") {
      provenance_.note_label(string_in(member(json, "label")));
      read_tasklet(attributes, node);
    } else if (kind == "MapEntry") {
      node.kind = DataNode::Kind::MapEntry;
      node.parameters = texts_of(required(attributes, "params"));
      node.ranges = subset_of(required(attributes, "range")).value_or(Subset{});
      node.sequential = member(attributes, "schedule") == "Sequential";
      if (node.parameters.size() != node.ranges.size()) throw Error("the map needs one range for each parameter");
    } else if (kind == "MapExit") {
      node.kind = DataNode::Kind::MapExit;
    } else if (kind == "NestedSDFG") {
      node.kind = DataNode::Kind::Nested;
      node.symbol_mapping = assignments_of(member(attributes, "symbol_mapping"));
      node.graph = std::make_shared<const Graph>(read_graph(required(attributes, "sdfg")));
    } else if (kind == "LibraryNode" || kind == "Reduce") {
      read_library_node(kind == "Reduce" ? kind : plain_text(required(json, "classpath")), attributes, node);
    } else {
      refuse("a node of the kind " + kind);
    }
  }

  static void read_library_node(const std::string& class_path, const Json& attributes, DataNode& node) {
    node.kind = DataNode::Kind::Library;
    node.text = class_path;
    for (const auto& [name, value] : attributes.items()) {
      if (value.is_array() && (name.ends_with("axes") || name == "permutation")) {
        std::vector<int>& list = node.lists[name];
        for (const Json& axis : value) list.push_back(axis.is_string() ? position_of(axis, kMaxRank) : axis.get<int>());
      } else if (!value.is_null()) {
        node.properties[name] = value.is_primitive() ? plain_text(value) : "<object>";
      } else if (name == "dim") {
        node.properties[name] = "None";  // Its default is a number.
      }
    }
  }

  const Json& source_files_;
  Provenance provenance_;
  std::map<std::string, std::shared_ptr<const std::string>> files_;
  std::set<std::string> global_code_;
  Graph* outermost_ = nullptr;
  Graph* graph_ = nullptr;
  int nodes_ = 0;
  int depth_ = 0;
};

}  // namespace

Document read_document(const nlohmann::json& document) {
  if (member(document, "type") != "SDFG") throw Error("this is not a DaCe SDFG");
  Reader reader(document);
  Graph graph = reader.read_graph(document);
  return {std::move(graph), reader.provenance()};
}

}  // namespace sdfuse::core::dace
