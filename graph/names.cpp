#include "graph/names.h"

#include <algorithm>

#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

using Naming = std::function<std::string(const std::string& old_name, bool is_index)>;
using Release = std::function<void(const std::string& index)>;

/// Renames all that a body declares, in one walk.
class Renamer {
 public:
  explicit Renamer(Naming naming, Release release = {}) : naming_(std::move(naming)), release_(std::move(release)) {}

  Body rename(const Body& body) {
    Body result = body;
    for (ContainerPtr& local : result.locals) {
      const std::string old_name = local->name;
      if (std::string name = naming_(old_name, false); name != old_name) {
        Container renamed = *local;
        renamed.name = std::move(name);
        containers_[old_name] = local = make_container(std::move(renamed));
      }
    }
    for (NodePtr& node : result.nodes) node = rename(node);
    for (const ContainerPtr& local : body.locals) containers_.erase(local->name);
    return result;
  }

 private:
  NodePtr rename(const NodePtr& old_node) {
    NodePtr node = map_exprs(old_node, [&](const Expr& expr, Use) { return rename(expr); });
    const auto* loop = node->as<Loop>();
    if (loop == nullptr) return map_bodies(node, [&](const Body& body) { return rename(body); });
    Loop result = *loop;
    result.index = naming_(loop->index, true);
    if (result.index != loop->index) indices_[loop->index] = Expr::variable(result.index);
    result.body = rename(loop->body);
    indices_.erase(loop->index);
    if (release_) release_(result.index);
    return result.index == loop->index && result.body == loop->body ? node : make_node(node->origin, std::move(result));
  }

  Expr rename(const Expr& expr) {
    if (expr.is(Op::Variable)) {
      const auto found = indices_.find(expr.name());
      return found == indices_.end() ? expr : found->second;
    }
    Expr rebuilt = map_operands(expr, [&](const Expr& operand) { return rename(operand); });
    const auto found = expr.is(Op::Load) ? containers_.find(expr.name()) : containers_.end();
    return found == containers_.end() ? rebuilt : Expr::load(found->second, rebuilt.operands());
  }

  Naming naming_;
  Release release_;
  std::unordered_map<std::string, ContainerPtr> containers_;
  std::unordered_map<std::string, Expr> indices_;
};

std::unordered_set<std::string> interface_names(const Program& program) {
  std::unordered_set<std::string> names(program.symbols.begin(), program.symbols.end());
  for (const ContainerPtr& argument : program.arguments) names.insert(argument->name);
  return names;
}

}  // namespace

NameSupply::NameSupply(const Program& program) : taken_(interface_names(program)) {
  for_each_local(program.body, [&](const ContainerPtr& local) { reserve(local->name); });
  for_each_node(program.body, [&](const Node& node) {
    if (const auto* loop = node.as<Loop>()) reserve(loop->index);
  });
}

std::string NameSupply::fresh(const std::string& wanted) {
  if (taken_.insert(wanted).second) return wanted;
  const std::string stem = stem_of(wanted);
  int& number = last_number_.try_emplace(stem, 1).first->second;
  while (true) {
    std::string name = stem + "_" + std::to_string(++number);
    if (taken_.insert(name).second) return name;
  }
}

std::string stem_of(const std::string& name) {
  const auto mark = name.find_last_not_of("0123456789");
  const bool is_numbered = mark != std::string::npos && mark > 0 && mark + 1 < name.size() && name[mark] == '_';
  return is_numbered ? name.substr(0, mark) : name;
}

Body with_fresh_names(const Body& body, NameSupply& names) {
  return Renamer([&](const std::string& name, bool) { return names.fresh(name); }).rename(body);
}

Body with_own_copies(const Body& body, const std::vector<ContainerPtr>& containers, NameSupply& names) {
  Body result;
  std::map<std::string, ContainerPtr> copies;
  for (const ContainerPtr& container : containers) {
    Container copy = *container;
    copy.name = names.fresh(copy.name);
    copies[container->name] = result.locals.emplace_back(make_container(std::move(copy)));
  }
  append(result, replace_containers(body, copies));
  return result;
}

Program with_unique_names(const Program& program) {
  NameSupply names(program);
  std::unordered_set<std::string> seen;
  Program result = program;
  result.body = Renamer([&](const std::string& name, bool) {
                  return seen.insert(name).second ? name : names.fresh(name);
                }).rename(program.body);
  return result;
}

Program with_plain_names(const Program& program) {
  std::unordered_set<std::string> visible = interface_names(program);
  NameSupply transients;
  for (const std::string& name : visible) transients.reserve(name);
  Program result = program;
  // Indices first step out of the way, under names that no transient can want.
  NameSupply numbered(program);
  result.body = Renamer([&](const std::string& name, bool is_index) {
                  if (is_index) return numbered.fresh(name + "#_1");
                  return *visible.insert(transients.fresh(stem_of(name))).first;
                }).rename(program.body);
  const auto plain_index = [&](const std::string& name, bool is_index) {
    if (!is_index) return name;
    const std::string stem = stem_of(name.substr(0, name.rfind('#')));
    std::string candidate = stem;
    for (int number = 2; !visible.insert(candidate).second; ++number) candidate = stem + "_" + std::to_string(number);
    return candidate;
  };
  result.body = Renamer(plain_index, [&](const std::string& index) { visible.erase(index); }).rename(result.body);
  return result;
}

}  // namespace sdfuse::core
