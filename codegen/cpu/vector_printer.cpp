#include "codegen/cpu/vector_printer.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/estimate/prices.h"
#include "analysis/instance.h"
#include "analysis/target.h"
#include "graph/kinds.h"
#include "graph/make.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

/// For each local, the conditions that are around all its reads, and are the same wherever they stand in an iteration.
std::unordered_map<std::string, std::vector<Expr>> conditions_of_reads(const Effects& effects) {
  std::unordered_map<std::string, std::vector<Expr>> common;
  for (const StorageEffects& storage : effects.storages()) {
    for (const Site* site : storage.sites()) {
      if (!reads(site->use)) continue;
      std::vector<Expr> around;
      for (const Scope* scope : scopes_of(*site)) {
        const auto* branch = scope->node->as<Branch>();
        if (is_loop(*scope->node)) break;
        if (branch == nullptr || scope->otherwise || effects.changes(branch->condition)) continue;
        std::ranges::copy(flatten(Op::And, branch->condition), std::back_inserter(around));
      }
      std::erase_if(common.try_emplace(storage.storage, around).first->second,
                    [&](const Expr& condition) { return std::ranges::count(around, condition) == 0; });
    }
  }
  return common;
}

}  // namespace

VectorPrinter::VectorPrinter(const Loop& map, Identifiers& names, ExprPrinter& exprs, CpuMath& math, Writer& out)
    : map_(map),
      uniformity_(make_node({}, map)),
      names_(names),
      exprs_(exprs),
      out_(out),
      values_(map, uniformity_, names, exprs, math, out),
      read_only_if_(conditions_of_reads(values_.effects())) {}

void VectorPrinter::print(const std::string& begin, const std::string& end, std::vector<Prefetch> prefetches,
                          const Redirections& redirections) {
  prefetches_ = std::move(prefetches);
  redirections_ = &redirections;
  const std::string& index = names_[map_.index];
  const std::string lanes = fmt::format("sdf_lanes_of<int{}_t>", 8 * CpuFigures::kVectorBytes / map_.mapping.width);
  const std::string stop = names_.fresh(index + "_end");
  masks_.push_back(values_.all_lanes());
  const auto print_register = [&] {
    print_body(map_.body);
    print_prefetches([](const Prefetch&) { return true; });
  };
  out_.open("");
  out_.line(fmt::format("using sdf_v = {};", lanes));
  // A second copy of the body, for all registers but the last, spares the masks of its accesses.
  if (code_size(map_.body) <= tuning::kLargestSplitBody) {
    const std::string step = names_.fresh("step");
    out_.open(fmt::format("const auto {} = [&](const int64_t {}, [[maybe_unused]] const auto {}) sdf_inline", step,
                          index, mask().name));
    print_register();
    out_.close(";");
    out_.line(fmt::format("int64_t {} = {};", index, begin));
    out_.line(fmt::format("const int64_t {} = {};", stop, end));
    out_.line(fmt::format("for (; {0} + sdf_v::count <= {1}; {0} += sdf_v::count) {2}({0}, sdf_v::whole{{}});", index,
                          stop, step));
    out_.line(fmt::format("if ({0} < {1}) {2}({0}, sdf_v::first({1} - {0}));", index, stop, step));
  } else {
    out_.open(
        fmt::format("for (int64_t {0} = {1}, {2} = {3}; {0} < {2}; {0} += sdf_v::count)", index, begin, stop, end));
    out_.line(fmt::format("[[maybe_unused]] const sdf_v::mask {} = sdf_v::first({} - {});", mask().name, stop, index));
    print_register();
    out_.close();
  }
  out_.close();
}

void VectorPrinter::print_prefetches(const std::function<bool(const Prefetch&)>& is_due) {
  std::erase_if(prefetches_, [&](const Prefetch& prefetch) {
    if (!is_due(prefetch)) return false;
    out_.line(fmt::format("if (sdf_exceeds_cache) sdf_prefetch<sdf_v::count, 2>({}, {});", names_[prefetch.array->name],
                          exprs_.index(prefetch.offset)));
    return true;
  });
}

void VectorPrinter::print_body(const Body& body) {
  for (const ContainerPtr& local : body.locals) {
    const bool is_uniform = uniformity_.is_uniform_local(local->name);
    out_.line(fmt::format("[[maybe_unused]] {} {}{{}};",
                          is_uniform ? std::string(c_type(local->type)) : VectorValues::type_of(local->type),
                          names_[local->name]));
    locals_[local->name] = {conditions_.size(), static_cast<int>(loop_masks_.size())};
  }
  values_.in_scope([&] {
    for (const NodePtr& node : body.nodes) print_node(*node);
  });
}

void VectorPrinter::print_node(const Node& node) {
  if (loop_masks_.empty() && !prefetches_.empty()) {
    for_each_memlet(node, [&](const Expr& memlet, Use) {
      print_prefetches([&](const Prefetch& prefetch) { return prefetch.array->name == memlet.name(); });
    });
  }
  switch (control_of(node)) {
    case Control::Straight:
      if (node.as<Tasklet>() == nullptr) break;
      return print_tasklet(*node.as<Tasklet>());
    case Control::Exit: return print_break();
    case Control::Choice: return print_branch(*node.as<Branch>());
    case Control::Counted:
    case Control::Tested: return values_.in_scope([&] { print_loop(node); });
    case Control::Concurrent: break;
  }
  throw InternalError(fmt::format("a {} in a vector loop", kind_name(node)));
}

// The other lanes need no value that was never written, nor one that only these lanes read.
bool VectorPrinter::must_keep_other_lanes(const std::string& local) {
  Local& known = locals_.at(local);
  const bool is_first = !std::exchange(known.is_written, true) && known.loops == std::ssize(loop_masks_);
  const std::vector<Expr>& readers = read_only_if_[local];
  return !is_first && std::any_of(conditions_.begin() + known.conditions, conditions_.end(),
                                  [&](const Expr& holds) { return !holds || std::ranges::count(readers, holds) == 0; });
}

void VectorPrinter::print_tasklet(const Tasklet& tasklet) {
  const Expr& target = tasklet.target;
  const Expr value = tasklet.resolve ? Expr::make(*tasklet.resolve, {target, tasklet.value}) : tasklet.value;
  if (!uniformity_.is_local(target.name())) return print_store(tasklet, value);
  const std::string& name = names_[target.name()];
  if (uniformity_.is_uniform(target)) return out_.line(fmt::format("{} = {};", name, values_.scalar(value, mask())));
  const std::string text = values_.vector(value, mask());
  const bool keeps = must_keep_other_lanes(target.name());
  out_.line(fmt::format("{} = {};", name, keeps ? VectorValues::picked(mask().name, text, name) : text));
}

void VectorPrinter::print_store(const Tasklet& tasklet, const Expr& value) {
  const Expr& target = tasklet.target;
  const auto redirected = redirections_->find(&tasklet);
  if (redirected != redirections_->end() ||
      (values_.is_contiguous(target) && (mask().has_any || std::ranges::none_of(target.operands(), has_array_load)))) {
    std::string address = redirected != redirections_->end() ? "&" + redirected->second : exprs_.address(target);
    std::string text = values_.vector(value, mask());
    // The other lanes put back what they had, since a store under a mask is slow on many processors.
    const bool blends = mask().name != values_.all_lanes().name && values_.is_surely_written(target);
    const Mask& lanes = blends ? values_.all_lanes() : mask();
    if (blends) text = VectorValues::picked(mask().name, text, values_.vector(target, lanes));
    if (target.type() == Type::Bool) {
      address = "reinterpret_cast<uint8_t*>(" + address + ")";
      text = "sdf_v::as<uint8_t>(-" + text + ")";
    }
    return out_.line(fmt::format("sdf_v::store({}, {}, {});", lanes.name, address, text));
  }
  if (const std::string place = tasklet.resolve ? "" : values_.in_rows(target, mask()); !place.empty())
    return out_.line(fmt::format("sdf_v::store_in_rows({}, {});", place, values_.vector(value, mask())));
  // Lanes may meet in one element, so each updates it in turn.
  const std::string stored = values_.named("stored", target.type(), values_.vector(tasklet.value, mask()));
  const Expr part = Expr::load(make_transient("sdf_stored", target.type()));
  const Expr result = tasklet.resolve ? Expr::make(*tasklet.resolve, {target, part}) : part;
  const std::string store = values_.for_one_lane(
      [&] {
        const std::string element = "*(" + exprs_.address(target) + ")";
        return fmt::format("{} = {};", element, exprs_.value(result));
      },
      {part}, {stored});
  out_.line(fmt::format("sdf_v::in_turn({}, {});", mask().name, store));
}

void VectorPrinter::print_branch(const Branch& branch) {
  if (uniformity_.is_uniform(branch.condition)) {
    out_.open(fmt::format("if ({})", values_.scalar(branch.condition, mask())));
    print_body(branch.then);
    if (!branch.otherwise.nodes.empty()) {
      out_.reopen("else");
      print_body(branch.otherwise);
    }
    return out_.close();
  }
  const std::string holds = values_.named("holds", Type::Bool, values_.vector(branch.condition, mask()));
  print_arm(branch.then, fmt::format("{} & {}", mask().name, holds), branch.condition);
  if (!branch.otherwise.nodes.empty()) print_arm(branch.otherwise, fmt::format("{} & ~{}", mask().name, holds), {});
}

void VectorPrinter::print_arm(const Body& body, const std::string& lanes, const Expr& condition) {
  std::int64_t cost = 0;
  for_each_node(body, [&](const Node& node) { cost += own_cost(node); });
  const bool is_skipped = cost >= tuning::kLeastSkippedCost;
  masks_.push_back({names_.fresh("lanes"), is_skipped, true});
  out_.line(fmt::format("[[maybe_unused]] sdf_v::mask {} = {};", mask().name, lanes));
  const std::size_t outside = conditions_.size();
  std::ranges::copy(condition ? flatten(Op::And, condition) : std::vector{Expr()}, std::back_inserter(conditions_));
  out_.open(is_skipped ? fmt::format("if (sdf_v::any({}))", mask().name) : "");
  print_body(body);
  out_.close();
  conditions_.resize(outside);
  masks_.pop_back();
}

void VectorPrinter::print_loop(const Node& node) {
  const auto* counted = node.as<Loop>();
  const bool is_divergent = !uniformity_.has_uniform_control(node);
  const std::size_t outside = conditions_.size();
  out_.open(mask().has_any ? "" : fmt::format("if (sdf_v::any({}))", mask().name));
  Mask running{mask().name, true, true};
  if (is_divergent) {
    running.name = names_.fresh("running");
    out_.line(fmt::format("sdf_v::mask {} = {};", running.name, mask().name));
    conditions_.emplace_back();
  }
  loop_masks_.push_back(masks_.size());
  masks_.push_back(running);

  std::string goes_on;
  if (counted != nullptr) {
    const std::string& index = names_[counted->index];
    const char relation = counted->step > 0 ? '<' : '>';
    const std::string end = names_.fresh(index + "_end");
    std::string test = fmt::format("{} {} {}", index, relation, end);
    if (uniformity_.is_uniform(counted->end)) {
      out_.line(fmt::format("const int64_t {} = {};", end, exprs_.index(counted->end)));
    } else {
      out_.line(fmt::format("const sdf_v::mask {} = {};", end, values_.vector(counted->end, mask())));
      goes_on = "sdf_v::holds(" + std::exchange(test, "") + ")";
    }
    out_.open(fmt::format("for (int64_t {0} = {1}; {2}; {0} += {3})", index, exprs_.index(counted->begin), test,
                          counted->step));
  } else {
    out_.open("while (true)");
    goes_on = values_.vector(node.as<While>()->condition, {running.name});
  }
  if (!goes_on.empty()) out_.line(fmt::format("{} &= {};", running.name, goes_on));
  if (is_divergent) out_.line(fmt::format("if (!sdf_v::any({})) break;", running.name));
  print_body(*bodies_of(node).front());
  out_.close();

  masks_.pop_back();
  loop_masks_.pop_back();
  conditions_.resize(outside);
  out_.close();
}

// These lanes leave each mask from their loop's inwards, their own last.
void VectorPrinter::print_break() {
  for (std::size_t level = loop_masks_.back(); level < masks_.size(); ++level) {
    out_.line(fmt::format("{} &= ~{};", masks_[level].name, mask().name));
    masks_[level].has_any = false;
  }
}

}  // namespace sdfuse::core
