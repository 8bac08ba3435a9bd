#include "passes/storage/workspace.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "analysis/bounds/symbolic.h"
#include "analysis/estimate/estimate.h"
#include "analysis/values/flow.h"
#include "graph/kinds.h"
#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

struct Buffer {
  ContainerPtr container;
  Expr bytes;
  // It is live from one position in program order to another.
  int first = -1;
  int last = -1;
};

/// Finds the workspace's transients and their lifetimes.
class Lifetimes : FlowWalk {
 public:
  explicit Lifetimes(const Program& program, Expr threads = {}) : program_(program), threads_(std::move(threads)) {
    Lifetimes::walk(program.body);
  }

  std::vector<Buffer> buffers() && { return std::move(buffers_); }

 private:
  struct Declaration {
    std::size_t buffer;
    std::size_t depth;  ///< The open regions at the declaration.
  };
  /// A loop, whose back edge keeps alive what is declared outside it, or a kernel, whose parts may run at once.
  struct Region {
    int first;
    bool is_concurrent;
    std::vector<std::size_t> held;
  };

  Body walk(const Body& body) override {
    for (const ContainerPtr& local : body.locals) {
      if (local->space != Space::Global) continue;
      declarations_[local->name] = {buffers_.size(), regions_.size()};
      buffers_.push_back({local, copies_ * slice_bytes(*local)});
    }
    Body same = FlowWalk::walk(body);
    for (const ContainerPtr& local : body.locals) declarations_.erase(local->name);
    return same;
  }

  NodePtr visit(const NodePtr& node) override {
    const bool is_concurrent = is_grid_map(*node) || control_of(*node) == Control::Concurrent;
    const bool is_region = is_concurrent || is_loop(*node);
    ++position_;
    if (is_region) regions_.push_back({position_, is_concurrent, {}});
    const Expr outer_copies = copies_;
    if (is_grid_map(*node) && node->as<Loop>()->mapping.width > 0) {
      copies_ = copies_ * worker_count(*node->as<Loop>(), program_, threads_);
    }
    FlowWalk::visit(node);
    copies_ = outer_copies;
    if (!is_region) return node;
    for (const std::size_t buffer : regions_.back().held) buffers_[buffer].last = position_;
    regions_.pop_back();
    return node;
  }

  NodePtr evaluate(const NodePtr& node) override {
    for_each_memlet(*node, [&](const Expr& memlet, Use) { touch(memlet.name()); });
    return node;
  }

  void touch(const std::string& name) {
    const auto found = declarations_.find(name);
    if (found == declarations_.end()) return;
    const auto [index, depth] = found->second;
    const auto kernel = std::ranges::find_if(regions_, &Region::is_concurrent);
    const auto holder = std::min(kernel, regions_.begin() + static_cast<std::ptrdiff_t>(depth));
    Buffer& buffer = buffers_[index];
    if (buffer.first < 0) buffer.first = holder == regions_.end() ? position_ : holder->first;
    buffer.last = position_;
    if (holder != regions_.end()) holder->held.push_back(index);
  }

  const Program& program_;
  Expr threads_;
  Expr copies_ = Expr::integer(1);
  std::vector<Buffer> buffers_;
  std::unordered_map<std::string, Declaration> declarations_;
  std::vector<Region> regions_;
  int position_ = 0;
};

/// Linear scan: each buffer, in order of birth, takes the free slot that suits its size best.
class SlotPool {
 public:
  explicit SlotPool(Estimate estimate) : estimate_(std::move(estimate)) {}

  int take(const Buffer& buffer) {
    while (!busy_.empty() && busy_.begin()->first < buffer.first) {
      const int slot = busy_.begin()->second;
      free_.emplace(bytes_[static_cast<std::size_t>(slot)], slot);
      busy_.erase(busy_.begin());
    }
    const std::int64_t wanted = bytes_of(buffer);
    auto slot = static_cast<int>(bytes_.size());
    if (free_.empty()) {
      bytes_.push_back(wanted);
    } else {
      const auto large_enough = free_.lower_bound(wanted);
      const auto best = large_enough == free_.end() ? std::prev(large_enough) : large_enough;
      slot = best->second;
      bytes_[static_cast<std::size_t>(slot)] = std::max(best->first, wanted);
      free_.erase(best);
    }
    busy_.emplace(buffer.last, slot);
    return slot;
  }

  std::int64_t bytes_of(const Buffer& buffer) const { return estimate_.value(buffer.bytes).value_or(0); }
  std::size_t count() const { return bytes_.size(); }

 private:
  Estimate estimate_;
  std::vector<std::int64_t> bytes_;
  std::multimap<int, int> busy_;           ///< Last live position to slot.
  std::multimap<std::int64_t, int> free_;  ///< Bytes to slot.
};

}  // namespace

Program assign_slots(const Program& program, const Options& options, std::vector<Remark>& remarks) {
  std::vector<Buffer> buffers = Lifetimes(program).buffers();
  std::ranges::stable_sort(buffers, {}, &Buffer::first);
  const bool share = options.optimize && !options.disabled.contains(Rule::Workspace);
  SlotPool pool(Estimate(program, options.hints));
  std::map<std::string, ContainerPtr> placed;
  for (const Buffer& buffer : buffers) {
    Container container = *buffer.container;
    container.slot = share ? pool.take(buffer) : static_cast<int>(placed.size());
    placed[buffer.container->name] = make_container(std::move(container));
  }
  if (share && pool.count() < buffers.size()) {
    remarks.push_back({.rule = Rule::Workspace,
                       .message = fmt::format("{} temporaries share {} workspace slot{}", buffers.size(), pool.count(),
                                              pool.count() == 1 ? "" : "s")});
  }
  Program result = program;
  result.body = replace_containers(program.body, placed);
  return result;
}

std::vector<Expr> slot_bytes(const Program& program, const Expr& threads) {
  std::vector<Expr> slots;
  for (const Buffer& buffer : Lifetimes(program, threads).buffers()) {
    if (!buffer.container->slot) throw InternalError("'" + buffer.container->name + "' has no workspace slot");
    const auto slot = static_cast<std::size_t>(*buffer.container->slot);
    if (slot >= slots.size()) slots.resize(slot + 1, Expr::integer(0));
    slots[slot] = slots[slot].as_int() == 0 ? buffer.bytes : maximum(slots[slot], buffer.bytes);
  }
  return slots;
}

const Expr& thread_capacity() {
  static const Expr kThreads = Expr::variable(std::string("threads") + '\0');  // No declared name holds a NUL.
  return kThreads;
}

Expr workspace_bytes(const Program& program) {
  Expr total = Expr::integer(0);
  for (const Expr& bytes : slot_bytes(program)) total = total + bytes;
  return total;
}

bool is_in_symbols(const Expr& expr, const Program& program) {
  return !any_part(expr, [&](const Expr& part) {
    return part.is(Op::Load) ||
           (part.is(Op::Variable) && std::ranges::find(program.symbols, part.name()) == program.symbols.end());
  });
}

Expr slice_bytes(const Container& container) {
  return ceil_div(element_span(container), kSlotAlignment / size_of(container.type)) * kSlotAlignment;
}

Expr worker_count(const Loop& grid, const Program& program, const Expr& threads) {
  Expr width = threads ? threads : Expr::integer(grid.mapping.width);
  Expr trips = Expr::integer(1);
  for (const Loop* loop : perfect_nest(grid, is_grid_map)) {
    const Expr own = most_trips_in(*loop, [&](const Expr& part) { return is_in_symbols(part, program); });
    if (!own) return width;
    trips = trips * own;
  }
  return maximum(minimum(trips, width), Expr::integer(1));
}

}  // namespace sdfuse::core
