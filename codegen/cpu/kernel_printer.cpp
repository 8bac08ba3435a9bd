#include "codegen/cpu/kernel_printer.h"

#include <fmt/core.h>

#include <unordered_set>

#include "analysis/captures.h"
#include "analysis/target.h"
#include "analysis/updates.h"
#include "codegen/c/kernel.h"
#include "codegen/c/named_sizes.h"
#include "codegen/cpu/vector_printer.h"
#include "codegen/entry.h"
#include "graph/kinds.h"
#include "passes/schedule/cpu/kernels.h"
#include "passes/storage/workspace.h"

namespace sdfuse::core {
namespace {

bool is_flag_in_array(const Expr& expr) {
  return expr.is(Op::Load) && expr.type() == Type::Bool && !expr.container()->is_scalar();
}

// The extents and strides that subscripts are multiplied by, and the parts of bounds that hold only symbols.
std::vector<Expr> sizes_in(const Node& kernel, const std::vector<std::string>& known) {
  std::vector<Expr> sizes;
  std::unordered_set<const Container*> seen;
  const auto add_parts = [&](const Expr& bound) {
    for_each_part(bound, [&](const Expr& part) {
      const bool varies = any_part(part, [&](const Expr& e) {
        return e.is(Op::Load) || (e.is(Op::Variable) && std::ranges::count(known, e.name()) == 0);
      });
      if (!varies && part.type() == Type::I64) sizes.push_back(part);
    });
  };
  for_each_node(kernel, [&](const Node& node) {
    if (const auto* loop = node.as<Loop>()) {
      add_parts(loop->begin);
      add_parts(loop->end);
    }
    for_each_memlet(node, [&](const Expr& memlet, Use) {
      if (!seen.insert(memlet.container().get()).second) return;
      std::ranges::copy(strides_of(*memlet.container()), std::back_inserter(sizes));
    });
  });
  return sizes;
}

}  // namespace

std::string CpuKernelPrinter::print_function(const Node& kernel, KernelTraffic traffic) {
  traffic_ = std::move(traffic);
  const Captures captures = captures_of(kernel);
  std::vector<std::string> parameters;
  std::vector<std::string> arguments;
  for (const auto& [container, written] : captures.containers) {
    arguments.push_back(names()[container->name]);
    parameters.push_back(written && !is_pointer(*container)
                             ? fmt::format("{}& __restrict__ {}", c_type(container->type), arguments.back())
                             : parameter_declaration(*container, names(), written));
  }
  for (const std::string& variable : captures.variables) {
    arguments.push_back(names()[variable]);
    parameters.push_back("int64_t " + arguments.back());
  }
  for (const int slot : captures.slots) {
    arguments.push_back(slot_name(slot));
    parameters.push_back("char* __restrict__ " + arguments.back());
  }
  if (!traffic_.loops.empty()) {
    arguments.push_back(exprs().value(traffic_.applies));
    parameters.emplace_back("bool sdf_exceeds_cache");
  }

  const std::string name = fmt::format("sdf_kernel{}", printed_.size() + 1);
  out().blank();
  const std::size_t start = out().text().size();
  out().comment(describe_kernel(kernel));
  out().open(fmt::format("[[gnu::noinline]] static void {}({})", name, joined(parameters)));
  exprs().set_override([&](const Expr& expr) {
    return is_flag_in_array(expr) ? std::optional("(" + as_byte(expr, false) + " != 0)") : std::nullopt;
  });
  {
    const NamedSizes named(sizes_in(kernel, captures.variables), exprs(), out());
    print_node(kernel);
  }
  exprs().set_override({});
  if (!streamed_targets_.empty()) out().line("if (sdf_exceeds_cache) sdf_fence();");
  streamed_targets_.clear();
  out().close();
  printed_.push_back({name, &kernel, out().text().substr(start)});
  return fmt::format("{}({});", name, joined(arguments));
}

void CpuKernelPrinter::print_declaration(const Container& local) {
  if (local.slot && in_grid_) {
    return declare_pointer(local, fmt::format("{} + omp_get_thread_num() * ({})", slot_name(*local.slot),
                                              exprs().index(slice_bytes(local))));
  }
  const std::int64_t span = element_span(local).as_int().value_or(0);
  if (local.slot || span * size_of(local.type) < CpuFigures::kLineBytes)
    return StatementPrinter::print_declaration(local);
  out().line(fmt::format("alignas({}) {}{} {}[{}];", CpuFigures::kLineBytes, unused_mark(local), c_type(local.type),
                         names()[local.name], span));
}

// GCC vectorizes loads and stores of bytes, but not of bools.
std::string CpuKernelPrinter::as_byte(const Expr& flag, bool is_written) {
  return fmt::format("reinterpret_cast<{}uint8_t*>({})[{}]", is_written ? "" : "const ", names()[flag.name()],
                     exprs().offset(flag));
}

void CpuKernelPrinter::print_tasklet(const Tasklet& tasklet) {
  if (const auto streamed = streamed_targets_.find(&tasklet); streamed != streamed_targets_.end()) {
    return out().line(fmt::format("{} = {};", streamed->second, exprs().value(tasklet.value)));
  }
  if (!is_flag_in_array(tasklet.target)) return StatementPrinter::print_tasklet(tasklet);
  const Expr value = tasklet.resolve ? Expr::make(*tasklet.resolve, {tasklet.target, tasklet.value}) : tasklet.value;
  const std::string target = as_byte(tasklet.target, true);
  out().line(fmt::format("{} = {};", target, exprs().value(value)));
}

void CpuKernelPrinter::print_loop(const Loop& loop) {
  if (loop.mapping.level == Mapping::Level::Grid) return print_grid(loop);
  std::optional<NamedSizes> invariants;
  if (!any_node(loop.body, is_loop)) invariants.emplace(loop, NamedSizes::Where::Before, names(), exprs(), out());
  if (is_prefix_sum(loop)) return print_prefix_sum(loop);
  const auto traffic = traffic_.loops.find(&loop);
  const bool has_traffic = traffic != traffic_.loops.end();
  if (loop.mapping.width > 0 && (!has_traffic || traffic->second.streamed.empty())) {
    return print_vectors(loop, exprs().index(loop.begin), evaluate_end(loop),
                         has_traffic ? traffic->second.prefetches : std::vector<Prefetch>());
  }
  if (has_traffic && traffic->second.part > 0) return print_in_parts(loop, traffic->second);
  const std::string header = loop_header(loop, evaluate_end(loop));
  if (loop.mapping.level == Mapping::Level::Block) out().directive("#pragma omp simd");
  out().open(header);
  if (has_traffic) print_prefetches(traffic->second.prefetches, loop.step);
  print_loop_body(loop);
  out().close();
}

void CpuKernelPrinter::print_vectors(const Loop& loop, const std::string& begin, const std::string& end,
                                     std::vector<Prefetch> prefetches) {
  uses_vectors_ = true;
  prefetches_ = prefetches_ || !prefetches.empty();
  VectorPrinter(loop, names(), exprs(), math_, out()).print(begin, end, std::move(prefetches), streamed_targets_);
}

void CpuKernelPrinter::print_loop_body(const Loop& loop) {
  exprs().set_in_vector_loop(loop.mapping.level == Mapping::Level::Block);
  const bool is_innermost = !any_node(loop.body, is_loop);
  math_.set_loop(is_innermost ? &loop : nullptr);
  std::optional<NamedSizes> shared;
  if (is_innermost) shared.emplace(loop, NamedSizes::Where::Inside, names(), exprs(), out());
  print_body(loop.body);
  math_.set_loop(nullptr);
  exprs().set_in_vector_loop(false);
}

// Data that fits the caches takes the whole loop as one part, and is stored directly.
void CpuKernelPrinter::print_in_parts(const Loop& loop, const LoopTraffic& traffic) {
  const std::string end = evaluate_end(loop);
  const std::string index = names()[loop.index];
  const std::string first = names().fresh(index + "_part");
  const std::string stop = names().fresh(index + "_stop");
  const ExprPrinter::Override plain = exprs().current_override();
  exprs().set_override([&](const Expr& expr) {
    return expr.is(Op::Variable) && expr.name() == loop.index ? std::optional(first) : plain(expr);
  });

  out().open(fmt::format("for (int64_t {0} = {1}, {2} = 0; {0} < {3}; {0} = {2})", first, exprs().index(loop.begin),
                         stop, end));
  const std::string to_line =
      traffic.streamed.empty() ? "" : fmt::format(" - sdf_into_line({})", exprs().address(traffic.streamed[0]->target));
  out().line(fmt::format("{} = sdf_exceeds_cache ? {}<int64_t>({} + {}{}, {}) : {};", stop,
                         exprs().helpers().use(Helper::Min), first, traffic.part, to_line, end, end));
  print_prefetches(traffic.prefetches, traffic.part);
  std::vector<std::string> flushes;
  for (const Tasklet* store : traffic.streamed) {
    const std::string_view type = c_type(store->target.type());
    const std::string buffer = names().fresh(names()[store->target.name()] + "_buffer");
    const std::string part = names().fresh(names()[store->target.name()] + "_part");
    const std::string address = exprs().address(store->target);
    out().line(fmt::format("alignas({}) {} {}[{}];", CpuFigures::kLineBytes, type, buffer, traffic.part));
    out().line(fmt::format("{}* const {} = sdf_exceeds_cache ? {} : {};", type, part, buffer, address));
    streamed_targets_[store] = fmt::format("{}[{} - {}]", part, index, first);
    flushes.push_back(fmt::format("if (sdf_exceeds_cache) sdf_stream({}, {}, {} - {});", address, buffer, stop, first));
    streams_ = true;
  }
  exprs().set_override(plain);

  if (loop.mapping.width > 0) {
    print_vectors(loop, first, stop, {});
  } else {
    out().directive("#pragma omp simd");
    out().open(fmt::format("for (int64_t {0} = {1}; {0} < {2}; ++{0})", index, first, stop));
    print_loop_body(loop);
    out().close();
  }
  for (const std::string& flush : flushes) out().line(flush);
  out().close();
}

void CpuKernelPrinter::print_prefetches(const std::vector<Prefetch>& prefetches, std::int64_t count) {
  if (prefetches.empty()) return;
  out().open("if (sdf_exceeds_cache)");
  for (const auto& [array, offset] : prefetches) {
    out().line(fmt::format("sdf_prefetch<{}>({}, {});", count, names()[array->name], exprs().index(offset)));
  }
  out().close();
  prefetches_ = true;
}

void CpuKernelPrinter::print_prefix_sum(const Loop& loop) {
  const Node& add = *loop.body.nodes[0];
  const std::string& sum = names()[add.as<Tasklet>()->target.name()];
  const std::string header = loop_header(loop, evaluate_end(loop));
  out().directive(fmt::format("#pragma omp simd reduction(inscan, + : {})", sum));
  out().open(header);
  print_node(add);
  out().directive(fmt::format("#pragma omp scan inclusive({})", sum));
  print_node(*loop.body.nodes[1]);
  out().close();
}

void CpuKernelPrinter::print_grid(const Loop& outermost) {
  const std::vector<const Loop*> grid = perfect_nest(outermost, is_grid_map);
  std::vector<std::string> headers;
  headers.reserve(grid.size());
  for (const Loop* loop : grid) headers.push_back(loop_header(*loop, evaluate_end(*loop)));
  std::string schedule = "static";
  if (has_uneven_work(outermost)) {
    // About 16 shares for each thread, and one if it is alone. Guided shares start too large for a triangle.
    Expr points = Expr::integer(1);
    for (const Loop* loop : grid) points = points * trip_count(*loop);
    schedule = fmt::format("dynamic, 1 + ({}) / (16 * omp_get_num_threads() - 15)",
                           exprs().value(maximum(points, Expr::integer(0))));
    counts_threads_ = true;
  }
  out().directive(fmt::format("#pragma omp for{} schedule({}) nowait",
                              grid.size() > 1 ? fmt::format(" collapse({})", grid.size()) : "", schedule));
  for (const std::string& header : headers) out().open(header);
  in_grid_ = true;
  print_loop_body(*grid.back());
  in_grid_ = false;
  for (std::size_t i = 0; i < grid.size(); ++i) out().close();
}

void CpuKernelPrinter::print_pack(const Pack& pack) {
  for (const NodePtr& member : pack.members.nodes) {
    const bool is_shared = is_parallel(*member);
    if (!is_shared) {
      out().directive("#pragma omp single nowait");
      out().open("");
    }
    print_node(*member);
    if (!is_shared) out().close();
  }
}

}  // namespace sdfuse::core
