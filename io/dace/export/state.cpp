#include "io/dace/export/state.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/bounds/signs.h"
#include "analysis/dataflow/dataflow.h"
#include "graph/kinds.h"
#include "graph/traverse.h"
#include "io/dace/export/footprint.h"

namespace sdfuse::core::dace {
namespace {

using Kind = DataNode::Kind;
using Names = std::set<std::string>;

/// Whether a container has access nodes in a scope. Any other passes through the entry and exit of the scope's map.
bool is_owned(const Body* map_body, const std::string& name) {
  return map_body == nullptr ||
         std::ranges::any_of(map_body->locals, [&](const ContainerPtr& local) { return local->name == name; });
}

/// Within a scope, only the edge from a container's last writer to its reader orders two nodes. So the nodes from
/// `first` on fit as long as paths of those imply every edge of the dataflow graph.
std::size_t fitting_one_scope(const Body& body, const Dataflow& dataflow, std::size_t first, const Body* map_body) {
  std::vector<std::set<std::size_t>> ancestors;
  std::map<std::string, std::size_t> last_writer;
  for (std::size_t position = first; position < body.nodes.size(); ++position) {
    const Node& node = *body.nodes[position];
    if (!is_map(node) && node.as<Tasklet>() == nullptr && node.as<MatMul>() == nullptr) break;
    std::set<std::size_t> own;
    for (const auto& [name, usage] : usages_in(dataflow.effects(position))) {
      if (const auto writer = last_writer.find(name); writer != last_writer.end()) {
        if (!usage.is_read || !is_owned(map_body, name)) return ancestors.size();
        own.insert(writer->second);
        own.insert(ancestors[writer->second - first].begin(), ancestors[writer->second - first].end());
      }
      if (usage.is_written) last_writer[name] = position;
    }
    const auto is_kept = [&](std::size_t earlier) { return earlier < first || own.contains(earlier); };
    if (!std::ranges::all_of(dataflow.predecessors(position), is_kept)) break;
    ancestors.push_back(std::move(own));
  }
  return ancestors.size();
}

struct Port {
  std::string connector;
  Footprint footprint;
};

/// A tasklet, a library node, a nested graph or a whole map, before its edges are drawn.
struct Operation {
  int first = 0;  ///< The node that takes the inputs.
  int last = 0;   ///< The node that gives the outputs.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

/// The top level of a state, or the inside of a map.
struct DataScope {
  const Signs& signs;
  const Body* map_body = nullptr;
  int entry = 0;
  int exit = 0;
  std::map<std::string, int> latest;  ///< The access node that holds each container's present values.
  std::map<std::string, Footprint> entering;
  std::map<std::string, Footprint> leaving;
};

/// The maps that become the dimensions of one: DaCe's ranges may not depend on each other.
std::vector<const Loop*> dimensions_of(const Loop& outermost, const Signs& signs) {
  std::vector<const Loop*> loops{&outermost};
  for (;;) {
    const Body& body = loops.back()->body;
    const Loop* inner = body.locals.empty() && body.nodes.size() == 1 ? body.nodes[0]->as<Loop>() : nullptr;
    if (inner == nullptr || !inner->is_map()) return loops;
    const auto is_fixed = [&](const Expr& bound) {
      return is_symbolic(bound, signs) &&
             std::ranges::none_of(loops, [&](const Loop* outer) { return mentions(bound, outer->index); });
    };
    if (!is_fixed(inner->begin) || !is_fixed(inner->end)) return loops;
    loops.push_back(inner);
  }
}

class StateBuilder {
 public:
  explicit StateBuilder(const Surroundings& around) : around_(around), spelling_(around.spelling) {}

  State build(std::span<const NodePtr> nodes, const Signs& signs) && {
    DataScope top{signs};
    for (const NodePtr& node : nodes) connect(operation(*node, signs), top);
    return std::move(state_);
  }

 private:
  int add(DataNode node) {
    state_.nodes.push_back(std::move(node));
    return static_cast<int>(state_.nodes.size()) - 1;
  }

  Operation operation(const Node& node, const Signs& signs) {
    const SourceLocation& location = node.origin.location;
    if (const auto* loop = node.as<Loop>()) return map(*loop, location, signs);
    if (const auto* product = node.as<MatMul>()) return matmul(*product, location);
    return tasklet(std::get<Tasklet>(node.kind), location, signs);
  }

  Operation tasklet(const Tasklet& tasklet, const SourceLocation& location, const Signs& signs) {
    Operation result;
    Names connectors;
    std::vector<std::pair<Expr, std::string>> known;
    std::function<std::string(const Expr&)> read;
    // Where a subscript is data, the connector is a pointer and the code indexes it.
    const auto add_port = [&](const Expr& load, const Footprint& footprint, std::vector<Port>& ports,
                              const char* prefix) {
      std::string indices;
      for (const Expr& subscript : open_subscripts(load)) {
        indices += (indices.empty() ? "" : ", ") +
                   (subscript.is(Op::Load) ? read(subscript) : spelling_.symbolic(subscript, signs));
      }
      ports.push_back({spelling_.connector(prefix + spelling_.name(load.name()), connectors), footprint});
      return ports.back().connector + (indices.empty() ? "" : "[" + indices + "]");
    };
    read = [&](const Expr& load) {
      const auto found = std::ranges::find(known, load, &std::pair<Expr, std::string>::first);
      if (found != known.end()) return found->second;
      // A dynamic input is a reference, so an element that is not wanted is not read.
      Footprint footprint = Footprint::of_element(load);
      footprint.dynamic |= !load.operands().empty() && !always_evaluates(tasklet.value, load);
      const std::string text = add_port(load, footprint, result.inputs, "in_");
      return known.emplace_back(load, text).second;
    };
    const std::string value = spelling_.code(tasklet.value, read);
    Footprint written = Footprint::of_element(tasklet.target);
    written.resolve = tasklet.resolve;
    const std::string target = add_port(tasklet.target, written, result.outputs, "out_");
    result.first = result.last =
        add({.kind = Kind::Tasklet,
             .text = target + " = " + value,
             .label = (tasklet.resolve ? "update_" : "set_") + spelling_.name(tasklet.target.name()),
             .location = location});
    return result;
  }

  Operation matmul(const MatMul& product, const SourceLocation& location) {
    const int node = add({.kind = Kind::Library,
                          .text = "dace.libraries.blas.nodes.matmul.MatMul",
                          .label = "matmul",
                          .location = location});
    return {node,
            node,
            {{"_a", Footprint::of_matrix(product.a, product.rows, product.depth)},
             {"_b", Footprint::of_matrix(product.b, product.depth, product.columns)}},
            {{"_c", Footprint::of_matrix(product.c, product.rows, product.columns)}}};
  }

  /// A map's body that needs more than one state. It gets the slices that it uses, as arrays of their own.
  Operation nested(const Body& body, const SourceLocation& location, const Signs& signs) {
    Operation result;
    const Spelling& inner = around_.nested_spelling;
    std::map<std::string, Slice> slices;
    std::vector<ContainerPtr> arguments;
    for (const auto& [name, usage] : usages_in(Effects::of_scope(body))) {
      const Slice& slice = slices.emplace(name, Slice(usage, signs)).first->second;
      arguments.push_back(slice.container());
      Footprint footprint = slice.footprint();
      if (usage.is_read) result.inputs.push_back({inner.name(name), footprint});
      if (!usage.is_read) footprint.resolve = usage.resolve;
      if (usage.is_written) result.outputs.push_back({inner.name(name), footprint});
    }
    const Body sliced = rewrite_memlets(body, [&](const Expr& load) {
      const auto found = slices.find(load.name());
      return found == slices.end() ? load : found->second.element(load);
    });
    const Names variables = free_variables(sliced, arguments);
    DataNode node{
        .kind = Kind::Nested, .location = location, .graph = around_.nested(arguments, variables, sliced, signs)};
    node.label = node.graph->name;
    for (const std::string& variable : variables) node.symbol_mapping[inner.name(variable)] = spelling_.name(variable);
    result.first = result.last = add(std::move(node));
    return result;
  }

  Operation map(const Loop& outermost, const SourceLocation& location, const Signs& outside) {
    const std::vector<const Loop*> loops = dimensions_of(outermost, outside);
    Operation result;
    DataNode entry{.kind = Kind::MapEntry, .label = "map", .location = location};
    Names connectors;
    const auto bound = [&](const Expr& expr, int offset) {
      if (!expr.is(Op::Load)) return spelling_.symbolic(expr + offset, outside);
      result.inputs.push_back(
          {spelling_.connector("in_" + spelling_.name(expr.name()), connectors), Footprint::of_element(expr)});
      return result.inputs.back().connector + (offset == 0 ? "" : " - 1");
    };
    Signs signs = outside;
    std::string ranges;
    for (const Loop* loop : loops) {
      entry.parameters.push_back(spelling_.name(loop->index));
      entry.label += "_" + entry.parameters.back();
      entry.ranges.push_back({bound(loop->begin, 0), bound(loop->end, -1), std::to_string(loop->step), "1"});
      ranges += fmt::format("{}{}={}:{}{}", ranges.empty() ? "" : ", ", entry.parameters.back(),
                            spelling_.symbolic(loop->begin, outside), spelling_.symbolic(loop->end, outside),
                            loop->step == 1 ? "" : fmt::format(":{}", loop->step));
      signs = signs.inside(*loop);
    }
    entry.label += "[" + ranges + "]";
    result.first = add(entry);
    entry.kind = Kind::MapExit;
    result.last = add(entry);

    DataScope scope{signs, &loops.back()->body, result.first, result.last};
    fill(scope, location);
    const auto pass = [&](const std::map<std::string, Footprint>& inner, const char* prefix, std::vector<Port>& ports) {
      for (const auto& [name, footprint] : inner)
        ports.push_back({prefix + spelling_.name(name), footprint.over(loops, outside)});
    };
    pass(scope.entering, "IN_", result.inputs);
    pass(scope.leaving, "OUT_", result.outputs);
    return result;
  }

  void fill(DataScope& scope, const SourceLocation& location) {
    const Body& body = *scope.map_body;
    if (fitting_one_scope(body, Dataflow(body), 0, &body) == body.nodes.size()) {
      for (const NodePtr& node : body.nodes) connect(operation(*node, scope.signs), scope);
    } else {
      connect(nested(body, location, scope.signs), scope);
    }
    // A node is in a scope only if it is on a path from the entry to the exit.
    for (int id = scope.exit + 1; id < std::ssize(state_.nodes); ++id) {
      if (state_.nodes[id].inputs.empty()) state_.add_edge({scope.entry, id});
      if (state_.nodes[id].outputs.empty()) state_.add_edge({id, scope.exit});
    }
  }

  Memlet memlet(const Footprint& footprint, const Signs& signs) const {
    Memlet result{.data = around_.data(footprint.container),
                  .dynamic = footprint.dynamic,
                  .out_of_bounds = footprint.is_out_of_bounds()};
    for (const auto& [first, last] : footprint.box)
      result.subset.push_back({spelling_.symbolic(first, signs), spelling_.symbolic(last, signs), "1", "1"});
    if (result.subset.empty()) result.subset.push_back({"0", "0", "1", "1"});
    if (footprint.volume) result.volume = spelling_.symbolic(footprint.volume, signs);
    if (footprint.resolve) result.resolution = "lambda a, b: " + resolution_formula(*footprint.resolve);
    return result;
  }

  void connect(const Operation& operation, DataScope& scope) {
    const SourceLocation location = state_.nodes[operation.first].location;
    const auto access_node = [&](const Memlet& moved) {
      return add({.text = moved.data, .label = moved.data, .location = location});
    };
    for (const auto& [connector, footprint] : operation.inputs) {
      const std::string& name = footprint.container->name;
      const Memlet moved = memlet(footprint, scope.signs);
      if (is_owned(scope.map_body, name)) {
        if (!scope.latest.contains(name)) scope.latest[name] = access_node(moved);
        state_.add_edge({scope.latest[name], operation.first, "", connector, moved});
      } else {
        if (const auto [at, is_new] = scope.entering.emplace(name, footprint); !is_new) at->second.include(footprint);
        state_.add_edge({scope.entry, operation.first, "OUT_" + moved.data, connector, moved});
      }
    }
    for (const auto& [connector, footprint] : operation.outputs) {
      const std::string& name = footprint.container->name;
      Memlet moved = memlet(footprint, scope.signs);
      moved.subset_is_source = false;
      if (is_owned(scope.map_body, name)) {
        scope.latest[name] = access_node(moved);
        state_.add_edge({operation.last, scope.latest[name], connector, "", moved});
      } else {
        scope.leaving.emplace(name, footprint);
        state_.add_edge({operation.last, scope.exit, connector, "IN_" + moved.data, moved});
      }
    }
  }

  const Surroundings& around_;
  const Spelling& spelling_;
  State state_;
};

}  // namespace

std::size_t fitting_one_state(const Body& body, const Dataflow& dataflow, std::size_t first) {
  return fitting_one_scope(body, dataflow, first, nullptr);
}

State state_of(std::span<const NodePtr> nodes, const Signs& signs, const Surroundings& around) {
  return StateBuilder(around).build(nodes, signs);
}

}  // namespace sdfuse::core::dace
