#include "io/dace/import/frame.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "graph/algebra.h"
#include "graph/traverse.h"
#include "io/dace/format/scopes.h"
#include "io/lower/complex.h"
#include "io/lower/symbols.h"

namespace sdfuse::core::dace {
namespace {

Operand widened(Operand value) {
  if (is_integer(value.expr.type())) value.expr = converted(Type::I64, value.expr);
  return value;
}

void check_size(const std::vector<Expr>& shape) {
  std::int64_t count = sizeof(double) * 2;
  for (const Expr& extent : shape) {
    if (__builtin_mul_overflow(count, extent.as_int().value_or(1), &count)) throw Error("an array's size overflows");
  }
}

/// Stands for any element. No name from a file is spelt like its indices.
Expr some_element(const Window& window) {
  Indices indices;
  for (std::size_t d = 0; d < window.layout.shape.size(); ++d) indices.push_back(Expr::variable(fmt::format("#{}", d)));
  return window.at(indices);
}

}  // namespace

Frame::Frame(Context& context, const Graph& graph) : context_(context), graph_(graph) {
  survey_access_nodes(graph.region, accesses_);
  find_symbols_from_data();
  for (const auto& [name, type] : graph.symbols) context_.names.reserve(name);
  for (const auto& [name, type] : graph.complex_symbols) context_.names.reserve(name);
  for (const auto& [name, data] : graph.data) {
    if (!data.transient) context_.names.reserve(name);
  }
  declare_arguments();
}

Frame::Frame(Frame& outer, const Graph& graph, const Assignments& symbol_mapping)
    : context_(outer.context_), graph_(graph), outer_(&outer), symbol_mapping_(&symbol_mapping) {
  survey_access_nodes(graph.region, accesses_);
  find_symbols_from_data();
}

const Descriptor& Frame::descriptor(const std::string& name) const {
  if (const Frame* owner = outer_with_constant(name)) return owner->descriptor(name);
  const auto& table =
      graph_.constant_data.contains(name) && !graph_.data.contains(name) ? graph_.constant_data : graph_.data;
  const auto [root, members] = table.contains(name) ? std::pair(name, std::string()) : split_path(name);
  const Descriptor* found = table.contains(root) ? find_member(table.at(root), members) : nullptr;
  if (found == nullptr) throw Error(fmt::format("there is no data named '{}'", name));
  if (!found->unsupported.empty()) refuse(fmt::format("{} ('{}')", found->unsupported, name));
  return *found;
}

Frame* Frame::outer_with_constant(const std::string& name) const {
  const bool is_own =
      graph_.data.contains(name) || graph_.constant_data.contains(name) || graph_.assigned.contains(name);
  if (outer_ == nullptr || is_own || symbol_mapping_->contains(name)) return nullptr;
  return outer_->graph_.constants.contains(name) ? outer_ : outer_->outer_with_constant(name);
}

Layout Frame::layout(const Descriptor& descriptor, const Names& names) {
  const auto index = [&](const std::string& text) { return parse_index(text, names); };
  Layout result;
  for (const std::string& text : descriptor.shape) result.shape.push_back(index(text));
  for (const std::string& text : descriptor.strides) result.strides.push_back(index(text));
  for (const std::string& text : descriptor.offsets) result.offsets.push_back(index(text));
  check_size(result.shape);
  if (result.strides.empty()) result.strides = row_major_strides(result.shape);
  if (result.offsets.empty()) result.offsets.assign(result.shape.size(), Expr::integer(0));
  if (result.strides.size() != result.shape.size() || result.offsets.size() != result.shape.size()) {
    throw Error("an array's shape, strides and offsets differ in length");
  }
  return result;
}

const Window& Frame::window(const std::string& name) {
  if (const auto found = windows_.find(name); found != windows_.end()) return found->second;
  if (Frame* owner = outer_with_constant(name)) return owner->window(name);
  const Descriptor& data = descriptor(name);
  if (data.kind == Descriptor::Kind::View) {
    const auto shown = views_.find(name);
    if (shown == views_.end() || (!shown->second.storage && !shown->second.record)) {
      refuse(fmt::format("a use of the view '{}' without its access node", name));
    }
    views_in_use_.insert(name);
    return shown->second;
  }
  if (graph_.constants.contains(name)) return windows_.emplace(name, declare_constant(name)).first->second;
  if (!data.transient && !(outer_ == nullptr && context_.symbols.contains(name))) {
    throw Error(fmt::format("no edge brings '{}' into the nested graph", name));
  }
  const Window& result = windows_.emplace(name, declare_shared(name)).first->second;
  if (!data.transient) {
    prologue_.nodes.push_back(context_.write(data.location, whole(result).at({}), Expr::variable(name)));
  }
  return result;
}

Window Frame::window_at(const std::string& path) {
  const auto [root, members] = split_path(path);
  return graph_.data.contains(path) || !graph_.data.contains(root) ? window(path) : window(root).member(members);
}

// A view keeps the address that it got in a state. That is known later only if it is always the same.
void Frame::remember_view(const std::string& name, const Window& window) {
  const Expr element = window.record ? Expr() : some_element(window);
  const bool moves = element && std::ranges::any_of(element.operands(), &Expr::has_load);
  Window& known = views_.try_emplace(name, window).first->second;
  if (!moves && known.record == window.record && (known.storage ? some_element(known) : Expr()) == element) return;
  if (views_in_use_.contains(name))
    refuse(fmt::format("a view ('{}') that a condition reads and that then moves", name));
  known = {};
}

Span Frame::span(const Range& range) {
  if (!range.tile.empty() && range.tile != "1") refuse("a tile size other than in the last range of a copy");
  const Expr begin = index(range.begin);
  const Expr step = index(range.step);
  if (step.as_int() == 0) throw Error("a range has the step 0");
  if (step.as_int() == std::numeric_limits<std::int64_t>::min()) throw Error("a range's step overflows");
  if (range.begin == range.last) return {begin, Expr::integer(1), step};
  const Expr distance = index(range.last) - begin;
  if (const auto constant = step.as_int()) {
    return {begin, floor_div(*constant > 0 ? distance : -distance, std::abs(*constant)) + 1, step};
  }
  return {begin, fold(Op::FloorDiv, {distance, step}) + 1, step};
}

// DaCe saves `a:b:s` with the last value b - 1 unless it knows s to be negative, so b is what the source said.
Span Frame::map_span(const Range& range) {
  Span result = span(range);
  if (!result.step.as_int()) result.count = range_length(result.begin, index(range.last) + 1, result.step);
  return result;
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

Section Frame::tiled_section(const Window& window, const Subset& subset) {
  if (subset.empty() || subset.back().tile.empty() || subset.back().tile == "1") return section(window, subset);
  Subset plain = subset;
  const Expr tile = index(std::exchange(plain.back().tile, ""));
  if (tile.as_int().value_or(1) < 1) throw Error("a tile size is not positive");
  Section result = section(window, plain);
  const Span starts = result.spans.back();
  result.spans.back() = {Expr::integer(0), starts.count * tile, Expr::integer(1)};
  result.window.layout.offsets.back() = Expr::integer(0);
  result.window.element = [window, starts, tile](Indices at) {
    at.back() = window.layout.offsets.back() + starts.begin + fold(Op::FloorDiv, {at.back(), tile}) * starts.step +
                fold(Op::Mod, {at.back(), tile});
    return window.element(at);
  };
  if (window.record) refuse("a tiled copy of records");
  return result;
}

void Frame::bind_data(const std::string& name, const Section& section) {
  const Descriptor& data = descriptor(name);
  if (!can_show(data, section)) refuse(fmt::format("passing data of another type as '{}'", name));
  windows_.emplace(name, view_of(section, layout(data)));
}

Names Frame::no_names() const {
  return {[](const std::string&, const std::vector<Expr>&) { return std::nullopt; }, context_.dialect};
}

Expr Frame::rebind(const std::string& name, const Expr& value) { return std::exchange(parameters_[name], value); }

Names Frame::names_by(std::optional<Operand> (Frame::*reader)(const std::string&, const std::vector<Expr>&)) {
  return {[this, reader](const std::string& name, const std::vector<Expr>& at) { return (this->*reader)(name, at); },
          context_.dialect};
}

bool Frame::is_symbol(const std::string& name) const {
  if (const auto found = parameters_.find(name); found != parameters_.end() && found->second) return true;
  if (graph_.data.contains(name) && !graph_.constants.contains(name)) return false;
  return graph_.symbols.contains(name) || graph_.complex_symbols.contains(name) || graph_.assigned.contains(name) ||
         graph_.constants.contains(name) || initial_values_.contains(name) ||
         (outer_ != nullptr && (symbol_mapping_->contains(name) || outer_->is_symbol(name)));
}

std::optional<Operand> Frame::read(const std::string& name, const std::vector<Expr>& subscripts) {
  const std::optional<Operand> value = read_stored(name, subscripts);
  return value ? std::optional(widened(*value)) : std::nullopt;
}

std::optional<Operand> Frame::read_stored(const std::string& name, const std::vector<Expr>& subscripts) {
  if (const auto found = parameters_.find(name); found != parameters_.end() && found->second && subscripts.empty()) {
    return Operand{found->second};
  }
  if (Frame* owner = outer_with_constant(name)) return owner->read_stored(name, subscripts);
  const auto constant = graph_.constants.find(name);
  if (constant != graph_.constants.end() && constant->second.size() == 1) {
    const Descriptor& data = descriptor(name);
    const std::string& text = constant->second[0];
    return data.is_complex ? as_complex(data.type, parse_value(text, no_names()))
                           : Operand{parse_python(text, no_names(), data.type)};
  }
  const std::string root = split_path(name).first;
  const bool is_member = graph_.data.contains(root) && descriptor(root).members;
  if (constant != graph_.constants.end() || is_member ||
      (graph_.data.contains(name) && !initial_values_.contains(name))) {
    if (graph_.assigned.contains(name)) refuse(fmt::format("an interstate assignment to the data '{}'", name));
    const Window data = window_at(name);
    return value_at(subscripts.empty() ? whole(data).at({}) : data.at(subscripts));
  }
  if (const auto type = graph_.complex_symbols.find(name); type != graph_.complex_symbols.end() && subscripts.empty()) {
    return value_at(complex_symbol(name, type->second));
  }
  const Expr value = read_symbol(name);
  if (value && !subscripts.empty()) throw Error(fmt::format("the symbol '{}' cannot have subscripts", name));
  return value ? std::optional(value.is(Op::Load) ? value_at(value) : Operand{value}) : std::nullopt;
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
                                       : parse_python(mapped->second, outer_->names(), *type);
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

// It is plain data, not one of Context::symbol_scalars: those are written whole, and serve as indices.
Expr Frame::complex_symbol(const std::string& name, Type type) {
  if (const auto found = symbol_scalars_.find(name); found != symbol_scalars_.end()) return found->second;
  if (outer_ == nullptr && !graph_.assigned.contains(name)) {
    const Descriptor scalar{.kind = Descriptor::Kind::Scalar, .type = type, .is_complex = true};
    return symbol_scalars_[name] = argument_window(name, scalar).at({});
  }
  const Expr scalar = context_.scratch(prologue_, name, type, {}, true).at({});
  if (outer_ != nullptr && (symbol_mapping_->contains(name) || !graph_.assigned.contains(name))) {
    const std::string& text = symbol_mapping_->contains(name) ? symbol_mapping_->at(name) : name;
    context_.store({}, scalar, parse_value(text, outer_->names()), "", prologue_);
  }
  return symbol_scalars_[name] = scalar;
}

Expr Frame::declare_symbol_scalar(const std::string& name, Type type) {
  const Expr scalar = context_.scratch(prologue_, name, is_integer(type) ? Type::I64 : type, {}).at({});
  context_.symbol_scalars.insert(scalar.name());
  return symbol_scalars_[name] = scalar;
}

}  // namespace sdfuse::core::dace
