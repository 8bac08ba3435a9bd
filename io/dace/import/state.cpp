#include <fmt/core.h>

#include <algorithm>

#include "graph/algebra.h"
#include "graph/limits.h"
#include "graph/traverse.h"
#include "io/dace/format/scopes.h"
#include "io/dace/import/convert.h"
#include "io/dace/import/operations.h"

namespace sdfuse::core::dace {
namespace {

using Kind = DataNode::Kind;

bool carries_data(const DataEdge& edge) { return !edge.memlet.data.empty(); }

/// Whether the memlet is of the access node's data, or of a member of that.
bool names(const Memlet& memlet, const DataNode& node) {
  return memlet.data == node.text || memlet.data.starts_with(node.text + ".");
}

class StateConverter {
 public:
  StateConverter(Frame& frame, const Block& block)
      : frame_(frame), context_(frame.context()), block_(block), state_(block.state), scopes_(scopes_of(state_)) {}

  Body convert() {
    Body body;
    frame_.clear_transients_of(block_, body);
    convert_nodes(scopes_.top, body);
    return body;
  }

 private:
  void convert_nodes(const std::vector<int>& nodes, Body& body) {
    for (const int id : nodes) {
      try {
        convert_node(id, body);
      } catch (const PlacedError&) {
        throw;
      } catch (const Error& error) {
        throw PlacedError(fmt::format("graph '{}', state '{}', node {}", frame_.graph().name, block_.label, id),
                          location_of(id), error.what());
      }
    }
  }

  void convert_node(int id, Body& body) {
    const DataNode& node = state_.nodes[id];
    switch (node.kind) {
      case Kind::Access:
        if (frame_.graph().control_words.contains(node.text) && is_view(id) && std::ranges::count(scopes_.top, id) > 0)
          frame_.remember_view(node.text, window_of(id));
        return convert_copies_into(node, body);
      case Kind::MapExit: return convert_copies_into(node, body);
      case Kind::Tasklet:
        return node.is_cpp ? convert_cpp(frame_, node, location_of(id), ports_of(node), body)
                           : convert_python(frame_, node.text, location_of(id), ports_of(node), body);
      case Kind::Library: return convert_library_node(frame_, node, location_of(id), ports_of(node), body);
      case Kind::Nested: return convert_nested(node, body);
      case Kind::MapEntry: return convert_map(id, body);
    }
  }

  /// Library nodes come without a place, but their results have one.
  SourceLocation location_of(int id) const {
    const DataNode& node = state_.nodes[id];
    if (node.location.known()) return node.location;
    for (const int edge : node.outputs) {
      if (const SourceLocation& next = state_.nodes[state_.edges[edge].target].location; next.known()) return next;
    }
    return block_.location;
  }

  bool is_view(int id) const {
    return state_.nodes[id].kind == Kind::Access &&
           frame_.descriptor(state_.nodes[id].text).kind == Descriptor::Kind::View;
  }

  bool is_between_access_nodes(const DataEdge& edge) const {
    return carries_data(edge) && state_.nodes[path_source(state_, edge)].kind == Kind::Access &&
           state_.nodes[path_target(state_, edge)].kind == Kind::Access;
  }

  /// The edge that says what a view shows. Older files do not mark it, so DaCe's own rules for guessing follow.
  const DataEdge& defining_edge(int view) const {
    const DataNode& node = state_.nodes[view];
    std::vector<const DataEdge*> candidates;
    for (const auto* edges : {&node.inputs, &node.outputs}) {
      const auto data_edges = std::ranges::count_if(*edges, [&](int edge) { return carries_data(state_.edges[edge]); });
      for (const int position : *edges) {
        const DataEdge& edge = state_.edges[position];
        if ((edge.target == view ? edge.target_connector : edge.source_connector) == "views") return edge;
        if (data_edges == 1 && is_between_access_nodes(edge)) candidates.push_back(&edge);
      }
    }
    if (candidates.size() == 2)
      std::erase_if(candidates, [&](const DataEdge* edge) { return edge->memlet.data == node.text; });
    if (candidates.empty()) throw Error(fmt::format("no edge says what the view '{}' shows", node.text));
    return *candidates[0];
  }

  Window window_of(int id) {
    const std::string& name = state_.nodes[id].text;
    if (!is_view(id)) return frame_.window_at(name);
    if (++view_depth_ > kMaxNesting) throw Error(fmt::format("the view '{}' shows itself", name));
    const DataEdge& edge = defining_edge(id);
    if (!is_between_access_nodes(edge)) throw Error(fmt::format("the view '{}' shows no array", name));
    const Section shown = end_of(edge, edge.target == id, &Frame::section);
    --view_depth_;
    if (!can_show(frame_.descriptor(name), shown)) refuse(fmt::format("a view of another type ('{}')", name));
    const Layout layout = frame_.layout(frame_.descriptor(name));
    const bool reshapes = context_.dialect.reshapes_elements && is_reshape(shown, layout);
    return reshapes ? reshaped(shown, layout) : view_of(shown, layout);
  }

  Window window_for(const Memlet& memlet, int id) {
    const std::size_t length = state_.nodes[id].text.size();
    return window_of(id).member(memlet.data.substr(std::min(length + 1, memlet.data.size())));
  }

  /// Whether `subset`, rather than `other_subset`, describes the source of an edge between access nodes.
  bool describes_source(const DataEdge& edge) const {
    const bool names_source = names(edge.memlet, state_.nodes[path_source(state_, edge)]);
    const bool names_target = names(edge.memlet, state_.nodes[path_target(state_, edge)]);
    if (!names_source && !names_target)
      throw Error(fmt::format("the memlet of '{}' belongs to neither end", edge.memlet.data));
    return names_source == names_target ? edge.memlet.subset_is_source : names_source;
  }

  Section end_of(const DataEdge& edge, bool source, Section (Frame::*section)(const Window&, const Subset&)) {
    const int id = source ? path_source(state_, edge) : path_target(state_, edge);
    if (describes_source(edge) == source) return (frame_.*section)(window_for(edge.memlet, id), edge.memlet.subset);
    const Window window = window_of(id);
    return edge.memlet.other_subset ? (frame_.*section)(window, *edge.memlet.other_subset) : whole(window);
  }

  void convert_copies_into(const DataNode& node, Body& body) {
    for (const int position : node.inputs) {
      const DataEdge& edge = state_.edges[position];
      // Beyond a map's exit the path has been dealt with.
      if (state_.nodes[edge.source].kind == Kind::MapExit || !is_between_access_nodes(edge)) continue;
      const auto defines = [&](int id) { return is_view(id) && &defining_edge(id) == &edge; };
      if (defines(edge.source) || defines(edge.target)) continue;
      Section source = end_of(edge, true, &Frame::tiled_section);
      Section target = end_of(edge, false, &Frame::tiled_section);
      if (!edge.memlet.other_subset) {
        const bool from_source = describes_source(edge);
        shrink_to(from_source ? target : source, from_source ? source : target);
      }
      convert_copy(context_, location_of(path_target(state_, edge)), source, target, edge.memlet.resolution, body);
    }
  }

  /// The end of a copy that has no subset starts at its first element.
  static void shrink_to(Section& unstated, const Section& stated) {
    if (unstated.spans.size() != stated.spans.size() || unstated.extents() == stated.extents()) return;
    for (std::size_t d = 0; d < stated.spans.size(); ++d) unstated.spans[d].count = stated.spans[d].count;
  }

  Section section_at(const DataEdge& edge, int far_end) {
    const DataNode& node = state_.nodes[far_end];
    if (node.kind != Kind::Access) return frame_.section(frame_.window_at(edge.memlet.data), edge.memlet.subset);
    if (names(edge.memlet, node)) return frame_.section(window_for(edge.memlet, far_end), edge.memlet.subset);
    frame_.descriptor(edge.memlet.data);
    throw Error(fmt::format("the memlet of '{}' leads to '{}'", edge.memlet.data, node.text));
  }

  Ports ports_of(const DataNode& node) {
    Ports ports;
    for (const int position : node.inputs) {
      const DataEdge& edge = state_.edges[position];
      if (carries_data(edge))
        ports.inputs.push_back({edge.target_connector, section_at(edge, path_source(state_, edge))});
    }
    for (const int position : node.outputs) {
      const DataEdge& edge = state_.edges[position];
      if (!carries_data(edge)) continue;
      ports.outputs.push_back({edge.source_connector, section_at(edge, path_target(state_, edge)),
                               edge.memlet.resolution, edge.memlet.dynamic});
    }
    return ports;
  }

  /// What a nested graph's data starts at.
  static Section seen_by(Frame& inner, const Port& port) {
    if (!inner.graph().sees_whole_arrays || inner.descriptor(port.connector).is_structure) return port.section;
    const Window& outer = port.section.window;
    if (inner.layout(inner.descriptor(port.connector)).shape == outer.layout.shape) return whole(outer);
    // The graph was built for an offset that this DaCe's generated code leaves out.
    if (std::ranges::any_of(port.section.spans, [](const Span& span) { return span.begin.as_int() != 0; })) {
      refuse(
          fmt::format("in a file of DaCe 2.0.0b1 or later, a connector ('{}') that describes only a part of its array",
                      port.connector));
    }
    return port.section;
  }

  void convert_nested(const DataNode& node, Body& body) {
    const Ports ports = ports_of(node);
    Frame inner(frame_, *node.graph, node.symbol_mapping);
    // Scalars first, since the shapes of the arrays may name them.
    for (const bool scalars : {true, false}) {
      for (const auto* side : {&ports.outputs, &ports.inputs}) {
        for (const Port& port : *side) {
          if ((inner.descriptor(port.connector).kind == Descriptor::Kind::Scalar) == scalars)
            inner.bind_data(port.connector, seen_by(inner, port));
        }
      }
    }
    append(body, convert_graph(inner));
  }

  void convert_map(int entry, Body& body) {
    std::vector<std::pair<std::string, Expr>> shadowed;
    for (const int position : state_.nodes[entry].inputs) {
      const DataEdge& edge = state_.edges[position];
      if (!carries_data(edge) || edge.target_connector.starts_with("IN_")) continue;
      const Expr value = section_at(edge, path_source(state_, edge)).at({});
      shadowed.emplace_back(
          edge.target_connector,
          frame_.rebind(edge.target_connector, is_integer(value.type()) ? converted(Type::I64, value) : value));
    }
    append(body, map_from(entry, 0));
    for (const auto& [name, value] : shadowed) frame_.rebind(name, value);
  }

  /// The loops of the map's parameters from `dimension` on.
  Body map_from(int entry, std::size_t dimension) {
    const DataNode& node = state_.nodes[entry];
    if (dimension == node.parameters.size()) return map_body(entry);
    const Context::Level level(context_);
    const std::string& parameter = node.parameters[dimension];
    const Span span = frame_.map_span(node.ranges[dimension]);
    Loop loop{.kind = node.sequential ? LoopKind::For : LoopKind::Map, .index = context_.names.fresh(parameter)};
    Expr value = Expr::variable(loop.index);
    if (const auto step = span.step.as_int()) {
      loop.begin = span.begin;
      loop.end = frame_.index(node.ranges[dimension].last) + (*step > 0 ? 1 : -1);
      loop.step = *step;
    } else {
      loop.begin = Expr::integer(0);
      loop.end = span.count;
      value = span.begin + value * span.step;
    }
    const Expr shadowed = frame_.rebind(parameter, value);
    NodePtr result =
        context_.map_scope(location_of(entry), std::move(loop), [&] { return map_from(entry, dimension + 1); });
    frame_.rebind(parameter, shadowed);
    return {{}, {std::move(result)}};
  }

  /// A transient belongs to the outermost scope that holds one of its access nodes.
  Body map_body(int entry) {
    Body body;
    std::vector<std::string> declared;
    const auto declare = [&](const std::string& name) {
      if (frame_.make_private(name, state_.nodes[entry].sequential, body)) declared.push_back(name);
    };
    for (const int id : scopes_.inside[entry]) {
      const DataNode& node = state_.nodes[id];
      if (node.kind == Kind::Access)
        declare(frame_.graph().data.contains(node.text) ? node.text : split_path(node.text).first);
      if (node.kind == Kind::Access || node.kind == Kind::MapEntry || node.kind == Kind::MapExit) continue;
      for (const int position : node.outputs) {
        const DataEdge& edge = state_.edges[position];
        const Kind next = state_.nodes[edge.target].kind;
        if (carries_data(edge) && next != Kind::Access && next != Kind::MapExit) declare(edge.memlet.data);
      }
    }
    convert_nodes(scopes_.inside[entry], body);
    for (const std::string& name : declared) frame_.release(name);
    return body;
  }

  Frame& frame_;
  Context& context_;
  const Block& block_;
  const State& state_;
  Scopes scopes_;
  int view_depth_ = 0;
};

}  // namespace

Body convert_state(Frame& frame, const Block& block) { return StateConverter(frame, block).convert(); }

}  // namespace sdfuse::core::dace
