#include "codegen/c/kernel.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/captures.h"
#include "codegen/c/writer.h"
#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

constexpr std::size_t kMostNamesInComment = 8;

std::string shortened(std::vector<std::string> names) {
  if (names.size() <= kMostNamesInComment) return joined(names);
  const std::size_t rest = names.size() - (kMostNamesInComment - 1);
  names.resize(kMostNamesInComment - 1);
  return fmt::format("{} and {} more", joined(names), rest);
}

// The lines that the node's statements span in the first source file that it mentions.
std::string source_lines(const Node& node) {
  SourceLocation first;
  int last = 0;
  for_each_node(node, [&](const Node& part) {
    const SourceLocation& location = part.origin.location;
    if (!location.known() || !location.file || (first.file && *first.file != *location.file)) return;
    if (!first.known() || location.line < first.line) first = location;
    last = std::max(last, location.line);
  });
  if (!first.known()) return "";
  const std::string file = first.file->substr(first.file->find_last_of('/') + 1);
  return last == first.line ? fmt::format(" ({}:{})", file, last) : fmt::format(" ({}:{}-{})", file, first.line, last);
}

}  // namespace

std::string describe_kernel(const Node& node) {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (const auto& [container, written] : captures_of(node).containers) {
    if (written || !container->is_scalar()) (written ? outputs : inputs).push_back(container->name);
  }
  return fmt::format("Computes {}{}{}.", outputs.empty() ? "nothing" : shortened(outputs),
                     inputs.empty() ? "" : " from " + shortened(inputs), source_lines(node));
}

}  // namespace sdfuse::core
