#include "io/dace/import/import.h"

#include <algorithm>
#include <unordered_set>

#include "graph/traverse.h"
#include "graph/validate.h"
#include "io/dace/import/convert.h"
#include "io/dace/import/operations.h"
#include "io/dace/import/persistent.h"
#include "io/lower/complex.h"
#include "io/lower/symbols.h"

namespace sdfuse::core {
namespace {

struct Uses {
  std::unordered_set<std::string> read;  ///< Containers and variables.
  std::unordered_set<std::string> written;

  explicit Uses(const Body& body) {
    for_each_node(body, [&](const Node& node) {
      for_each_memlet(node, [&](const Expr& memlet, Use use) {
        const bool is_product = node.as<MatMul>() != nullptr && writes(use);
        if (reads(use) && !is_product) read.insert(memlet.name());
        if (writes(use)) written.insert(memlet.name());
      });
      for_each_expr(node, [&](const Expr& expr, Use) { add_variables(expr); });
    });
  }

  void add_variables(const Expr& expr) {
    for_each_part(expr, [&](const Expr& part) {
      if (part.is(Op::Variable)) read.insert(part.name());
    });
  }

  void add_layout(const Container& container) {
    for (const Expr& extent : container.shape) add_variables(extent);
    for (const Expr& stride : container.strides) add_variables(stride);
  }

  bool has(const std::string& name) const { return read.contains(name) || written.contains(name); }

  Role role_of(const std::string& name) const {
    if (!written.contains(name)) return Role::In;
    // DaCe allocates what a function returns, so a caller has nothing to give for it.
    return read.contains(name) && !name.starts_with("__return") ? Role::InOut : Role::Out;
  }
};

Body without_unused_locals(Body body, const Uses& uses) {
  std::erase_if(body.locals, [&](const ContainerPtr& local) { return !uses.has(local->name); });
  for (NodePtr& node : body.nodes) {
    node = map_bodies(node, [&](const Body& inner) { return without_unused_locals(inner, uses); });
  }
  return body;
}

// A state that only jumps, such as a break, records no line. Its nodes take that of the node before or around them.
Body with_all_placed(Body body, SourceLocation nearest) {
  for (NodePtr& node : body.nodes) {
    if (!node->origin.location.known() && nearest.known()) node = make_node({node->origin.id, nearest}, node->kind);
    nearest = node->origin.location;
    node = map_bodies(node, [&](const Body& inner) { return with_all_placed(inner, nearest); });
  }
  return body;
}

// Members are declared as they are met, but the order of the arguments should not depend on the code.
std::vector<ContainerPtr> in_stable_order(std::vector<ContainerPtr> arguments, const dace::Graph& graph) {
  const auto members = std::ranges::stable_partition(arguments, [&](const ContainerPtr& argument) {
    return graph.data.contains(argument->name) || argument->name.find('.') == std::string::npos;
  });
  std::ranges::sort(members, {}, &Container::name);
  return arguments;
}

Program convert(const dace::Document& document, const LoadOptions& options) {
  const dace::Graph& graph = document.graph;
  dace::Context context(document.provenance.dialect(options.source_language), options.warn);
  dace::Frame frame(context, graph);
  Body start;
  Body finish;
  convert_setup_code(frame, "init_code", graph.init_code, start);
  convert_setup_code(frame, "exit_code", graph.exit_code, finish);
  Program program{.name = graph.name.empty() ? "sdfg" : graph.name, .body = convert_graph(frame, start)};
  append(program.body, finish);
  program.body = bound_open_extents(context, without_dead_symbols(context, program.body), program.body);
  const std::vector<ContainerPtr> state = take_state_between_calls(context, frame.arguments(), program.body);
  program.body = lower::with_split_parts(program.body, context.names);
  program.foreign = foreign_source_of(context, graph);

  Uses uses(program.body);
  program.body = with_all_placed(without_unused_locals(program.body, uses), {});
  for_each_local(program.body, [&](const ContainerPtr& local) { uses.add_layout(*local); });
  std::map<std::string, ContainerPtr> with_roles;
  std::vector<ContainerPtr> arguments = in_stable_order(frame.arguments(), graph);
  arguments.insert(arguments.end(), state.begin(), state.end());
  for (const ContainerPtr& declared : arguments) {
    if (context.symbols.contains(declared->name)) continue;
    if (!graph.data.contains(declared->name) && !uses.has(declared->name)) continue;
    Container argument = *declared;
    argument.role = uses.role_of(argument.name);
    uses.add_layout(argument);
    program.arguments.push_back(with_roles[declared->name] = make_container(std::move(argument)));
  }
  program.body = replace_containers(program.body, with_roles);
  for (const std::string& symbol : context.symbols) {
    if (uses.has(symbol)) program.symbols.push_back(symbol);
  }
  return with_plain_names(program);
}

}  // namespace

Program import_dace(const nlohmann::json& document, const std::string& file_name, const LoadOptions& options) {
  try {
    Program program = convert(dace::read_document(document), options);
    validate(program);
    return program;
  } catch (const Error& error) {
    throw Error(file_name + ": " + error.what());
  }
}

}  // namespace sdfuse::core
