#include "api/algorithms/call.h"

#include <fmt/core.h>

namespace sdfuse::algorithms {

using core::arrays::Storage;

Call::Call(core::arrays::Function function, std::initializer_list<Parameter> parameters) : request_{function} {
  for (const Parameter& parameter : parameters) {
    names_.push_back(parameter.name);
    request_.arrays.push_back(Access::storage(parameter.array));
    if (request_.arrays.back()->engine != array(0).engine) {
      fail(fmt::format("'{}' and '{}' belong to different contexts", names_.front(), parameter.name));
    }
  }
  if (family_of(function) != core::arrays::Family::Whole && array(0).kind == Storage::Kind::ConstView) {
    fail(fmt::format("'{}' is a view of const memory", names_.front()));
  }
}

void Call::require_float(std::size_t position) const {
  if (is_float(array(position).type)) return;
  fail(fmt::format("'{}' is {}, but must be f32 or f64", names_[position], name_of(array(position).type)));
}

void Call::require_words(std::size_t position) const {
  if (array(position).type == core::Type::U32) return;
  fail(fmt::format("'{}' is {}, but must be u32", names_[position], name_of(array(position).type)));
}

void Call::require_same_type(std::size_t a, std::size_t b) const {
  if (array(a).type == array(b).type) return;
  fail(fmt::format("'{}' is {}, but '{}' is {}", names_[b], name_of(array(b).type), names_[a], name_of(array(a).type)));
}

void Call::require_same_length(std::size_t a, std::size_t b) const {
  if (array(a).size == array(b).size) return;
  fail(fmt::format("'{}' has length {}, but '{}' has {}", names_[b], array(b).size, names_[a], array(a).size));
}

void Call::require_distinct(std::size_t a, std::size_t b) const {
  if (array(a).is_same(array(b))) fail(fmt::format("'{}' and '{}' must be different arrays", names_[a], names_[b]));
}

void Call::fail(const std::string& cause) const {
  throw Error(fmt::format("{}: {}", name_of(request_.function), cause));
}

void Call::set_axis(std::int64_t axis, std::int64_t inner) {
  if (axis < 1) fail(fmt::format("'axis' is {}, but is the length of the reduced dimension and at least 1", axis));
  if (inner < 1) fail(fmt::format("'inner' is {}, but must be at least 1", inner));
  const std::int64_t out = array(0).size;
  const std::int64_t x = array(1).size;
  if (x % axis != 0 || x / axis % inner != 0) {
    fail(fmt::format("'x' has length {}, which is no multiple of axis * inner = {} * {}", x, axis, inner));
  }
  if (out != x / axis) fail(fmt::format("'out' has length {}, but 'x' and 'axis' give {} results", out, x / axis));
  // Without elements any extents fit, even ones whose product overflows.
  request_.axis = x > 0 ? axis : 1;
  request_.inner = x > 0 ? inner : 1;
}

Scalar Call::add_result(std::size_t position, core::Type type) {
  Storage result{array(0).engine, Storage::Kind::Result, type, 1};
  result.host = result.buffer.emplace(nullptr, result.bytes(), "a result").data();
  Array element = Access::wrap(std::move(result));
  request_.arrays.insert(request_.arrays.begin() + static_cast<std::ptrdiff_t>(position), Access::storage(element));
  return Access::scalar(std::move(element));
}

void Call::submit() && {
  const std::shared_ptr<core::arrays::Engine> engine = array(0).engine;
  within(name_of(request_.function), [&] { engine->call(std::move(request_)); });
}

}  // namespace sdfuse::algorithms
