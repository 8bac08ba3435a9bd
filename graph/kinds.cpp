#include "graph/kinds.h"

namespace sdfuse::core {
namespace {

struct Traits {
  std::string_view name;
  Control control;
  bool is_library_call = false;
};

Traits traits_of(const Node& node) {
  return std::visit(Overloaded{[](const Tasklet&) { return Traits{"tasklet", Control::Straight}; },
                               [](const Loop& loop) { return Traits{loop.is_map() ? "map" : "for", Control::Counted}; },
                               [](const While&) { return Traits{"while", Control::Tested}; },
                               [](const Branch&) { return Traits{"branch", Control::Choice}; },
                               [](const Break&) { return Traits{"break", Control::Exit}; },
                               [](const Pack&) { return Traits{"pack", Control::Concurrent}; },
                               [](const MatMul&) { return Traits{"matmul", Control::Straight, true}; },
                               [](const Call&) { return Traits{"call", Control::Straight, true}; },
                               [](const Barrier&) { return Traits{"barrier", Control::Straight}; },
                               [](const Transfer&) { return Traits{"transfer", Control::Straight}; }},
                    node.kind);
}

Mapping::Level level_of(const Node& node) {
  return node.as<Loop>() != nullptr ? node.as<Loop>()->mapping.level : Mapping::Level::None;
}

}  // namespace

Control control_of(const Node& node) { return traits_of(node).control; }
std::string_view kind_name(const Node& node) { return traits_of(node).name; }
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

bool resolves_conflicts(Op op, Type type) {
  switch (op) {
    case Op::Add:
    case Op::Mul: return type != Type::Bool;
    case Op::Min:
    case Op::Max: return is_integer(type);
    case Op::FMin:
    case Op::FMax: return is_float(type);
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return !is_float(type);
    default: return false;
  }
}

}  // namespace sdfuse::core
