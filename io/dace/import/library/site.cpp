#include "io/dace/import/library/site.h"

#include <fmt/core.h>

#include <algorithm>

#include "io/lower/complex.h"

namespace sdfuse::core::dace::library {

const Section* Site::find_input(const std::string& connector) const {
  const auto found = std::ranges::find(ports.inputs, connector, &Port::connector);
  return found == ports.inputs.end() ? nullptr : &found->section;
}

const Section& Site::input(const std::string& connector) const {
  const Section* section = find_input(connector);
  if (section == nullptr) throw Error(fmt::format("the input '{}' is missing", connector));
  return *section;
}

const Section& Site::only_input() const {
  if (ports.inputs.size() != 1) throw Error("the node needs one input");
  return ports.inputs[0].section;
}

std::string Site::property(const std::string& name, const std::string& otherwise) const {
  const auto found = node.properties.find(name);
  return found == node.properties.end() ? otherwise : found->second;
}

Operand Site::number(const std::string& name, const std::string& otherwise) const {
  Operand value = parse_value(property(name, otherwise), frame.names());
  value.weak = true;  // DaCe casts a factor to the operands' type.
  return value;
}

std::vector<int> Site::list(const std::string& name) const {
  const auto found = node.lists.find(name);
  return found == node.lists.end() ? std::vector<int>() : found->second;
}

void Site::compute(const Section& target, const std::function<Operand(const Indices&)>& value) const {
  const std::vector<std::size_t> axes = target.axes();
  context.nest(location, target.extents(), target.storage_order(), body, [&](const Indices& at, Body& inner) {
    Indices all(target.spans.size(), Expr::integer(0));
    for (std::size_t axis = 0; axis < axes.size(); ++axis) all[axes[axis]] = at[axis];
    context.store(location, target.at(all), value(all), "", inner);
  });
}

void Site::fill(const Section& target, const Operand& value) const {
  compute(target, [&](const Indices&) { return value; });
}

Operand broadcast_value(const Section& section, const Indices& indices) {
  Indices own(section.spans.size(), Expr::integer(0));
  for (const std::size_t d : section.axes()) {
    if (own.size() - d > indices.size()) throw Error("an operand has more dimensions than the result");
    own[d] = indices[indices.size() - (own.size() - d)];
  }
  return value_at(section.at(own));
}

}  // namespace sdfuse::core::dace::library
