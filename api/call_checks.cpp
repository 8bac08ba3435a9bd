#include "api/call_checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/container/small_vector.hpp>

#include "graph/traverse.h"
#include "runtime/cuda/driver.h"
#include "runtime/overlap.h"

namespace sdfuse {
namespace {

// Some machines let a GPU use the host's memory. There the workspace may be wherever the arrays are.
void check_workspace_side(const PreparedCall& call, const Given& given) {
  const core::Whereabouts place = core::whereabouts_of(given.workspace->data());
  if (place.device && *place.device != call.device)
    throw core::Error(
        fmt::format("the workspace is on GPU {}, but the arrays are on GPU {}", *place.device, call.device));
  const auto is_on_a_gpu = [](void* array) { return core::whereabouts_of(array).device.has_value(); };
  if (place.is_on_host && std::ranges::any_of(call.pointers, is_on_a_gpu))
    throw core::Error("the workspace is on the host, but the arrays are on a GPU");
}

}  // namespace

std::vector<ArrayView> views_of(const core::Call& site, std::vector<core::Array>& arrays, Target target) {
  using Mode = core::CallArgument::Mode;
  std::vector<ArrayView> views;
  for (const auto& [mode, value] : site.arguments) {
    core::Array& array = arrays.at(views.size());
    const bool on_device =
        target == Target::Cuda && mode != Mode::Value && value.container()->space != core::Space::Host;
    views.push_back({array.data(), static_cast<Type>(array.type()), array.shape(), array.strides(), on_device,
                     mode != Mode::ReadWrite});
  }
  return views;
}

void check_names(const core::Program& program, const Given& given) {
  const auto argument_named = [&](const std::string& name) -> const core::Container& {
    const auto found = std::ranges::find(program.arguments, name, &core::Container::name);
    if (found != program.arguments.end()) return **found;
    throw core::Error(std::ranges::count(program.symbols, name) > 0
                          ? fmt::format("the symbol '{}' is set to a number, not bound to memory", name)
                          : fmt::format("the program has no argument '{}'", name));
  };
  for (const auto& [name, array] : given.values.arrays) {
    if (argument_named(name).role != core::Role::In && given.read_only.contains(name)) {
      throw core::Error(fmt::format("the argument '{}' is written, but is read-only", name));
    }
  }
  for (const auto& [name, number] : given.numbers) {
    if (std::ranges::count(program.symbols, name) == 0) argument_named(name);
  }
  if (given.functions.empty()) return;
  std::set<std::string> called;
  for_each_node(program.body, [&](const core::Node& node) {
    if (const auto* call = node.as<core::Call>()) called.insert(call->function);
  });
  for (const auto& [name, function] : given.functions) {
    if (program.foreign.defines(name)) throw core::Error(fmt::format("the program defines '{}' itself", name));
    if (!called.contains(name)) throw core::Error(fmt::format("the program never calls '{}'", name));
  }
}

SameArrays same_arrays(const core::Program& program, const Given& given) {
  using Bound = std::pair<const core::Array*, const core::Container*>;
  constexpr std::size_t kUsualArguments = 32;
  boost::container::small_vector<Bound, kUsualArguments> bound;
  for (const core::ContainerPtr& argument : program.arguments) {
    const auto found = argument->is_scalar() ? given.values.arrays.end() : given.values.arrays.find(argument->name);
    if (found != given.values.arrays.end() && found->second.size() > 0)
      bound.emplace_back(&found->second, argument.get());
  }
  std::ranges::sort(bound, {}, [](const Bound& entry) {
    return std::tuple(entry.first->data(), entry.second->role == core::Role::In, std::string_view(entry.second->name));
  });
  SameArrays pairs;
  for (auto first = bound.begin(), next = first; first != bound.end(); first = next) {
    const auto& [array, kept] = *first;
    for (++next; next != bound.end() && next->first->data() == array->data(); ++next) {
      const auto& [other, dropped] = *next;
      if (kept->role != core::Role::In && !(kept->may_alias && dropped->may_alias) && other->type() == array->type() &&
          other->shape() == array->shape() && other->has_strides(array->strides())) {
        pairs.emplace(kept->name, dropped->name);
      }
    }
  }
  return pairs;
}

core::Extents strides_for(const core::Container& argument, const core::Sizes& sizes) {
  if (std::ranges::all_of(argument.strides,
                          [&](const core::Expr& stride) { return evaluate(stride, sizes).has_value(); })) {
    return strides_at(argument, sizes);
  }
  core::Extents shape = shape_at(argument, sizes);
  if (argument.strides.front().as_int() != 1) return core::dense_strides(shape);
  std::ranges::reverse(shape);
  core::Extents strides = core::dense_strides(shape);
  std::ranges::reverse(strides);
  return strides;
}

int device_of(const Given& given) {
  std::optional<std::pair<std::string_view, int>> first;
  for (const auto& [name, stated] : given.on_device) {
    const core::Array& array = given.values.arrays.at(name);
    if (array.size() == 0) continue;
    const std::optional<int> device = stated >= 0 ? stated : core::whereabouts_of(array.data()).device;
    if (device && !first) first.emplace(name, *device);
    if (device && *device != first->second) {
      throw core::Error(fmt::format("the argument '{}' is on GPU {}, but '{}' is on GPU {}", first->first,
                                    first->second, name, *device));
    }
  }
  return first ? first->second : core::current_device();
}

void* workspace_for(const PreparedCall& call, Given& given) {
  if (call.workspace_bytes == 0 || (call.on_device && !given.workspace)) return nullptr;
  if (!given.workspace) {
    const auto bytes = static_cast<std::int64_t>(call.workspace_bytes);
    if (given.own_workspace.data() == nullptr || given.own_workspace.size() < bytes)
      given.own_workspace = core::Array(core::Type::U8, {bytes});
    return given.own_workspace.data();
  }
  if (call.on_device) check_workspace_side(call, given);
  const std::span<std::byte> memory = given.workspace->first(std::min(call.workspace_bytes, given.workspace->size()));
  if (memory.size() < call.workspace_bytes) {
    throw core::Error(fmt::format("the workspace has {} bytes, but needs {}", memory.size(), call.workspace_bytes));
  }
  const core::Array workspace = core::Array::borrow(memory.data(), core::Type::U8, {std::ssize(memory)});
  for (const core::Array* argument : call.arrays) {
    if (sharing_between(*argument, workspace) != core::Sharing::None) {
      throw core::Error("the workspace overlaps an argument");
    }
  }
  return memory.data();
}

}  // namespace sdfuse
