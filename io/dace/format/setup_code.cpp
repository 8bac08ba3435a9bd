#include <algorithm>

#include "io/dace/format/python_text.h"
#include "io/dace/format/sdfg.h"

namespace sdfuse::core::dace {
namespace {

/// `a.b.c` for `a->b->c`, if that is an integer in a structure that the caller gives.
std::optional<std::string> integer_member(const Graph& graph, std::string path) {
  for (auto arrow = path.find("->"); arrow != std::string::npos; arrow = path.find("->", arrow))
    path.replace(arrow, 2, ".");
  const auto [root, members] = split_path(path);
  const auto found = graph.data.find(root);
  if (found == graph.data.end() || found->second.transient || !found->second.is_structure) return std::nullopt;
  const Descriptor* member = find_member(found->second, members);
  const bool is_integer_scalar = member != nullptr && member->kind == Descriptor::Kind::Scalar && !member->members &&
                                 member->unsupported.empty() && is_integer(member->type);
  return is_integer_scalar ? std::optional(path) : std::nullopt;
}

}  // namespace

bool read_member_symbols(std::string_view code, Graph& graph) {
  Assignments found;
  for (const std::string& part : split(code, ';')) {
    const std::string statement = trimmed(part);
    if (statement.empty()) continue;
    const auto sign = statement.find('=');
    const std::string symbol = trimmed(statement.substr(0, sign));
    if (sign == std::string::npos || !graph.symbols.contains(symbol)) return false;
    const std::optional<std::string> path = integer_member(graph, trimmed(statement.substr(sign + 1)));
    if (!path) return false;
    found[symbol] = *path;
  }
  graph.member_symbols.merge(found);
  return true;
}

}  // namespace sdfuse::core::dace
