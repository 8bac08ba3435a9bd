#include "runtime/cuda/replay.h"

#include <algorithm>

#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

// Enough for buffers that a time loop swaps or rotates.
constexpr std::size_t kMostRecentCalls = 8;

void append_bytes(std::string& text, const void* bytes, std::size_t count) {
  if (count > 0) text.append(static_cast<const char*>(bytes), count);
}

}  // namespace

void Replay::enqueue(const std::string& inputs, const Work& work, void* stream) {
  const auto known = std::ranges::find(recent_, inputs, &Recent::inputs);
  if (known == recent_.end()) {
    if (recent_.size() < kMostRecentCalls) recent_.emplace_back();
    recent_.splice(recent_.begin(), recent_, std::prev(recent_.end()));
    recent_.front().inputs = inputs;
    recent_.front().is_captured = false;
    return gpu_.enqueue([&] { return work(stream); });
  }
  recent_.splice(recent_.begin(), recent_, known);
  // On the Gpu's own stream, since CUDA cannot capture the default one.
  if (!known->is_captured) gpu_.capture(known->graph, [&] { return work(gpu_.stream()); });
  known->is_captured = true;
  gpu_.launch(known->graph, stream);
}

bool is_on_host(const Container& argument) {
  return argument.space == Space::Host || (argument.is_scalar() && argument.role == Role::In);
}

bool is_capturable(const Program& scheduled) {
  const auto is_plain = [](const ContainerPtr& argument) {
    return !is_on_host(*argument) || (argument->is_scalar() && argument->role == Role::In);
  };
  const auto waits = [](const Node& node) { return node.as<Transfer>() != nullptr || node.as<Call>() != nullptr; };
  return std::ranges::all_of(scheduled.arguments, is_plain) && !any_node(scheduled.body, waits);
}

std::string replay_inputs(const Program& scheduled, const std::vector<void*>& arguments,
                          const std::vector<std::int64_t>& sizes, const std::vector<void*>& handles) {
  std::string inputs;
  append_bytes(inputs, static_cast<const void*>(handles.data()), handles.size() * sizeof(void*));
  append_bytes(inputs, sizes.data(), sizes.size() * sizeof(std::int64_t));
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (const Container& argument = *scheduled.arguments[i]; is_on_host(argument)) {
      append_bytes(inputs, arguments[i], size_of(argument.type));
    } else {
      append_bytes(inputs, static_cast<const void*>(&arguments[i]), sizeof(void*));
    }
  }
  return inputs;
}

}  // namespace sdfuse::core
