#include "viz/diagram.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "analysis/dataflow/dataflow.h"
#include "analysis/dataflow/memlets.h"
#include "graph/make.h"
#include "graph/traverse.h"
#include "viz/connect.h"
#include "viz/grouping.h"
#include "viz/labels.h"
#include "viz/strings.h"

namespace sdfuse::core::viz {
namespace {

using Nodes = std::span<const NodePtr>;
using Names = std::set<std::string>;

/// What the rest of the program means for a sequence. It keeps memlets that carry nothing out of the picture.
struct Surroundings {
  Names read_later;  ///< Transients whose values may be read after it.
  Names unwritten;   ///< Transients that hold no value before it.
};

Names among(const Names& names, const Memlets& memlets) {
  Names result;
  for (const auto& [name, memlet] : memlets) {
    if (names.contains(name)) result.insert(name);
  }
  return result;
}

std::vector<Surroundings> surroundings_of(const std::vector<Member>& steps, Surroundings around) {
  std::vector<Surroundings> result(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    result[i].unwritten = among(around.unwritten, steps[i].movement.reads);
    for (const auto& [name, memlet] : steps[i].movement.writes) around.unwritten.erase(name);
  }
  for (std::size_t i = steps.size(); i-- > 0;) {
    result[i].read_later = among(around.read_later, steps[i].movement.writes);
    for (const auto& [name, memlet] : steps[i].movement.writes) {
      if (memlet.overwrites) around.read_later.erase(name);
    }
    for (const auto& [name, memlet] : steps[i].movement.reads) around.read_later.insert(name);
  }
  return result;
}

void drop_idle_memlets(Movement& movement, const Surroundings& around) {
  std::erase_if(movement.reads, [&](const auto& read) { return around.unwritten.contains(read.first); });
  std::erase_if(movement.writes, [&](const auto& write) {
    return !write.second.container->is_argument() && !around.read_later.contains(write.first);
  });
}

// Those within a step are left out, and those for memlets that it does not show.
void add_edges(const Dataflow& dataflow, const std::vector<Nodes>& parts, std::vector<Member>& steps) {
  std::vector<std::size_t> step_of;
  for (std::size_t i = 0; i < parts.size(); ++i) step_of.insert(step_of.end(), parts[i].size(), i);
  for (Dataflow::Edge edge : dataflow.edges()) {
    edge.from = step_of[edge.from];
    edge.to = step_of[edge.to];
    const auto shows = [&](const Member& step) {
      return edge.storage == nullptr || edge.storage->container->may_alias ||
             step.movement.reads.contains(edge.storage->storage) ||
             step.movement.writes.contains(edge.storage->storage);
    };
    if (edge.from != edge.to && shows(steps[edge.from]) && shows(steps[edge.to]))
      steps[edge.to].follows.push_back(edge);
  }
}

class Builder {
 public:
  explicit Builder(const KernelMarks& kernels) : kernels_(kernels) {}

  Diagram build(const Body& body) && {
    add_body(body, {});
    return std::move(diagram_);
  }

 private:
  std::size_t new_sheet() {
    diagram_.emplace_back();
    return diagram_.size() - 1;
  }

  std::size_t add_body(const Body& body, Surroundings around) {
    for (const ContainerPtr& local : body.locals) around.unwritten.insert(local->name);
    return add_sequence(body.nodes, std::move(around));
  }

  std::size_t add_sequence(Nodes nodes, Surroundings around) {
    const std::size_t sheet = new_sheet();
    const Dataflow dataflow(body_of({nodes.begin(), nodes.end()}));
    const std::vector<Nodes> parts = split_into_groups(nodes, dataflow);
    std::vector<Member> steps;
    steps.reserve(parts.size());
    for (const Nodes part : parts) {
      steps.push_back({.movement = part.size() == 1 ? movements_.of(*part[0]) : movements_.of(part)});
    }
    const std::vector<Surroundings> inner = surroundings_of(steps, std::move(around));
    for (std::size_t i = 0; i < steps.size(); ++i) {
      steps[i].box = parts[i].size() == 1 ? node_box(parts[i][0], inner[i]) : group_box(parts[i], inner[i]);
      if (!steps[i].box.sheet) continue;
      drop_idle_memlets(steps[i].movement, inner[i]);
      steps[i].box.reads = memlet_texts(steps[i].movement.reads);
      steps[i].box.writes = memlet_texts(steps[i].movement.writes);
    }
    add_edges(dataflow, parts, steps);
    diagram_[sheet] = connect(std::move(steps));
    return sheet;
  }

  Box group_box(Nodes nodes, const Surroundings& around) {
    const std::string title = counted(nodes.size(), "step");
    return {.shape = Shape::Group,
            .label = {title},
            .caption = caption(nodes, {}),
            .text = title,
            .sheet = add_sequence(nodes, around)};
  }

  Box node_box(const NodePtr& node, Surroundings around) {
    const std::vector<const Node*> nest = nest_at(*node);
    Box box = labelled_box(nest);
    if (const auto marked = kernels_.find(node.get()); marked != kernels_.end()) box.kernels = marked->second;
    const std::vector<const Body*> bodies = bodies_of(*nest.back());
    if (!bodies.empty() || !box.kernels.empty()) box.caption = caption({&node, 1}, box.kernels);
    if (bodies.empty()) return box;

    if (box.shape == Shape::Loop) {
      // What one iteration writes, the next may read.
      const Movement& movement = movements_.of(*node);
      for (const auto& [name, memlet] : movement.reads) around.read_later.insert(name);
      for (const auto& [name, memlet] : movement.writes) around.unwritten.erase(name);
    }
    const auto* branch = node->as<Branch>();
    const bool has_two_arms = branch != nullptr && !branch->otherwise.nodes.empty();
    box.sheet = has_two_arms ? add_arms(*branch, around) : add_body(*bodies[0], std::move(around));
    return box;
  }

  std::size_t add_arms(const Branch& branch, const Surroundings& around) {
    const std::size_t sheet = new_sheet();
    for (const auto& [word, body] : {std::pair("then", &branch.then), std::pair("else", &branch.otherwise)}) {
      Box arm{.shape = Shape::Arm, .label = {word}, .text = word, .sheet = add_body(*body, around)};
      diagram_[sheet].boxes.push_back(std::move(arm));
    }
    return sheet;
  }

  // Directly nested loops of one kind share a box, unless a kernel starts among them.
  std::vector<const Node*> nest_at(const Node& node) const {
    std::vector<const Node*> nest = {&node};
    while (const auto* outer = nest.back()->as<Loop>()) {
      if (outer->body.nodes.size() != 1 || !outer->body.locals.empty()) break;
      const Node* next = outer->body.nodes[0].get();
      const auto* inner = next->as<Loop>();
      if (inner == nullptr || inner->kind != outer->kind || kernels_.contains(next)) break;
      nest.push_back(next);
    }
    return nest;
  }

  std::string caption(Nodes nodes, const std::vector<int>& own_kernels) const {
    std::size_t kernels = 0;
    for (const NodePtr& node : nodes) {
      for_each_node(*node, [&](const Node& part) {
        if (const auto marked = kernels_.find(&part); marked != kernels_.end()) kernels += marked->second.size();
      });
    }
    std::vector<std::string> parts;
    if (kernels == 1 && !own_kernels.empty()) {
      parts.push_back(fmt::format("kernel {}", own_kernels[0] + 1));
    } else if (kernels > 0) {
      parts.push_back(counted(kernels, "kernel"));
    }
    if (std::string lines = source_range(nodes); !lines.empty()) parts.push_back(std::move(lines));
    return joined(parts, " · ");
  }

  const KernelMarks& kernels_;
  Movements movements_;
  Diagram diagram_;
};

}  // namespace

std::string_view shape_name(Shape shape) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"argument", "transient", "scalar", "carried", "mixed", "tasklet", "library",
                                       "control", "map", "loop", "branch", "arm", "pack", "group"});
  static_assert(kNames.size() == static_cast<std::size_t>(Shape::Group) + 1);
  return kNames[static_cast<std::size_t>(shape)];
}

Diagram make_diagram(const Program& program, const KernelMarks& kernels) {
  return Builder(kernels).build(program.body);
}

Unfolding unfold_within(const Diagram& diagram, std::size_t most_boxes) {
  Unfolding shown(diagram.size());
  std::size_t boxes = 0;
  for (std::vector<std::size_t> level = {0}; !level.empty();) {
    for (const std::size_t sheet : level) boxes += diagram[sheet].boxes.size();
    if (boxes > most_boxes && shown[0]) break;
    std::vector<std::size_t> next;
    for (const std::size_t sheet : level) {
      shown[sheet] = true;
      for (const Box& box : diagram[sheet].boxes) {
        if (box.sheet) next.push_back(*box.sheet);
      }
    }
    level = std::move(next);
  }
  return shown;
}

}  // namespace sdfuse::core::viz
