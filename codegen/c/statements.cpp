#include "codegen/c/statements.h"

#include <fmt/core.h>

#include <algorithm>

#include "graph/traverse.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core {
namespace {

std::int64_t constant_span(const Container& local) {
  const auto span = element_span(local).as_int();
  if (!span) throw InternalError("the local array '" + local.name + "' has no constant size");
  return std::max<std::int64_t>(*span, 1);
}

bool is_written_in(const Body& body, const std::string& name) {
  bool written = false;
  for_each_node(body, [&](const Node& node) {
    for_each_expr(node, [&](const Expr& expr, Use use) { written = written || (writes(use) && expr.name() == name); });
  });
  return written;
}

// The plain assignments that are the first mention of one of the body's chosen locals.
std::unordered_set<const Node*> first_assignments(const Body& body,
                                                  const std::function<bool(const Container&)>& is_chosen) {
  std::unordered_set<std::string> unseen;
  for (const ContainerPtr& local : body.locals) {
    if (is_chosen(*local)) unseen.insert(local->name);
  }
  std::unordered_set<const Node*> found;
  for (const NodePtr& node : body.nodes) {
    if (unseen.empty()) break;
    for_each_node(*node, [&](const Node& part) {
      for_each_memlet(part, [&](const Expr& memlet, Use use) {
        const bool is_direct = &part == node.get() && part.as<Tasklet>() != nullptr && use == Use::Write;
        if (unseen.erase(memlet.name()) != 0 && is_direct) found.insert(&part);
      });
    });
  }
  return found;
}

}  // namespace

std::string slot_name(int slot) { return "sdf_slot" + std::to_string(slot); }

StatementPrinter::StatementPrinter(const Body& scope, Identifiers& names, ExprPrinter& exprs, Writer& out)
    : names_(names), exprs_(exprs), out_(out) {
  for_each_node(scope, [&](const Node& node) {
    const auto* tasklet = node.as<Tasklet>();
    for_each_memlet(node, [&](const Expr& memlet, Use use) {
      const bool feeds_itself = tasklet != nullptr && tasklet->target.name() == memlet.name();
      if (reads(use) && !feeds_itself) read_.insert(memlet.name());
    });
  });
}

void StatementPrinter::print_body(const Body& body) {
  const std::unordered_set<const Node*> declaring =
      first_assignments(body, [&](const Container& local) { return !is_pointer(local) && can_declare_late(local); });
  std::unordered_set<std::string> late;
  for (const Node* node : declaring) late.insert(node->as<Tasklet>()->target.name());
  for (const ContainerPtr& local : body.locals) {
    if (!late.contains(local->name)) print_declaration(*local);
  }
  for (const NodePtr& node : body.nodes) {
    const auto* tasklet = node->as<Tasklet>();
    if (!declaring.contains(node.get()) || late.erase(tasklet->target.name()) == 0) {
      print_node(*node);
      continue;
    }
    const Container& local = *tasklet->target.container();
    out_.line(fmt::format("{}{} {} = {};", unused_mark(local), c_type(local.type), names_[local.name],
                          exprs_.value(tasklet->value)));
  }
}

void StatementPrinter::print_node(const Node& node) {
  std::visit(
      Overloaded{[&](const Tasklet& tasklet) { print_tasklet(tasklet); }, [&](const Loop& loop) { print_loop(loop); },
                 [&](const While& loop) {
                   out_.open(fmt::format("while ({})", exprs_.value(loop.condition)));
                   print_body(loop.body);
                   out_.close();
                 },
                 [&](const Branch& branch) { print_branch(branch); }, [&](const Break&) { out_.line("break;"); },
                 [&](const Pack& pack) { print_pack(pack); }, [&](const MatMul& product) { print_matmul(product); },
                 [&](const Call& call) { print_call(call); }, [&](const Barrier&) { print_barrier(); },
                 [&](const Transfer& transfer) { print_transfer(transfer); }},
      node.kind);
}

std::string_view StatementPrinter::unused_mark(const Container& local) const {
  return read_.contains(local.name) ? "" : "[[maybe_unused]] ";
}

void StatementPrinter::declare_pointer(const Container& local, const std::string& bytes) {
  out_.line(fmt::format("{0}{1}* const {2} = reinterpret_cast<{1}*>({3});", unused_mark(local), c_type(local.type),
                        names_[local.name], bytes));
}

void StatementPrinter::print_declaration(const Container& local) {
  if (local.slot) return declare_pointer(local, slot_name(*local.slot));
  const std::string declared = fmt::format("{} {}", c_type(local.type), names_[local.name]);
  if (local.is_scalar()) return out_.line(fmt::format("{}{}{{}};", unused_mark(local), declared));
  out_.line(fmt::format("{}{}[{}];", unused_mark(local), declared, constant_span(local)));
}

void StatementPrinter::print_tasklet(const Tasklet& tasklet) {
  if (tasklet.tree_depth != 0) throw InternalError("the schedule left a tree reduction");
  const Expr value = tasklet.resolve ? Expr::make(*tasklet.resolve, {tasklet.target, tasklet.value}) : tasklet.value;
  const std::string target = exprs_.value(tasklet.target);
  if (is_float(value.type()) && value.is(Op::Add) && value.operand(0) == tasklet.target) {
    return out_.line(fmt::format("{} += {};", target, exprs_.value(value.operand(1))));
  }
  out_.line(fmt::format("{} = {};", target, exprs_.value(value)));
}

std::string StatementPrinter::evaluate_end(const Loop& loop) {
  const bool is_simple = !any_part(loop.end, [&](const Expr& part) {
    if (!part.is(Op::Load)) return false;
    const bool is_variable = !is_pointer(*part.container());
    return !is_variable || (!part.container()->is_argument() && is_written_in(loop.body, part.name()));
  });
  if (is_simple) return exprs_.index(loop.end);
  std::string name = names_.fresh(names_[loop.index] + "_end");
  out_.line(fmt::format("const {} {} = {};", exprs_.index_type(), name, exprs_.index(loop.end)));
  return name;
}

std::string StatementPrinter::loop_header(const Loop& loop, const std::string& end) {
  const std::string& index = names_[loop.index];
  const char sign = loop.step > 0 ? '+' : '-';
  const std::string advance = std::abs(loop.step) == 1 ? fmt::format("{0}{0}{1}", sign, index)
                                                       : fmt::format("{} {}= {}", index, sign, std::abs(loop.step));
  return fmt::format("for ({0} {1} = {2}; {1} {3} {4}; {5})", exprs_.index_type(), index, exprs_.index(loop.begin),
                     loop.step > 0 ? '<' : '>', end, advance);
}

void StatementPrinter::print_loop(const Loop& loop) {
  out_.open(loop_header(loop, evaluate_end(loop)));
  print_body(loop.body);
  out_.close();
}

void StatementPrinter::print_branch(const Branch& branch) {
  out_.open(fmt::format("if ({})", exprs_.value(branch.condition)));
  print_body(branch.then);
  const Body* rest = &branch.otherwise;
  while (rest->locals.empty() && rest->nodes.size() == 1 && rest->nodes.front()->as<Branch>() != nullptr) {
    const Branch& next = *rest->nodes.front()->as<Branch>();
    out_.reopen(fmt::format("else if ({})", exprs_.value(next.condition)));
    print_body(next.then);
    rest = &next.otherwise;
  }
  if (!rest->nodes.empty()) {
    out_.reopen("else");
    print_body(*rest);
  }
  out_.close();
}

void StatementPrinter::print_pack(const Pack& pack) { print_body(pack.members); }

void StatementPrinter::print_call(const Call& call) {
  std::vector<std::string> arguments;
  arguments.reserve(call.arguments.size());
  for (const auto& [mode, value] : call.arguments) {
    arguments.push_back(mode == CallArgument::Mode::Value ? exprs_.value(value) : exprs_.address(value));
  }
  out_.line(fmt::format("{}({});", call.function, joined(arguments)));
}

void StatementPrinter::print_matmul(const MatMul& /*product*/) { throw InternalError("a misplaced matrix product"); }
void StatementPrinter::print_barrier() { throw InternalError("a misplaced barrier"); }
void StatementPrinter::print_transfer(const Transfer& /*transfer*/) { throw InternalError("a misplaced transfer"); }

}  // namespace sdfuse::core
