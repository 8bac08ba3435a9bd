#include "graph/kinds.h"

namespace sdfuse::core {
namespace {

struct Traits {
  Control control;
  bool is_library_call = false;
};

Traits traits_of(const Node& node) {
  return std::visit(Overloaded{[](const Tasklet&) { return Traits{Control::Straight}; },
                               [](const Loop&) { return Traits{Control::Counted}; },
                               [](const While&) { return Traits{Control::Tested}; },
                               [](const Branch&) { return Traits{Control::Choice}; },
                               [](const Break&) { return Traits{Control::Exit}; },
                               [](const Pack&) { return Traits{Control::Concurrent}; },
                               [](const MatMul&) { return Traits{Control::Straight, true}; },
                               [](const Call&) { return Traits{Control::Straight, true}; },
                               [](const Barrier&) { return Traits{Control::Straight}; },
                               [](const Transfer&) { return Traits{Control::Straight}; }},
                    node.kind);
}

Mapping::Level level_of(const Node& node) {
  return node.as<Loop>() != nullptr ? node.as<Loop>()->mapping.level : Mapping::Level::None;
}

}  // namespace

Control control_of(const Node& node) { return traits_of(node).control; }
bool is_loop(const Node& node) { return control_of(node) == Control::Counted || control_of(node) == Control::Tested; }
bool is_library_call(const Node& node) { return traits_of(node).is_library_call; }

bool is_map(const Node& node) { return node.as<Loop>() != nullptr && node.as<Loop>()->is_map(); }
bool is_grid_map(const Node& node) { return level_of(node) == Mapping::Level::Grid; }
bool is_block_map(const Node& node) { return level_of(node) == Mapping::Level::Block; }
bool is_scheduled(const Node& node) { return level_of(node) != Mapping::Level::None; }

bool is_update(const Node& node) { return node.as<Tasklet>() != nullptr && node.as<Tasklet>()->resolve; }
bool is_tree(const Node& node) { return node.as<Tasklet>() != nullptr && node.as<Tasklet>()->tree_depth > 0; }

std::vector<const Loop*> perfect_nest(const Loop& outermost, bool (*joins)(const Node&)) {
  std::vector<const Loop*> loops{&outermost};
  while (only<Loop>(loops.back()->body) != nullptr && joins(*loops.back()->body.nodes.front())) {
    loops.push_back(only<Loop>(loops.back()->body));
  }
  return loops;
}

}  // namespace sdfuse::core
