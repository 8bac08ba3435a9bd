#include "passes/normalize/bind.h"

#include <fmt/core.h>

#include <algorithm>

#include "graph/names.h"
#include "graph/print.h"
#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

Expr constant_of(Type type, const std::string& name, Value value) {
  const Value result = convert(value, type);
  const bool keeps_sign = !is_unsigned(type) || !is_signed(value.type()) || value.as_int() >= 0;
  if (!is_float(type) && (convert(result, value.type()) != value || !keeps_sign)) {
    throw Error(
        fmt::format("cannot define '{}' as {}: it is {}", name, to_string(Expr::constant(value)), name_of(type)));
  }
  return Expr::constant(result);
}

ContainerPtr with_sizes(const ContainerPtr& container, const Substitution& symbols) {
  Container result = *container;
  for (Expr& extent : result.shape) {
    const Expr value = substitute(extent, symbols);
    if (container->is_argument() && value.as_int().value_or(0) < 0) {
      throw Error(container->location,
                  fmt::format("the defines make the extent {} of '{}' negative", to_string(extent), container->name));
    }
    extent = value;
  }
  for (Expr& stride : result.strides) stride = substitute(stride, symbols);
  return make_container(std::move(result));
}

}  // namespace

Program bind_defines(const Program& program, const std::map<std::string, Value>& defines) {
  if (defines.empty()) return program;
  Program result = with_unique_names(program);
  Substitution symbols;
  Substitution scalars;
  for (const auto& [name, value] : defines) {
    const auto argument = std::ranges::find(result.arguments, name, &Container::name);
    if (std::erase(result.symbols, name) > 0) {
      symbols[name] = constant_of(Type::I64, name, value);
    } else if (argument != result.arguments.end() && (*argument)->is_scalar() && (*argument)->role == Role::In) {
      scalars[name] = constant_of((*argument)->type, name, value);
      result.arguments.erase(argument);
    } else {
      throw Error(fmt::format("cannot define '{}': '{}' has no such symbol or scalar input", name, program.name));
    }
  }

  result.assumptions.clear();
  for (const Expr& assumption : program.assumptions) {
    const Expr rest = substitute(assumption, symbols);
    if (rest.is_false()) throw Error(fmt::format("the defines break the assumption {}", to_string(assumption)));
    if (!rest.is_true()) result.assumptions.push_back(rest);
  }

  std::map<std::string, ContainerPtr> resized;
  for (ContainerPtr& argument : result.arguments) {
    argument = with_sizes(argument, symbols);
    resized[argument->name] = argument;
  }
  for_each_local(result.body, [&](const ContainerPtr& local) { resized[local->name] = with_sizes(local, symbols); });
  for_each_node(result.body, [&](const Node& node) {
    for_each_expr(node, [&](const Expr& expr, Use use) {
      if (use != Use::Value && scalars.contains(expr.name())) {
        throw Error(node.origin.location, fmt::format("cannot define '{}': its address is passed on", expr.name()));
      }
    });
  });
  result.body = rewrite_memlets(replace_containers(substitute(result.body, symbols), resized), [&](const Expr& memlet) {
    const auto found = scalars.find(memlet.name());
    return found == scalars.end() ? memlet : found->second;
  });
  return result;
}

}  // namespace sdfuse::core
