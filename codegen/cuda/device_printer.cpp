#include "codegen/cuda/device_printer.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "analysis/bounds/symbolic.h"
#include "analysis/effects.h"
#include "analysis/estimate/strides.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "graph/make.h"
#include "passes/loops/trees.h"
#include "passes/schedule/cuda/band.h"
#include "passes/schedule/cuda/memory.h"
#include "passes/tuning_gpu.h"

namespace sdfuse::core::cuda {
namespace {

bool is_mentioned(const Loop& loop) {
  return any_node(loop.body, [&](const Node& node) {
    bool is_used = false;
    for_each_expr(node, [&](const Expr& expr, Use) { is_used = is_used || mentions(expr, loop.index); });
    return is_used;
  });
}

// Unrolling such a loop lets the array live in registers.
bool subscripts_private_array(const Loop& loop) {
  bool found = false;
  for_all_memlets(loop.body, [&](const Expr& memlet, Use) {
    found = found || (memlet.container()->space == Space::Private && mentions(memlet, loop.index));
  });
  return found;
}

// In characters. The loads of a longer statement get lines of their own.
constexpr std::size_t kLongestStatement = 200;

struct NativeAtomic {
  std::string_view function;
  std::string_view type;
};

std::optional<NativeAtomic> native_atomic(Op op, Type type) {
  if (is_float(type)) return op == Op::Add ? std::optional(NativeAtomic{"atomicAdd", c_type(type)}) : std::nullopt;
  if (size_of(type) < 4) return std::nullopt;
  const std::string_view bits = size_of(type) == 8 ? "unsigned long long" : c_type(type);
  const std::string_view ordered = type == Type::I64 ? "long long" : bits;
  switch (op) {
    case Op::Add: return {{"atomicAdd", bits}};
    case Op::Min: return {{"atomicMin", ordered}};
    case Op::Max: return {{"atomicMax", ordered}};
    case Op::BitAnd: return {{"atomicAnd", bits}};
    case Op::BitOr: return {{"atomicOr", bits}};
    case Op::BitXor: return {{"atomicXor", bits}};
    default: return std::nullopt;
  }
}

/// The elements of an array that lie side by side with one of them.
struct Adjacent {
  Expr position;
  Expr count;
};

// All updates of one element must get the same answer, which two names for it could not promise.
Adjacent adjacent_to(const Expr& element) {
  const Container& array = *element.container();
  Adjacent run{Expr::integer(0), Expr::integer(1)};
  for (std::size_t d = 0; d < array.rank() && !array.may_alias; ++d) {
    if (array.strides.empty()) {
      run = {run.position * array.shape[d] + element.operand(d), run.count * array.shape[d]};
    } else {
      const Expr is_unit = equal(array.strides[d], Expr::integer(1));
      run = {select(is_unit, element.operand(d), run.position), select(is_unit, array.shape[d], run.count)};
    }
  }
  return run;
}

std::string identity_text(const Tasklet& update) {
  return c_literal(identity_of(*update.resolve, update.target.type()));
}

}  // namespace

DevicePrinter::DevicePrinter(const Node& member, bool is_flat, Identifiers& names, ExprPrinter& exprs,
                             IndexPrinter& indices, SupportLibrary& support, Writer& out)
    : StatementPrinter(member.as<Loop>()->body, names, exprs, out),
      layout_(layout_of(member)),
      is_flat_(is_flat),
      indices_(indices),
      support_(support) {
  for_each_node(member, [&](const Node& node) {
    const auto* tasklet = node.as<Tasklet>();
    if (tasklet != nullptr && is_long(tasklet->value)) set_at_length_.insert(tasklet->target.name());
  });
}

bool DevicePrinter::is_long(const Expr& value) {
  return !value.is(Op::Load) && has_array_load(value) && exprs().value(value).size() > kLongestStatement;
}

bool DevicePrinter::can_declare_late(const Container& local) const { return !set_at_length_.contains(local.name); }

void DevicePrinter::print(const std::string& block) {
  std::string rest = block;
  for (std::size_t d = layout_.grid.size(); d-- > 1;) {
    const Loop& map = *layout_.grid[d];
    const std::string outer = fmt::format("sdf_block{}", d - 1);
    const Expr count = trip_count(map);
    out().line(fmt::format(
        "const unsigned {} = {};", outer,
        indices_.quotient(rest.find(' ') == std::string::npos || !count.as_int() ? rest : "(" + rest + ")", count)));
    define_index(map, exprs().index(map.begin),
                 fmt::format("{} - {} * unsigned({})", rest, outer, exprs().index(count)));
    rest = outer;
  }
  const Loop& outermost = *layout_.grid[0];
  if (is_mentioned(outermost)) define_index(outermost, exprs().index(outermost.begin), rest);
  print_body(layout_.body());
}

void DevicePrinter::define_index(const Loop& loop, const std::string& begin, const std::string& count) {
  out().line(fmt::format("{5}const {0} {1} = {2}{0}({3}){4};", indices_.type_of(loop), names()[loop.index],
                         begin == "0" ? "" : begin + " + ", count,
                         loop.step == 1 ? "" : fmt::format(" * {}", loop.step),
                         is_mentioned(loop) ? "" : "[[maybe_unused]] "));
}

// The test that a thread's only iteration exists, less the parts of the bound that every thread meets.
Expr DevicePrinter::single_pass_test(const Loop& map, const Expr& end) const {
  if (end.is(Op::Min) && !indices_.is_named(end))
    return both(single_pass_test(map, end.operand(0)), single_pass_test(map, end.operand(1)));
  if (constant_difference(end, map.begin).value_or(0) > (map.mapping.width - 1) * map.step) return Expr::boolean(true);
  return Expr::make(Op::Lt, {index_of(map), end});
}

std::string DevicePrinter::hoisted_end(const Loop& loop) {
  std::string end = exprs().index(loop.end);
  if (!reads_device(loop.end) && (!deserves_name(loop.end) || indices_.is_named(loop.end))) return end;
  std::string name = names().fresh(stem_of(loop.index) + "_end");
  out().line(fmt::format("const {} {} = {};", indices_.type_of(loop), name, end));
  return name;
}

std::string DevicePrinter::address(const Expr& element) { return "&" + exprs().value(element); }

std::string DevicePrinter::thread_index(int axis) const {
  const BlockShape& shape = layout_.block;
  if (!is_flat_ || shape[0] == thread_count(shape)) return fmt::format("threadIdx.{}", "xyz"[axis]);
  if (axis == 0) return fmt::format("threadIdx.x % {}", shape[0]);
  if (axis == 2) return fmt::format("threadIdx.x / {}", shape[0] * shape[1]);
  return fmt::format("threadIdx.x / {} % {}", shape[0], shape[1]);
}

void DevicePrinter::print_declaration(const Container& local) {
  if (local.space != Space::Shared) return StatementPrinter::print_declaration(local);
  support_.use(Support::Shared);
  declare_pointer(local, fmt::format("::sdfuse_shared + {}", layout_.shared_offsets.at(local.name)));
}

// Inside a block map, only the threads along x wait for each other.
void DevicePrinter::print_barrier() {
  if (std::ranges::count(is_open_, true) == 0) return out().line("__syncthreads();");
  support_.use(Support::WarpSync);
  out().line(fmt::format("sdf_sync_team<{}>();", layout_.block[0]));
}

std::string DevicePrinter::combined(const Tasklet& update, const std::string& a, const std::string& b) {
  return exprs().combine(*update.resolve, update.target.type(), a, b);
}

std::string DevicePrinter::functor(const Tasklet& update) {
  return fmt::format("[]({0} sdf_a, {0} sdf_b) -> {0} {{ return {1}; }}", c_type(update.target.type()),
                     combined(update, "sdf_a", "sdf_b"));
}

void DevicePrinter::print_tasklet(const Tasklet& tasklet) {
  const auto lane = lane_of_.find(&tasklet);
  if (tasklet.resolve && lane == lane_of_.end() && tasklet.target.container()->space != Space::Private) {
    return print_atomic(tasklet);
  }
  const bool is_update = tasklet.resolve && tasklet.tree_depth == 0;
  const Expr value = is_update ? Expr::make(*tasklet.resolve, {tasklet.target, tasklet.value}) : tasklet.value;
  const ExprPrinter::Override outer = exprs().current_override();
  std::unordered_map<Expr, std::string> named;
  if (lane != lane_of_.end()) named[tasklet.target] = lane->second;
  exprs().set_override([&](const Expr& expr) {
    const auto found = named.find(expr);
    return found != named.end() ? found->second : outer(expr);
  });
  if (is_long(value)) name_loads(value, value, named);
  const std::string text = exprs().value(value);
  if (lane == lane_of_.end()) named.erase(tasklet.target);
  out().line(fmt::format("{} = {};", exprs().value(tasklet.target), text));
  exprs().set_override(outer);
}

void DevicePrinter::name_loads(const Expr& whole, const Expr& part, std::unordered_map<Expr, std::string>& named) {
  if (!part.has_load() || named.contains(part)) return;
  for (const Expr& operand : part.operands()) name_loads(whole, operand, named);
  if (!part.is(Op::Load) || part.operands().empty() || !always_evaluates(whole, part)) return;
  std::string name = names().fresh(stem_of(part.name()) + "_here");
  out().line(fmt::format("const {} {} = {};", c_type(part.type()), name, exprs().value(part)));
  named[part] = std::move(name);
}

void DevicePrinter::print_atomic(const Tasklet& tasklet) {
  const Type type = tasklet.target.type();
  const std::string address = this->address(tasklet.target);
  const std::string value = exprs().value(tasklet.value);
  if (const auto native = native_atomic(*tasklet.resolve, type)) {
    if (native->type == c_type(type)) return out().line(fmt::format("::{}({}, {});", native->function, address, value));
    return out().line(fmt::format("::{0}(reinterpret_cast<{1}*>({2}), static_cast<{1}>({3}));", native->function,
                                  native->type, address, value));
  }
  if (is_narrow_update(tasklet)) {
    support_.use(Support::NarrowAtomic);
    const Adjacent run = adjacent_to(tasklet.target);
    return out().line(fmt::format("sdf_narrow_atomic<uint{}_t, {}>({}, {}, {}, {}, {});", 8 * size_of(type),
                                  c_type(type), address, exprs().index(run.position), exprs().index(run.count), value,
                                  functor(tasklet)));
  }
  support_.use(Support::Atomic);
  out().line(fmt::format("sdf_atomic<{}, {}>({}, {}, {});", size_of(type) == 8 ? "unsigned long long" : "unsigned",
                         c_type(type), address, value, functor(tasklet)));
}

void DevicePrinter::print_loop(const Loop& loop) {
  if (loop.mapping.level == Mapping::Level::Block) return print_block_map(loop);
  const auto trips = trip_count(loop).as_int();
  if (trips == 1 && !breaks_out(loop.body)) {
    if (is_mentioned(loop))
      out().line(
          fmt::format("const {} {} = {};", indices_.type_of(loop), names()[loop.index], exprs().index(loop.begin)));
    return print_body(loop.body);
  }
  if (print_wide_copy(loop)) return;
  const std::string& index = names()[loop.index];
  const std::string end = hoisted_end(loop);
  const char sign = loop.step > 0 ? '+' : '-';
  const std::string header =
      fmt::format("for ({0} {1} = {2}; {1} {3} {4}; {5})", indices_.type_of(loop), index, exprs().index(loop.begin),
                  loop.step > 0 ? '<' : '>', end,
                  std::abs(loop.step) == 1 ? fmt::format("{0}{0}{1}", sign, index)
                                           : fmt::format("{} {}= {}", index, sign, std::abs(loop.step)));
  if (trips && *trips <= tuning::kMostUnrolledOnDevice && (loop.is_map() || subscripts_private_array(loop)))
    out().directive("#pragma unroll");
  out().open(header);
  print_body(loop.body);
  out().close();
}

// A copy between a short private array and consecutive global elements.
bool DevicePrinter::print_wide_copy(const Loop& loop) {
  const auto* copy = loop.body.nodes.size() == 1 ? loop.body.nodes[0]->as<Tasklet>() : nullptr;
  if (copy == nullptr || copy->resolve || !copy->value.is(Op::Load) || !loop.body.locals.empty()) return false;
  const bool is_load = copy->target.container()->space == Space::Private;
  const Expr& near = is_load ? copy->target : copy->value;
  const Expr& far = is_load ? copy->value : copy->target;
  const std::int64_t bytes = constant_bytes(*near.container()).value_or(0);
  if (near.container()->space != Space::Private || near.operands() != std::vector{index_of(loop)} ||
      bytes > GpuLimits::kWidestAccess || !std::has_single_bit(static_cast<std::uint64_t>(bytes)) ||
      loop.begin.as_int() != 0 || loop.step != 1 || far.container()->space != Space::Global ||
      constant_stride(far, loop) != 1 || std::ranges::any_of(far.operands(), reads_device)) {
    return false;
  }
  support_.use(Support::Wide);
  const std::string address = this->address(substitute(far, {{loop.index, loop.begin}}));
  const std::string& lanes = names()[near.name()];
  out().line(fmt::format("sdf_{}({}, {}, {});", is_load ? "load" : "store", is_load ? lanes : address,
                         is_load ? address : lanes, exprs().index(loop.end)));
  return true;
}

std::vector<DevicePrinter::Lane> DevicePrinter::declare_lanes(const Loop& map) {
  const Effects outside = Effects::of_scope(map.body);
  std::vector<Lane> lanes;
  for_each_node(map.body, [&](const Node& node) {
    const auto* update = node.as<Tasklet>();
    if (!is_reduction(node) || outside.find(update->target.name()) == nullptr || lane_of_.contains(update)) return;
    auto lane = std::ranges::find_if(lanes, [&](const Lane& known) {
      return known.first->target == update->target && known.first->tree_depth + update->tree_depth == 0;
    });
    if (lane == lanes.end()) {
      lane = lanes.insert(lane, {update, names().fresh(names()[update->target.name()] + "_lane")});
      out().line(fmt::format("{} {} = {};", c_type(update->target.type()), lane->name, identity_text(*update)));
    }
    lane_of_[update] = lane->name;
  });
  return lanes;
}

std::string DevicePrinter::reduced(const Lane& lane) {
  const std::string operands = fmt::format("({}, {})", lane.name, functor(*lane.first));
  if (lane.first->tree_depth > 0) {
    support_.use(Support::FoldRun);
    return "sdf_fold_run" + operands;
  }
  const int team = std::ranges::count(is_open_, true) > 0 ? layout_.block[0] : thread_count(layout_.block);
  support_.use(team <= GpuLimits::kWarpSize ? Support::WarpReduce : Support::BlockReduce);
  return fmt::format("sdf_{}_reduce<{}>{}", team <= GpuLimits::kWarpSize ? "warp" : "block", team, operands);
}

void DevicePrinter::print_result(const Lane& lane, const std::string& total) {
  const std::string target = exprs().value(lane.first->target);
  out().line(fmt::format("{} = {};", target, combined(*lane.first, target, total)));
  std::erase_if(lane_of_, [&](const auto& entry) { return entry.second == lane.name; });
}

void DevicePrinter::print_block_map(const Loop& map) {
  const std::vector<Lane> lanes = declare_lanes(map);
  const bool is_single_pass = most_trips(map).value_or(INT64_MAX) <= map.mapping.width;
  const bool has_runs = !is_single_pass && any_node(map.body, is_tree);
  if (has_runs) {
    print_runs(map, lanes);
  } else {
    print_iterations(map, is_single_pass);
  }
  for (const Lane& lane : lanes) {
    if (!has_runs || lane.first->tree_depth == 0) print_result(lane, reduced(lane));
  }
}

// Threads along an axis that no block map uses would repeat the work.
std::string DevicePrinter::idle_axes_test(const Loop& map) const {
  std::vector<std::string> tests;
  for (int axis = 0; axis < 3 && !any_node(map.body, is_block_map); ++axis) {
    if (!is_open_.at(axis) && layout_.block.at(axis) > 1) tests.push_back(thread_index(axis) + " == 0");
  }
  return joined(tests, " && ");
}

void DevicePrinter::print_iterations(const Loop& map, bool is_single_pass) {
  const int axis = map.mapping.axis;
  is_open_.at(axis) = true;
  const std::string idle = idle_axes_test(map);
  if (!idle.empty()) out().open(fmt::format("if ({})", idle));
  std::string header;
  if (is_single_pass) {
    define_index(map, exprs().index(map.begin), thread_index(axis));
    if (const Expr test = single_pass_test(map, map.end); !test.is_true())
      header = fmt::format("if ({})", exprs().value(test));
  } else {
    header = fmt::format("for ({0} {1} = {2}{0}({3}){4}; {1} < {5}; {1} += {6})", indices_.type_of(map),
                         names()[map.index], map.begin.as_int() == 0 ? "" : exprs().index(map.begin) + " + ",
                         thread_index(axis), map.step == 1 ? "" : fmt::format(" * {}", map.step), hoisted_end(map),
                         map.step * map.mapping.width);
    // A part of a warp takes rows that are likely to be short, for which an unrolled loop is mostly its prologue.
    if (map.mapping.width < GpuLimits::kWarpSize && reads_device(map.end)) out().directive("#pragma unroll 1");
  }
  if (!header.empty()) out().open(header);
  print_body(map.body);
  if (!header.empty()) out().close();
  if (!idle.empty()) out().close();
  is_open_.at(axis) = false;
}

// All threads go through every run, since folding one takes the whole block.
void DevicePrinter::print_runs(const Loop& map, const std::vector<Lane>& lanes) {
  support_.use(Support::Tree);
  std::vector<std::pair<Lane, std::string>> trees;
  for (const Lane& lane : lanes) {
    if (lane.first->tree_depth == 0) continue;
    trees.emplace_back(lane, names().fresh(names()[lane.first->target.name()] + "_tree"));
    out().line(
        fmt::format("sdf_tree<{}> {}{{{}}};", c_type(lane.first->target.type()), trees.back().second, lane.name));
  }
  const std::string end = hoisted_end(map);
  const std::string run = names().fresh(names()[map.index] + "_run");
  out().open(fmt::format("for ({0} {1} = {2}; {1} < {3}; {1} += {4})", indices_.type_of(map), run,
                         exprs().index(map.begin), end, kTreeRun * map.step));
  for (const auto& [lane, tree] : trees) out().line(fmt::format("{} = {}.identity;", lane.name, tree));
  define_index(map, run, thread_index(0));
  out().open(fmt::format("if ({} < {})", names()[map.index], end));
  print_body(map.body);
  out().close();
  for (const auto& [lane, tree] : trees) {
    out().line(fmt::format("{}.push({}, {});", tree, lane.name, functor(*lane.first)));
  }
  out().close();
  for (const auto& [lane, tree] : trees) print_result(lane, fmt::format("{}.result({})", tree, functor(*lane.first)));
}

}  // namespace sdfuse::core::cuda
