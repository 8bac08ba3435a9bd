#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "graph/algebra.h"
#include "io/dace/import/frame.h"

// The part of Frame that makes the program's interface from the outermost graph.
namespace sdfuse::core::dace {

void Frame::declare_arguments() {
  for (const auto& [symbol, path] : graph_.member_symbols) {
    context_.symbols.insert(path);
    initial_values_[symbol] = Expr::variable(path);
  }
  for (const auto& [name, data] : graph_.data) {
    if (!data.transient) declare_sizes(data);
  }
  for (const std::string& name : graph_.argument_order) declare_argument(name);
  for (const auto& [name, data] : graph_.data) {
    if (!name.starts_with("__return_")) declare_argument(name);
  }
  // By number, in which __return_10 does not come before __return_2.
  for (std::size_t i = 0; i < graph_.data.size(); ++i) declare_argument(fmt::format("__return_{}", i));
  for (const auto& [name, data] : graph_.data) declare_argument(name);
}

// A name in an argument's layout is a symbol, also if the file declares it as a scalar or not at all.
void Frame::declare_sizes(const Descriptor& data) {
  const auto as_symbol = [&](const std::string& name, const std::vector<Expr>&) -> std::optional<Operand> {
    if (graph_.constants.contains(name)) return read(name, {});
    if (!initial_values_.contains(name)) {
      context_.names.reserve(name);
      context_.symbols.insert(name);
      initial_values_[name] = Expr::variable(name);
    }
    context_.sizes.insert(name);
    return Operand{initial_values_.at(name)};
  };
  for (const auto* texts : {&data.shape, &data.strides}) {
    for (const std::string& text : *texts) parse_index(text, {as_symbol, context_.dialect});
  }
}

void Frame::declare_argument(const std::string& name) {
  const auto found = graph_.data.find(name);
  if (found == graph_.data.end() || found->second.transient || windows_.contains(name)) return;
  const Descriptor& data = descriptor(name);
  if (!context_.symbols.contains(name)) windows_.emplace(name, argument_window(name, data));
}

Window Frame::argument_window(const std::string& name, const Descriptor& data) {
  const auto at_entry = [&](const std::string& symbol, const std::vector<Expr>& subscripts) {
    return initial_values_.contains(symbol) ? Operand{initial_values_.at(symbol)} : read(symbol, subscripts);
  };
  Layout declared = layout(data, {at_entry, context_.dialect});
  if (data.members) {
    return record_window(data, std::move(declared), [this, name](const std::string& member, const Descriptor& part) {
      return member_argument(name + "." + member, part);
    });
  }
  Container container{.name = name, .type = data.type, .role = Role::InOut, .location = data.location};
  if (data.kind != Descriptor::Kind::Scalar) {
    container.shape = declared.shape;
    container.may_alias = data.may_alias;
    if (!is_row_major(declared)) container.strides = declared.strides;
  }
  std::vector<std::size_t> dimensions(container.rank());
  std::iota(dimensions.begin(), dimensions.end(), 0);
  if (data.is_complex) add_complex_dimension(container);
  arguments_.push_back(make_container(std::move(container)));
  return window_on(arguments_.back(), std::move(declared), std::move(dimensions));
}

// Real structures have thousands of members, so only those in use become arguments.
Window Frame::member_argument(const std::string& path, const Descriptor& data) {
  declare_sizes(data);
  if (!context_.symbols.contains(path)) return argument_window(path, data);
  const Section copy = context_.scratch(prologue_, path.substr(path.rfind('.') + 1), data.type, {Expr::integer(1)});
  prologue_.nodes.push_back(context_.write(data.location, copy.at({}), Expr::variable(path)));
  context_.fixed_members[copy.window.storage->name] = path;
  return copy.window;
}

}  // namespace sdfuse::core::dace
