#include "io/dace/frame.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/algebra.h"
#include "graph/traverse.h"
#include "io/dace/scopes.h"

namespace sdfuse::core::dace {
namespace {

Expr widened(const Expr& value) { return is_integer(value.type()) ? converted(Type::I64, value) : value; }

bool is_row_major(const Layout& layout) {
  const std::vector<Expr> dense = row_major_strides(layout.shape);
  for (std::size_t d = 0; d < dense.size(); ++d) {
    if (layout.strides[d] != dense[d] && layout.shape[d].as_int() != 1) return false;
  }
  return true;
}

}  // namespace

Frame::Frame(Context& context, const Graph& graph) : context_(context), graph_(graph) {
  survey_access_nodes(graph.region, shared_, zeroed_);
  for (const auto& [name, type] : graph.symbols) context_.names.reserve(name);
  for (const auto& [name, data] : graph.data) {
    if (!data.transient) context_.names.reserve(name);
  }
  declare_arguments();
}

Frame::Frame(Frame& outer, const Graph& graph, const Assignments& symbol_mapping)
    : context_(outer.context_), graph_(graph), outer_(&outer), symbol_mapping_(&symbol_mapping) {
  survey_access_nodes(graph.region, shared_, zeroed_);
}

void Frame::declare_arguments() {
  // A name in an argument's layout is a symbol, also if the file declares it as a scalar or not at all.
  const auto as_symbol = [&](const std::string& name, const std::vector<Expr>&) -> std::optional<Operand> {
    if (graph_.constants.contains(name)) return read(name, {});
    context_.names.reserve(name);
    context_.symbols.insert(name);
    return Operand{initial_values_[name] = Expr::variable(name)};
  };
  for (const auto& [name, data] : graph_.data) {
    if (data.transient) continue;
    for (const auto* texts : {&data.shape, &data.strides}) {
      for (const std::string& text : *texts) parse_index(text, as_symbol);
    }
  }
  for (const std::string& name : graph_.argument_order) declare_argument(name);
  for (const auto& [name, data] : graph_.data) {
    if (!name.starts_with("__return_")) declare_argument(name);
  }
  // By number, in which __return_10 does not come before __return_2.
  for (std::size_t i = 0; i < graph_.data.size(); ++i) declare_argument(fmt::format("__return_{}", i));
  for (const auto& [name, data] : graph_.data) declare_argument(name);
}

void Frame::declare_argument(const std::string& name) {
  const auto found = graph_.data.find(name);
  if (found == graph_.data.end() || found->second.transient || windows_.contains(name)) return;
  const Descriptor& data = descriptor(name);
  if (context_.symbols.contains(name)) return;
  const auto at_entry = [&](const std::string& symbol, const std::vector<Expr>& subscripts) {
    return initial_values_.contains(symbol) ? Operand{initial_values_.at(symbol)} : read(symbol, subscripts);
  };
  Layout declared = layout(data);
  for (std::size_t d = 0; d < data.shape.size(); ++d) declared.shape[d] = parse_index(data.shape[d], at_entry);
  for (std::size_t d = 0; d < data.strides.size(); ++d) declared.strides[d] = parse_index(data.strides[d], at_entry);
  Container container{.name = name, .type = data.type, .role = Role::InOut, .location = data.location};
  if (data.kind != Descriptor::Kind::Scalar) {
    container.shape = declared.shape;
    container.may_alias = data.may_alias;
    if (!is_row_major(declared)) container.strides = declared.strides;
  }
  std::vector<std::size_t> dimensions(container.rank());
  std::iota(dimensions.begin(), dimensions.end(), 0);
  arguments_.push_back(make_container(std::move(container)));
  windows_.emplace(name, window_on(arguments_.back(), std::move(declared), std::move(dimensions)));
}

const Descriptor& Frame::descriptor(const std::string& name) const {
  const auto& table = graph_.data.contains(name) ? graph_.data : graph_.constant_data;
  const auto found = table.find(name);
  if (found == table.end()) throw Error(fmt::format("there is no data named '{}'", name));
  if (!found->second.unsupported.empty()) refuse(fmt::format("{} ('{}')", found->second.unsupported, name));
  return found->second;
}

Layout Frame::layout(const Descriptor& descriptor) {
  Layout result;
  for (const std::string& text : descriptor.shape) result.shape.push_back(index(text));
  for (const std::string& text : descriptor.strides) result.strides.push_back(index(text));
  for (const std::string& text : descriptor.offsets) result.offsets.push_back(index(text));
  if (result.strides.empty()) result.strides = row_major_strides(result.shape);
  if (result.offsets.empty()) result.offsets.assign(result.shape.size(), Expr::integer(0));
  if (result.strides.size() != result.shape.size() || result.offsets.size() != result.shape.size()) {
    throw Error("an array's shape, strides and offsets differ in length");
  }
  return result;
}

const Window& Frame::window(const std::string& name) {
  if (const auto found = windows_.find(name); found != windows_.end()) return found->second;
  const Descriptor& data = descriptor(name);
  if (data.kind == Descriptor::Kind::View) refuse(fmt::format("a use of the view '{}' without its access node", name));
  if (graph_.constants.contains(name)) return windows_.emplace(name, declare_constant(name)).first->second;
  if (!data.transient && !(outer_ == nullptr && context_.symbols.contains(name))) {
    throw Error(fmt::format("no edge brings '{}' into the nested graph", name));
  }
  const Window& result = windows_.emplace(name, declare_transient(name, prologue_)).first->second;
  if (!data.transient) {
    prologue_.nodes.push_back(context_.write(data.location, whole(result).at({}), Expr::variable(name)));
  }
  return result;
}

Window Frame::declare_transient(const std::string& name, Body& body) {
  const Descriptor& data = descriptor(name);
  if (!declaring_.insert(name).second) throw Error(fmt::format("the shape of '{}' depends on itself", name));
  Layout declared = layout(data);
  declaring_.erase(name);
  Window result = context_.declare(body, name, data.type, std::move(declared), data.location);
  if (zeroed_.contains(name)) {
    if (context_.open_sized.contains(result.storage->name)) refuse("setzero on an array of varying size");
    const Section all = whole(result);
    body.nodes.push_back(context_.nest(data.location, all.extents(), all.storage_order(), [&](const Indices& at) {
      return context_.write(data.location, all.at(at), Expr::integer(0));
    }));
  }
  return result;
}

Window Frame::declare_constant(const std::string& name) {
  Window result = declare_transient(name, prologue_);
  const Section all = whole(result);
  const std::vector<Expr> extents = all.extents();
  const std::vector<Expr> strides = row_major_strides(extents);
  const std::vector<std::string>& values = graph_.constants.at(name);
  if (element_count(*result.storage).as_int() != std::ssize(values)) {
    throw Error(fmt::format("the constant '{}' does not fit its shape", name));
  }
  for (std::int64_t position = 0; position < std::ssize(values); ++position) {
    Indices at;
    for (std::size_t d = 0; d < extents.size(); ++d) {
      at.push_back(fold(Op::Mod, {fold(Op::FloorDiv, {Expr::integer(position), strides[d]}), extents[d]}));
    }
    prologue_.nodes.push_back(context_.write({}, all.at(at), parse_python(values[position], lookup())));
  }
  return result;
}

Span Frame::span(const Range& range) {
  if (!range.tile.empty() && range.tile != "1") refuse("a range with a tile size");
  const Expr begin = index(range.begin);
  const Expr step = index(range.step);
  if (step.as_int() == 0) throw Error("a range has the step 0");
  if (range.begin == range.last) return {begin, Expr::integer(1), step};
  const Expr distance = index(range.last) - begin;
  if (const auto constant = step.as_int()) {
    return {begin, floor_div(*constant > 0 ? distance : -distance, std::abs(*constant)) + 1, step};
  }
  return {begin, fold(Op::FloorDiv, {distance, step}) + 1, step};
}

Section Frame::section(const Window& window, const Subset& subset) {
  if (subset.size() != window.layout.shape.size()) {
    throw Error(
        fmt::format("a memlet has {} dimensions but its data has {}", subset.size(), window.layout.shape.size()));
  }
  Section result{window, {}};
  for (const Range& range : subset) result.spans.push_back(span(range));
  return result;
}

void Frame::bind_data(const std::string& name, const Section& section) {
  const Descriptor& data = descriptor(name);
  if (data.type != section.type()) refuse(fmt::format("passing data of another type as '{}'", name));
  windows_.emplace(name, view_of(section, layout(data)));
}

bool Frame::make_private(const std::string& name, Body& body) {
  if (windows_.contains(name) || graph_.constants.contains(name)) return false;
  windows_.emplace(name, declare_transient(name, body));
  return true;
}

Expr Frame::rebind(const std::string& name, const Expr& value) { return std::exchange(parameters_[name], value); }

Lookup Frame::lookup() {
  return [this](const std::string& name, const std::vector<Expr>& subscripts) { return read(name, subscripts); };
}

std::optional<Operand> Frame::read(const std::string& name, const std::vector<Expr>& subscripts) {
  if (const auto found = parameters_.find(name); found != parameters_.end() && found->second && subscripts.empty()) {
    return Operand{found->second};
  }
  const auto constant = graph_.constants.find(name);
  if (constant != graph_.constants.end() && constant->second.size() == 1) {
    const auto nothing = [](const std::string&, const std::vector<Expr>&) { return std::nullopt; };
    return Operand{widened(parse_python(constant->second[0], nothing, descriptor(name).type))};
  }
  if (constant != graph_.constants.end() || (graph_.data.contains(name) && !initial_values_.contains(name))) {
    if (graph_.assigned.contains(name)) refuse(fmt::format("an interstate assignment to the data '{}'", name));
    return Operand{widened(subscripts.empty() ? whole(window(name)).at({}) : window(name).at(subscripts))};
  }
  if (const std::string base = name.substr(0, name.find('.')); graph_.data.contains(base)) descriptor(base);
  const Expr value = read_symbol(name);
  if (value && !subscripts.empty()) throw Error(fmt::format("the symbol '{}' cannot have subscripts", name));
  return value ? std::optional(Operand{value}) : std::nullopt;
}

Expr Frame::read_symbol(const std::string& name) {
  if (const auto found = symbol_scalars_.find(name); found != symbol_scalars_.end()) return found->second;
  Expr initial = initial_value(name);
  if (!initial || !graph_.assigned.contains(name)) return initial;
  Expr scalar = declare_symbol_scalar(name, initial.type());
  prologue_.nodes.push_back(context_.write({}, scalar, initial));
  return scalar;
}

Expr Frame::initial_value(const std::string& name) {
  if (const auto found = initial_values_.find(name); found != initial_values_.end()) return found->second;
  const auto declared = graph_.symbols.find(name);
  std::optional<Type> type;
  if (declared != graph_.symbols.end()) {
    type = declared->second;
    if (!type) refuse(fmt::format("the type of the symbol '{}'", name));
  }
  Expr value;
  if (outer_ != nullptr) {
    const auto mapped = symbol_mapping_->find(name);
    if (mapped == symbol_mapping_->end())
      return outer_->parameters_[name] ? outer_->parameters_[name] : outer_->read_symbol(name);
    value = !type || is_integer(*type) ? outer_->index(mapped->second)
                                       : parse_python(mapped->second, outer_->lookup(), *type);
  } else if (type && is_integer(*type)) {
    context_.symbols.insert(name);
    value = Expr::variable(name);
  } else if (type) {
    arguments_.push_back(make_container({.name = name, .type = *type, .role = Role::In}));
    value = Expr::load(arguments_.back());
  } else {
    return {};
  }
  // The graph may overwrite data that the mapping reads.
  if (outer_ != nullptr && any_part(value, [&](const Expr& part) {
        return part.is(Op::Load) && !context_.symbol_scalars.contains(part.name());
      })) {
    const Expr copy = context_.scratch(prologue_, name, value.type(), {}).at({});
    prologue_.nodes.push_back(context_.write({}, copy, std::exchange(value, copy)));
  }
  return initial_values_[name] = value;
}

Expr Frame::declare_symbol_scalar(const std::string& name, Type type) {
  const Expr scalar = context_.scratch(prologue_, name, is_integer(type) ? Type::I64 : type, {}).at({});
  context_.symbol_scalars.insert(scalar.name());
  return symbol_scalars_[name] = scalar;
}

Expr Frame::condition(const std::string& text) {
  return text.empty() ? Expr::boolean(true) : parse_python(text, lookup(), Type::Bool);
}

std::vector<NodePtr> Frame::assign(const Assignments& assignments, const SourceLocation& location) {
  std::vector<NodePtr> nodes;
  for (const auto& [name, text] : assignments) {
    if (graph_.data.contains(name)) refuse(fmt::format("an interstate assignment to the data '{}'", name));
    const auto checked = [&, &target = name](const std::string& other, const std::vector<Expr>& subscripts) {
      if (other != target && assignments.contains(other)) {
        refuse(fmt::format("a transition that both assigns '{}' and reads it for '{}'", other, target));
      }
      return read(other, subscripts);
    };
    const auto declared = graph_.symbols.find(name);
    const std::optional<Type> type = declared == graph_.symbols.end() ? std::nullopt : declared->second;
    const Expr value =
        type ? parse_python(text, checked, is_integer(*type) ? Type::I64 : *type) : parse_python(text, checked);
    // A path may skip this assignment and read what the caller gave.
    const bool is_given = initial_values_.contains(name) || (outer_ != nullptr && symbol_mapping_->contains(name));
    const Expr scalar = is_given || symbol_scalars_.contains(name)
                            ? read_symbol(name)
                            : declare_symbol_scalar(name, type.value_or(value.type()));
    if (is_float(value.type()) && !is_float(scalar.type()))
      refuse(fmt::format("a change of type of the symbol '{}'", name));
    nodes.push_back(context_.write(location, scalar, value));
  }
  return nodes;
}

}  // namespace sdfuse::core::dace
