#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "api/internals.h"
#include "graph/make.h"
#include "graph/names.h"
#include "graph/traverse.h"
#include "passes/normalize/in_place.h"

namespace sdfuse {
namespace {

bool is_in(const std::vector<core::Expr>& exprs, const std::string& symbol) {
  return std::ranges::any_of(exprs, [&](const core::Expr& expr) { return mentions(expr, symbol); });
}

bool uses(const core::Program& graph, const std::string& symbol) {
  bool found = is_in(graph.assumptions, symbol);
  const auto look_at = [&](const core::ContainerPtr& array) {
    found = found || is_in(array->shape, symbol) || is_in(array->strides, symbol);
  };
  std::ranges::for_each(graph.arguments, look_at);
  for_each_local(graph.body, look_at);
  for_each_node(graph.body, [&](const core::Node& node) {
    for_each_expr(node, [&](const core::Expr& expr, core::Use) { found = found || mentions(expr, symbol); });
  });
  return found;
}

void drop_unused(core::Program& graph, const std::vector<core::Expr>& strides) {
  std::erase_if(graph.symbols,
                [&](const std::string& symbol) { return is_in(strides, symbol) && !uses(graph, symbol); });
}

/// The source that a program carries gets a bare pointer, and was written for the layout that the program declares.
/// So each call of it works on a copy in that layout.
class CopiesForSource {
 public:
  CopiesForSource(const core::Program& graph, core::ContainerPtr array)
      : source_(graph.foreign), array_(std::move(array)), names_(graph) {}

  core::Body rewrite(const core::Body& body) {
    core::Body result{.locals = body.locals};
    for (const core::NodePtr& node : body.nodes) {
      const auto* call = node->as<core::Call>();
      if (call != nullptr && source_.defines(call->function) &&
          std::ranges::any_of(call->arguments, [&](const core::CallArgument& each) { return is_the_array(each); })) {
        add_call(node->origin, *call, result);
      } else {
        result.nodes.push_back(map_bodies(node, [&](const core::Body& inner) { return rewrite(inner); }));
      }
    }
    return result;
  }

 private:
  using Mode = core::CallArgument::Mode;

  bool is_the_array(const core::CallArgument& argument) const {
    return argument.mode != Mode::Value && argument.value.name() == array_->name;
  }

  void add_call(const core::Origin& origin, core::Call call, core::Body& body) {
    const core::ContainerPtr copy = core::make_container({.name = names_.fresh(array_->name + "_copy"),
                                                          .type = array_->type,
                                                          .shape = array_->shape,
                                                          .strides = array_->strides});
    bool is_written = false;
    for (core::CallArgument& argument : call.arguments) {
      if (is_the_array(argument)) {
        is_written = is_written || argument.mode == Mode::ReadWrite;
        argument.value = core::Expr::load(copy, std::vector(copy->rank(), core::Expr::integer(0)));
      } else if (argument.mode != Mode::Value && array_->may_alias && argument.value.container()->may_alias) {
        throw core::Error(origin.location,
                          fmt::format("'{}' must keep its layout, since the foreign source of '{}' takes it along with "
                                      "'{}', which it may alias",
                                      array_->name, call.function, argument.value.name()));
      }
    }
    body.locals.push_back(copy);
    append(body, copy_elements(origin, copy, array_, names_));
    body.nodes.push_back(make_node(origin, std::move(call)));
    if (is_written) append(body, copy_elements(origin, array_, copy, names_));
  }

  const core::ForeignSource& source_;
  core::ContainerPtr array_;
  core::NameSupply names_;
};

}  // namespace

Program Program::in_place(const std::string& argument, const std::string& other) const {
  return at_boundary(data_->file, [&] {
    core::Program graph = with_arguments_merged(data_->graph, argument, other);
    drop_unused(graph, (*std::ranges::find(data_->graph.arguments, other, &core::Container::name))->strides);
    return Internals::wrap(std::move(graph), data_->file);
  });
}

Program Program::with_layout(const std::string& argument, Layout layout) const {
  return at_boundary(data_->file, [&] {
    core::Program graph = data_->graph;
    const auto found = std::ranges::find(graph.arguments, argument, &core::Container::name);
    if (found == graph.arguments.end()) throw core::Error(fmt::format("there is no argument '{}'", argument));
    if (layout > Layout::Strided) throw core::Error(fmt::format("the layout for '{}' is unknown", argument));
    if (!(*found)->is_scalar()) graph.body = CopiesForSource(graph, *found).rewrite(graph.body);
    core::Container array = **found;
    const std::vector<core::Expr> old_strides = std::exchange(array.strides, {});
    *found = make_container(array);
    drop_unused(graph, old_strides);
    core::NameSupply names(graph);
    for (std::size_t d = 0; d < array.rank(); ++d) {
      if (layout != Layout::Strided && d == (layout == Layout::RowMajor ? array.rank() - 1 : 0)) {
        array.strides.push_back(core::Expr::integer(1));
        continue;
      }
      array.strides.push_back(
          core::Expr::variable(graph.symbols.emplace_back(names.fresh(fmt::format("{}_stride{}", argument, d)))));
    }
    *found = make_container(std::move(array));
    graph.body = replace_containers(graph.body, {{argument, *found}});
    return Internals::wrap(std::move(graph), data_->file);
  });
}

}  // namespace sdfuse
