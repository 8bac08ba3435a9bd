#pragma once

#include <fmt/core.h>

#include <map>
#include <string>
#include <vector>

#include "io/load.h"
#include "tests/support/support.h"

// Writes the JSON of small SDFGs. Each `more` is further members of the object's attributes, as JSON text.
namespace sdfuse::core::sdfg_text {

using Texts = std::vector<std::string>;
using Table = std::map<std::string, std::string>;

inline std::string joined(const Texts& parts) {
  std::string text;
  for (const std::string& part : parts) text += (text.empty() || part.empty() ? "" : ", ") + part;
  return text;
}

inline Texts split(const std::string& text, const std::string& separator) {
  Texts parts;
  for (std::size_t start = 0, end = 0; !text.empty() && end != std::string::npos; start = end + separator.size()) {
    end = text.find(separator, start);
    parts.push_back(text.substr(start, end - start));
  }
  return parts;
}

inline std::string quote(const std::string& text) { return testing::PrintToString(text); }

/// `"M; N"` as a list of strings.
inline std::string list(const std::string& items) {
  Texts parts = split(items, "; ");
  for (std::string& part : parts) part = quote(part);
  return "[" + joined(parts) + "]";
}

inline std::string object(const Table& table) {
  Texts members;
  for (const auto& [key, value] : table) members.push_back(quote(key) + ": " + quote(value));
  return "{" + joined(members) + "}";
}

inline std::string code(const std::string& text, const std::string& language = "Python") {
  return object({{"string_data", text}, {"language", language}});
}

/// `"i; 0..N - 1..2"`, with each end included.
inline std::string subset(const std::string& text) {
  Texts ranges;
  for (const std::string& dimension : split(text, "; ")) {
    const Texts parts = split(dimension, "..");
    ranges.push_back(object({{"start", parts[0]},
                             {"end", parts[parts.size() > 1 ? 1 : 0]},
                             {"step", parts.size() > 2 ? parts[2] : "1"},
                             {"tile", parts.size() > 3 ? parts[3] : "1"}}));
  }
  return R"({"type": "Range", "ranges": [)" + joined(ranges) + "]}";
}

inline std::string typed(const std::string& type, const std::string& attributes, const std::string& members = "") {
  return "{" + joined({fmt::format(R"("type": "{}", "attributes": {{{}}})", type, attributes), members}) + "}";
}

inline const std::string kTransient = R"("transient": true)";
inline std::string strides(const std::string& items) { return R"("strides": )" + list(items); }
inline std::string wcr(const std::string& lambda) { return R"("wcr": )" + quote(lambda); }
inline std::string other_subset(const std::string& text) { return R"("other_subset": )" + subset(text); }

inline std::string data(const std::string& kind, const std::string& name, const std::string& dtype,
                        const std::string& shape, const std::string& more = "") {
  return quote(name) + ": " + typed(kind, joined({R"("dtype": )" + quote(dtype), R"("shape": )" + list(shape), more}));
}
inline std::string array(const std::string& name, const std::string& shape, const std::string& more = "") {
  return data("Array", name, "float64", shape, more);
}
inline std::string view(const std::string& name, const std::string& shape, const std::string& stride_list) {
  return data("ArrayView", name, "float64", shape, joined({kTransient, strides(stride_list)}));
}

inline std::string name_in(const std::string& memlet) { return memlet.substr(0, memlet.find('[')); }
/// For the access node of `a.b[0]`.
inline std::string root_in(const std::string& memlet) { return memlet.substr(0, memlet.find_first_of(".[")); }

class State {
 public:
  int node(const std::string& type, const std::string& attributes, const std::string& members = "") {
    nodes_.push_back(typed(type, attributes, members));
    return static_cast<int>(nodes_.size()) - 1;
  }
  int access(const std::string& name, const std::string& more = "") {
    return node("AccessNode", joined({R"("data": )" + quote(name), more}));
  }
  int tasklet(const std::string& text) { return node("Tasklet", R"("code": )" + code(text)); }
  int library(const std::string& name, const std::string& more = "") {
    return node("LibraryNode", more, R"("classpath": )" + quote("dace.libraries." + name));
  }
  int nested(const std::string& sdfg, const Table& mapping) {
    return node("NestedSDFG", fmt::format(R"("sdfg": {}, "symbol_mapping": {})", sdfg, object(mapping)));
  }

  /// `memlet` is such as `a[i; 0..N - 1]`, or empty.
  State& edge(int source, const std::string& source_connector, int target, const std::string& target_connector,
              const std::string& memlet, const std::string& more = "") {
    const std::string name = name_in(memlet);
    const std::string attributes =
        memlet.empty()
            ? ""
            : joined({R"("data": )" + quote(name),
                      R"("subset": )" + subset(memlet.substr(name.size() + 1, memlet.size() - name.size() - 2)), more});
    edges_.push_back(typed("MultiConnectorEdge", R"("data": )" + typed("Memlet", attributes),
                           fmt::format(R"("src": "{}", "dst": "{}", "src_connector": "{}", "dst_connector": "{}")",
                                       source, target, source_connector, target_connector)));
    return *this;
  }

  /// Joins each connector of the node to an access node of its own.
  State& wire(int id, const Table& inputs, const Table& outputs, const std::string& more_on_outputs = "") {
    for (const auto& [connector, memlet] : inputs) edge(access(root_in(memlet)), "", id, connector, memlet);
    for (const auto& [connector, memlet] : outputs)
      edge(id, connector, access(root_in(memlet)), "", memlet, more_on_outputs);
    return *this;
  }

  /// Likewise, through a map around the node.
  State& wire_in_map(const std::string& parameters, const std::string& ranges, int id, const Table& inputs,
                     const Table& outputs, const std::string& more_on_outputs = "") {
    const int entry = node("MapEntry", fmt::format(R"("params": {}, "range": {})", list(parameters), subset(ranges)));
    const int exit = node("MapExit", "");
    edge(entry, "", id, "", "");
    for (const auto& [connector, memlet] : inputs) {
      edge(access(name_in(memlet)), "", entry, "IN_" + connector, memlet);
      edge(entry, "OUT_" + connector, id, connector, memlet);
    }
    for (const auto& [connector, memlet] : outputs) {
      edge(id, connector, exit, "IN_" + connector, memlet, more_on_outputs);
      edge(exit, "OUT_" + connector, access(name_in(memlet)), "", memlet);
    }
    return *this;
  }

  std::string json() const {
    return typed("SDFGState", "",
                 fmt::format(R"("label": "s", "nodes": [{}], "edges": [{}])", joined(nodes_), joined(edges_)));
  }

 private:
  Texts nodes_;
  Texts edges_;
};

inline const std::string kEmpty = State().json();

inline std::string compute(const std::string& text, const Table& inputs, const Table& outputs,
                           const std::string& more = "") {
  State state;
  return state.wire(state.tasklet(text), inputs, outputs, more).json();
}

inline std::string mapped(const std::string& parameters, const std::string& ranges, const std::string& text,
                          const Table& inputs, const Table& outputs, const std::string& more = "") {
  State state;
  return state.wire_in_map(parameters, ranges, state.tasklet(text), inputs, outputs, more).json();
}

inline std::string library_call(const std::string& name, const std::string& more, const Table& inputs,
                                const Table& outputs) {
  State state;
  return state.wire(state.library(name, more), inputs, outputs).json();
}

inline std::string copy_state(const std::string& memlet, const std::string& target, const std::string& more) {
  State state;
  const int source = state.access(name_in(memlet));
  return state.edge(source, "", state.access(target), "", memlet, more).json();
}

inline std::string go(int source, int target, const std::string& condition = "", const Table& assignments = {}) {
  const std::string attributes =
      fmt::format(R"("condition": {}, "assignments": {})", code(condition), object(assignments));
  return typed("Edge", R"("data": )" + typed("InterstateEdge", attributes),
               fmt::format(R"("src": "{}", "dst": "{}")", source, target));
}

/// Without transitions the blocks run one after another.
inline std::string region(const std::string& type, const std::string& attributes, const Texts& blocks,
                          Texts transitions = {}) {
  if (transitions.empty()) {
    for (int i = 1; i < std::ssize(blocks); ++i) transitions.push_back(go(i - 1, i));
  }
  return typed(type, attributes,
               fmt::format(R"("label": "r", "nodes": [{}], "edges": [{}])", joined(blocks), joined(transitions)));
}

inline std::string loop(const std::string& init, const std::string& condition, const std::string& update,
                        const Texts& blocks, const std::string& more = "") {
  return region("LoopRegion",
                joined({fmt::format(R"("init_statement": {}, "loop_condition": {}, "update_statement": {})", code(init),
                                    code(condition), code(update)),
                        more}),
                blocks);
}

inline std::string when(const std::string& condition, const Texts& blocks) {
  return typed("ConditionalBlock", "",
               fmt::format(R"("branches": [[{}, {}]])", code(condition), region("ControlFlowRegion", "", blocks)));
}

/// It declares the symbols M and N.
inline std::string sdfg(const Texts& arrays, const Texts& blocks, const Texts& transitions = {},
                        const std::string& more = "") {
  const std::string attributes =
      fmt::format(R"("name": "g", "symbols": {{"M": "int32", "N": "int32"}}, "_arrays": {{{}}})", joined(arrays));
  return region("SDFG", joined({attributes, more}), blocks, transitions);
}

inline Program imported(const std::string& json,
                        const LoadOptions& options = {.source_language = SourceLanguage::Python}) {
  return load_program_from(json, "g.sdfg", options);
}

inline Texts warnings_of(const std::string& json) {
  Texts warnings;
  imported(json, {SourceLanguage::Python, [&](const std::string& warning) { warnings.push_back(warning); }});
  return warnings;
}

/// The file as this version of DaCe would stamp it.
inline std::string stamped(const std::string& version, const std::string& json) {
  return R"({"dace_version": )" + quote(version) + ", " + json.substr(1);
}

}  // namespace sdfuse::core::sdfg_text
