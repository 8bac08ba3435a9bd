#include "viz/labels.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "graph/print.h"
#include "graph/traverse.h"
#include "io/text/text.h"
#include "viz/strings.h"

namespace sdfuse::core::viz {
namespace {

constexpr std::size_t kNameColumns = 22;
constexpr std::size_t kLabelColumns = 36;
constexpr std::size_t kLabelLines = 4;
constexpr std::size_t kMostSubsets = 3;

std::string one_line(std::string text) {
  text.resize(std::min(text.size(), text.find('\n')));
  return printable(text);
}

std::string statement_text(const Node& leaf) { return one_line(to_text(Body{{}, {make_node({}, leaf.kind)}})); }

// Long names are elided word by word, so that the operators between them stay.
std::string with_short_names(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = std::max<std::size_t>(1, std::min(text.size(), text.find_first_of(" ,[]():")));
    result += elided(text.substr(0, length), kNameColumns);
    text.remove_prefix(length);
  }
  return result;
}

std::vector<std::string> label_of(const std::string& text) {
  return wrapped(with_short_names(text), kLabelColumns, kLabelLines);
}

// A name stands for its memlet, as a connector does. Subscripts stay only where they tell two memlets apart.
std::string tasklet_code(const Node& node, const Tasklet& tasklet) {
  std::map<std::string, std::set<std::string>> elements;
  for_each_memlet(node, [&](const Expr& load, Use) { elements[load.name()].insert(core::to_string(load)); });
  const ExprRewrite abridged = [&](const Expr& expr) {
    if (!expr.has_load()) return expr;
    if (expr.is(Op::Load)) {
      return elements[expr.name()].size() > 1 ? expr : Expr::load(make_transient(expr.name(), expr.type()));
    }
    std::vector<Expr> operands(expr.operands().size());
    std::ranges::transform(expr.operands(), operands.begin(), abridged);
    return expr.with_operands(std::move(operands));
  };
  return printable(fmt::format("{} {}= {}", core::to_string(abridged(tasklet.target)),
                               tasklet.resolve ? info(*tasklet.resolve).spelling : "",
                               core::to_string(abridged(tasklet.value))));
}

// The text form's header of the loop, such as `map i in 0:N`.
std::string header_of(Loop loop) {
  loop.body = {};
  std::string text = statement_text({{}, std::move(loop)});
  text.resize(text.size() - std::string_view(" {}").size());
  return text;
}

// Each range stays on one line.
Box nest_box(const std::vector<const Node*>& nest) {
  constexpr std::size_t kKeyword = std::string_view("map ").size();
  Box box{.shape = nest[0]->as<Loop>()->is_map() ? Shape::Map : Shape::Loop};
  for (const Node* node : nest) {
    const std::string header = header_of(*node->as<Loop>());
    const std::string range = node == nest[0] ? header : header.substr(kKeyword);
    const std::string shown = elided(with_short_names(range), kLabelColumns + kNameColumns);
    box.text += (box.text.empty() ? "" : ", ") + range;
    if (box.label.empty()) {
      box.label.push_back(shown);
    } else if (columns(box.label.back() + shown) < kLabelColumns) {
      box.label.back() += ", " + shown;
    } else {
      box.label.back() += ",";
      box.label.push_back(shown);
    }
  }
  return box;
}

Box plain_box(Shape shape, const std::string& text) { return {.shape = shape, .label = label_of(text), .text = text}; }

Shape shape_of(const Container& container) {
  if (container.is_argument()) return Shape::Argument;
  if (container.carried) return Shape::Carried;
  return container.is_scalar() ? Shape::Scalar : Shape::Transient;
}

// As the text form declares it.
std::string declaration_of(const ContainerPtr& container) { return one_line(to_text(Body{{container}, {}})); }

std::string shown_name(const Container& container) { return printable(quote_name(container.name)); }

// Arrays come first, since they are what costs.
std::string first_names(std::vector<const Memlet*> memlets, std::size_t width) {
  std::ranges::stable_partition(memlets, [](const Memlet* memlet) { return !memlet->container->is_scalar(); });
  std::string text;
  for (std::size_t i = 0; i < memlets.size(); ++i) {
    const std::string name = elided(shown_name(*memlets[i]->container), kNameColumns);
    if (i > 0 && i + 1 < memlets.size() && columns(text + name) > width)
      return fmt::format("{} +{}", text, memlets.size() - i);
    text += (i > 0 ? ", " : "") + name;
  }
  return text;
}

std::vector<std::string> subset_lines(const Memlet& memlet, const std::string& prefix) {
  const std::string update = memlet.resolve ? fmt::format("{}=", info(*memlet.resolve).spelling) : "";
  std::vector<std::string> lines;
  for (const Subset& subset : memlet.subsets) {
    if (lines.size() == kMostSubsets && memlet.subsets.size() > kMostSubsets + 1) {
      lines.push_back(fmt::format("and {} more", memlet.subsets.size() - kMostSubsets));
      break;
    }
    std::string line = prefix + elided(with_short_names(printable(to_string(subset))), kLabelColumns);
    line += line.empty() || update.empty() ? update : " " + update;
    if (!line.empty()) lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace

Box labelled_box(const std::vector<const Node*>& nest) {
  const Node& node = *nest[0];
  const auto conditional = [](const char* keyword, Shape shape, const Expr& condition) {
    return plain_box(shape, keyword + printable(core::to_string(condition)));
  };
  Box box = std::visit(Overloaded{
                           [&](const Tasklet& tasklet) {
                             return Box{.label = label_of(tasklet_code(node, tasklet)), .text = statement_text(node)};
                           },
                           [&](const Loop&) { return nest_box(nest); },
                           [&](const While& loop) { return conditional("while ", Shape::Loop, loop.condition); },
                           [&](const Branch& branch) { return conditional("if ", Shape::Branch, branch.condition); },
                           [&](const Pack& pack) {
                             return plain_box(Shape::Pack, fmt::format("pack of {}", pack.members.nodes.size()));
                           },
                           [&](const MatMul&) { return plain_box(Shape::Library, statement_text(node)); },
                           [&](const Call&) { return plain_box(Shape::Library, statement_text(node)); },
                           [&](const Transfer&) { return plain_box(Shape::Library, statement_text(node)); },
                           [&](const Break&) { return plain_box(Shape::Control, "break"); },
                           [&](const Barrier&) { return plain_box(Shape::Control, "barrier"); },
                       },
                       node.kind);
  for (const Node* part : nest) box.origins.push_back(part->origin.id);
  return box;
}

Box access_box(const std::vector<const Memlet*>& memlets) {
  Box box{.shape = shape_of(*memlets[0]->container),
          .label = wrapped(first_names(memlets, kLabelColumns), kNameColumns + 4, kLabelLines)};
  for (const Memlet* memlet : memlets) {
    if (shape_of(*memlet->container) != box.shape) box.shape = Shape::Mixed;
    box.containers.push_back(shown_name(*memlet->container));
    box.text += (box.text.empty() ? "" : "\n") + declaration_of(memlet->container);
  }
  return box;
}

Edge memlet_edge(const Box& access, const std::vector<const Memlet*>& memlets) {
  Edge edge;
  for (const Memlet* memlet : memlets) edge.containers.push_back(shown_name(*memlet->container));
  if (memlets.size() == 1) {
    const bool needs_name = access.containers.size() > 1;
    edge.label = subset_lines(*memlets[0], needs_name ? elided(edge.containers[0], kNameColumns) : "");
  } else if (memlets.size() < access.containers.size()) {
    edge.label = {first_names(memlets, kNameColumns)};
  }
  return edge;
}

std::vector<std::string> memlet_texts(const Memlets& memlets) {
  std::vector<std::string> texts;
  for (const auto& [name, memlet] : memlets) {
    texts.push_back(shown_name(*memlet.container) + printable(to_string(memlet.subsets[0])));
  }
  return texts;
}

std::string source_range(std::span<const NodePtr> nodes) {
  const std::string* file = nullptr;
  std::set<int> lines;
  for (const NodePtr& node : nodes) {
    for_each_node(*node, [&](const Node& part) {
      const SourceLocation& location = part.origin.location;
      if (!location.known() || !location.file) return;
      if (file == nullptr) file = location.file.get();
      if (*file == *location.file) lines.insert(location.line);
    });
  }
  if (file == nullptr) return "";
  const std::string name = elided(printable(file->substr(file->rfind('/') + 1)), kNameColumns);
  if (lines.size() == 1) return fmt::format("{}:{}", name, *lines.begin());
  return fmt::format("{}:{}–{}", name, *lines.begin(), *lines.rbegin());
}

}  // namespace sdfuse::core::viz
