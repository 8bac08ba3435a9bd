#include <fmt/core.h>

#include <algorithm>

#include "graph/algebra.h"
#include "io/dace/import/frame.h"

// The part of Frame that declares transients and constants, where DaCe would allocate them.
namespace sdfuse::core::dace {

Accesses Frame::accesses_of(const std::string& name) const {
  const auto found = accesses_.find(split_path(name).first);
  return found == accesses_.end() ? Accesses{} : found->second;
}

bool Frame::is_allocated_by_state(const std::string& name) const {
  return accesses_of(name).only_state != nullptr && descriptor(name).lifetime <= Lifetime::State &&
         !graph_.control_words.contains(name);
}

Window Frame::transient_window(const std::string& name, const Descriptor& data, Body& body) {
  if (!declaring_.insert(name).second) throw Error(fmt::format("the shape of '{}' depends on itself", name));
  Layout declared = layout(data);
  declaring_.erase(name);
  if (!data.members) {
    Window window = context_.declare(body, name, data.type, data.is_complex, std::move(declared), data.location);
    if (data.lifetime == Lifetime::Persistent) context_.persistent.insert(window.storage->name);
    return window;
  }
  return record_window(data, std::move(declared),
                       [this, name, &body, lifetime = data.lifetime](const std::string& member, Descriptor part) {
                         part.lifetime = std::max(part.lifetime, lifetime);
                         return transient_window(name + "_" + member, part, body);
                       });
}

void Frame::clear(const std::string& name, const Window& window, Body& body) {
  if (window.record) refuse("setzero on a structure or on records");
  if (context_.open_sized.contains(window.storage->name)) refuse("setzero on an array of varying size");
  const SourceLocation& location = descriptor(name).location;
  // By the storage, since several elements of the window may be one.
  context_.nest(location, window.storage->shape, {}, body, [&](const Indices& at, Body& inner) {
    inner.nodes.push_back(context_.write(location, Expr::load(window.storage, at), Expr::integer(0)));
  });
}

Window Frame::declare_transient(const std::string& name, Body& body) {
  Window result = transient_window(name, descriptor(name), body);
  if (accesses_of(name).set_zero) clear(name, result, body);
  return result;
}

Window Frame::declare_shared(const std::string& name) {
  const Descriptor& data = descriptor(name);
  // A persistent array is cleared before the first call only, which is up to the caller.
  if (!accesses_of(name).set_zero || data.lifetime == Lifetime::Persistent || is_allocated_by_state(name))
    return transient_window(name, data, prologue_);
  Frame* owner = this;
  while (data.lifetime == Lifetime::Call && owner->outer_ != nullptr) owner = owner->outer_;
  if (owner != this) context_.require_order();
  return declare_transient(name, owner->prologue_);
}

void Frame::clear_transients_of(const Block& state, Body& body) {
  std::set<std::string> cleared;
  for (const DataNode& node : state.state.nodes) {
    if (!node.set_zero || !descriptor(node.text).transient || descriptor(node.text).kind == Descriptor::Kind::View)
      continue;
    const bool is_shared = accesses_of(node.text).outside_maps || descriptor(node.text).lifetime == Lifetime::State;
    if (is_shared && is_allocated_by_state(node.text) && cleared.insert(node.text).second)
      clear(node.text, window_at(node.text), body);
  }
}

bool Frame::make_private(const std::string& name, bool is_sequential, Body& body) {
  const Descriptor& data = descriptor(name);
  const Accesses accesses = accesses_of(name);
  if (!data.transient || data.kind == Descriptor::Kind::View || accesses.outside_maps) return false;
  // An array that outlives an iteration can hand its values to the next.
  if (data.lifetime != Lifetime::Scope && (is_sequential || accesses.set_zero)) {
    context_.require_order();
    return false;
  }
  if (windows_.contains(name) || !graph_.data.contains(name) || graph_.constants.contains(name)) return false;
  windows_.emplace(name, declare_transient(name, body));
  return true;
}

Window Frame::declare_constant(const std::string& name) {
  Window result = transient_window(name, descriptor(name), prologue_);
  const Section all = whole(result);
  const std::vector<Expr> extents = all.extents();
  const std::vector<Expr> strides = row_major_strides(extents);
  const std::vector<std::string>& values = graph_.constants.at(name);
  if ((extents.empty() ? Expr::integer(1) : extents[0] * strides[0]).as_int() != std::ssize(values)) {
    throw Error(fmt::format("the constant '{}' does not fit its shape", name));
  }
  for (std::int64_t position = 0; position < std::ssize(values); ++position) {
    Indices at;
    for (std::size_t d = 0; d < extents.size(); ++d) {
      at.push_back(fold(Op::Mod, {fold(Op::FloorDiv, {Expr::integer(position), strides[d]}), extents[d]}));
    }
    context_.store({}, all.at(at), parse_value(values[position], no_names()), "", prologue_);
  }
  return result;
}

}  // namespace sdfuse::core::dace
