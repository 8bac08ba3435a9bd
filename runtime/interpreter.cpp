#include "runtime/interpreter.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <limits>
#include <memory>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "graph/traverse.h"
#include "runtime/independence.h"
#include "runtime/random.h"
#include "runtime/terms.h"

namespace sdfuse::core {
namespace {

struct Instruction;

struct Block {
  std::vector<Storage*> fresh;  // Poisoned on entry.
  std::vector<Instruction*> steps;
};

// A node with its names resolved, and the state of its current execution.
struct Instruction {
  const Node* node = nullptr;
  Instruction* parent = nullptr;
  std::vector<Term> terms;    // In the order of for_each_expr.
  std::vector<Block> blocks;  // In the order of bodies_of.

  // Of a loop.
  std::int64_t index = 0;
  std::int64_t iteration = 0;
  std::int64_t trips = 0;
  std::vector<Instruction*> trees;  // The tasklets whose outermost folded map this is.

  // Of a tasklet with a tree.
  std::vector<Value> leaves;
  std::byte* tree_target = nullptr;
};

enum class Flow : std::uint8_t { Next, Break };

void poison(Array& array) {
  // All ones is NaN in both float types, and any byte but 0 reads as true.
  std::memset(array.data(), is_float(array.type()) ? 0xff : 0x5a, array.bytes().size());
}

std::int64_t trips_of(std::int64_t begin, std::int64_t end, std::int64_t step) {
  if (step > 0 ? begin >= end : begin <= end) return 0;
  const auto [low, high] = std::minmax(begin, end);
  const std::uint64_t distance = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  const std::uint64_t trips = (distance - 1) / static_cast<std::uint64_t>(std::abs(step)) + 1;
  return static_cast<std::int64_t>(std::min<std::uint64_t>(trips, std::numeric_limits<std::int64_t>::max()));
}

// Gives every container its memory and every node its Instruction.
class Plan {
 public:
  Plan(const Program& program, Arguments& arguments) : sizes_(arguments.sizes) {
    for (const std::string& symbol : program.symbols) variables_[symbol] = &sizes_.at(symbol);
    for (const ContainerPtr& argument : program.arguments) {
      Array& array = arguments.arrays.at(argument->name);
      add_storage(*argument, array.view(0, array.shape(), array.strides()));
    }
    allocate_slots(program.body);
    main_ = block(program.body, nullptr);
  }

  const Block& main() const { return main_; }

  void report_to(IndependenceWatch* watch) {
    for (Storage& storage : storages_) storage.watch = watch;
  }

  Counts counts() const {
    Counts counts;
    for (const Storage& storage : storages_) {
      if (storage.loads > 0) counts.loads[storage.container->name] += storage.loads;
      if (storage.stores > 0) counts.stores[storage.container->name] += storage.stores;
    }
    for (const Instruction& step : steps_) {
      for (const Term& term : step.terms) count_operations(term, counts);
      const auto* tasklet = step.node->as<Tasklet>();
      const std::int64_t updates = tasklet != nullptr && tasklet->resolve ? step.trips : 0;
      if (updates > 0) counts.operations[tasklet->resolve.value_or(Op::Add)] += updates;
    }
    return counts;
  }

 private:
  using SlotKey = std::pair<Space, int>;

  static void count_operations(const Term& term, Counts& counts) {
    if (term.op > Op::Load && term.evaluations > 0) counts.operations[term.op] += term.evaluations;
    for (const Term& operand : term.operands) count_operations(operand, counts);
  }

  Storage* add_storage(const Container& container, Array array) {
    return containers_[container.name] = &storages_.emplace_back(Storage{&container, std::move(array)});
  }

  Array laid_out(const Container& local, std::byte* memory) const {
    return Array::borrow(memory, local.type, shape_at(local, sizes_), strides_at(local, sizes_));
  }

  void allocate_slots(const Body& body) {
    std::map<SlotKey, std::int64_t> bytes;
    for_each_local(body, [&](const ContainerPtr& local) {
      if (!local->slot) return;
      std::int64_t& largest = bytes[{local->space, *local->slot}];
      largest = std::max<std::int64_t>(largest, std::ssize(laid_out(*local, nullptr).bytes()));
    });
    for (const auto& [key, count] : bytes) poison(slots_[key] = Array(Type::F64, {count / 8 + 1}));
  }

  Block block(const Body& body, Instruction* parent) {
    Block result;
    for (const ContainerPtr& local : body.locals) {
      if (local->slot) {
        add_storage(*local, laid_out(*local, slots_.at({local->space, *local->slot}).data()));
      } else {
        result.fresh.push_back(
            add_storage(*local, Array(local->type, shape_at(*local, sizes_), strides_at(*local, sizes_))));
      }
    }
    for (const NodePtr& node : body.nodes) result.steps.push_back(step(*node, parent));
    return result;
  }

  Instruction* step(const Node& node, Instruction* parent) {
    Instruction& step = steps_.emplace_back(Instruction{&node, parent});
    for_each_expr(node, [&](const Expr& expr, Use /*unused*/) { step.terms.push_back(term(expr)); });
    if (const auto* loop = node.as<Loop>()) variables_[loop->index] = &step.index;
    for (const Body* body : bodies_of(node)) step.blocks.push_back(block(*body, &step));
    if (const auto* tasklet = node.as<Tasklet>(); tasklet != nullptr && tasklet->tree_depth > 0) {
      Instruction* outermost = &step;
      for (int level = 0; level < tasklet->tree_depth; ++level) outermost = outermost->parent;
      outermost->trees.push_back(&step);
    }
    return &step;
  }

  Term term(const Expr& expr) const {
    Term result{.op = expr.op(), .type = expr.type()};
    if (expr.is(Op::Constant)) result.constant = expr.value();
    if (expr.is(Op::Variable)) result.variable = variables_.at(expr.name());
    if (expr.is(Op::Load)) result.storage = containers_.at(expr.name());
    result.operands.reserve(expr.operands().size());
    for (const Expr& operand : expr.operands()) result.operands.push_back(term(operand));
    return result;
  }

  const Sizes& sizes_;
  std::deque<Storage> storages_;
  std::deque<Instruction> steps_;
  std::map<SlotKey, Array> slots_;
  // The latest declaration of each name, which in a valid program is the visible one.
  std::unordered_map<std::string, const std::int64_t*> variables_;
  std::unordered_map<std::string, Storage*> containers_;
  Block main_;
};

class Interpreter {
 public:
  Interpreter(const InterpreterOptions& options, IndependenceWatch* watch)
      : options_(options), watch_(watch), random_(options.shuffle_seed.value_or(0)) {}

  void run_program(const Block& main) {
    try {
      run(main);
    } catch (const OutOfBounds& access) {
      const std::string& name = access.storage->container->name;
      fail(fmt::format("{}{} is outside the shape {}", name, to_string(access.subscripts),
                       to_string(access.storage->array.shape())));
    }
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    std::string indices;
    for (const Instruction* around = current_->parent; around != nullptr; around = around->parent) {
      if (const auto* loop = around->node->as<Loop>()) {
        indices.insert(0, fmt::format("{} = {}{}", loop->index, around->index, indices.empty() ? "" : ", "));
      }
    }
    throw Error(current_->node->origin.location, indices.empty() ? cause : cause + ", at " + indices);
  }

  void count_iteration(Instruction& loop) {
    if (!options_.iteration_limit || ++iterations_ <= *options_.iteration_limit) return;
    current_ = &loop;
    fail(fmt::format("the program is still running after {} iterations", *options_.iteration_limit));
  }

  Extents shuffled(std::int64_t count) {
    Extents order(static_cast<std::size_t>(count));
    std::iota(order.begin(), order.end(), 0);
    for (std::int64_t last = count - 1; last > 0; --last) {
      std::iter_swap(order.begin() + last, order.begin() + random_.below(last + 1));
    }
    return order;
  }

  Flow run(const Block& block) {
    for (Storage* local : block.fresh) {
      poison(local->array);
      if (watch_ != nullptr) watch_->forget(*local->container);
    }
    for (Instruction* step : block.steps) {
      if (run(*step) == Flow::Break) return Flow::Break;
    }
    return Flow::Next;
  }

  Flow run(Instruction& step) {
    current_ = &step;
    if (watch_ != nullptr) watch_->set_statement(*step.node);
    return std::visit([&](const auto& kind) { return run(kind, step); }, step.node->kind);
  }

  static void store(Storage& storage, std::byte* address, std::optional<Op> resolve, Value value) {
    ++storage.stores;
    if (storage.watch != nullptr) storage.watch->write(*storage.container, address, resolve);
    if (!resolve) return write_element(address, value);
    ++storage.loads;
    write_element(address, apply(*resolve, read_element(address, value.type()), value));
  }

  static Flow run(const Tasklet& tasklet, Instruction& step) {
    const Value value = step.terms[0].evaluate();
    std::byte* address = step.terms[1].address();
    ++step.trips;
    if (tasklet.tree_depth == 0) {
      store(*step.terms[1].storage, address, tasklet.resolve, value);
      return Flow::Next;
    }
    std::int64_t position = 0;
    std::int64_t count = 1;
    const Instruction* map = step.parent;
    for (int level = 0; level < tasklet.tree_depth; ++level, map = map->parent) {
      position += map->iteration * count;
      count *= map->trips;
    }
    step.leaves.resize(static_cast<std::size_t>(count), value);
    step.leaves.at(static_cast<std::size_t>(position)) = value;
    step.tree_target = address;
    return Flow::Next;
  }

  static void finish_tree(Instruction& step) {
    const std::optional<Op> resolve = step.node->as<Tasklet>()->resolve;
    if (step.leaves.empty() || !resolve) return;
    store(*step.terms[1].storage, step.tree_target, resolve, fold_tree(*resolve, std::exchange(step.leaves, {})));
  }

  Flow run(const Loop& loop, Instruction& step) {
    const std::int64_t begin = step.terms[0].evaluate_index();
    step.trips = trips_of(begin, step.terms[1].evaluate_index(), loop.step);
    // The order of a longer map would not fit in memory; it runs backwards.
    constexpr std::int64_t kLongestShuffled = std::int64_t{1} << 28;
    const bool reorders = loop.is_map() && options_.shuffle_seed;
    const Extents order = reorders && step.trips <= kLongestShuffled ? shuffled(step.trips) : Extents();
    IndependenceWatch* const watch = loop.independent ? watch_ : nullptr;
    if (watch != nullptr) watch->enter(*step.node);
    for (std::int64_t turn = 0; turn < step.trips; ++turn) {
      count_iteration(step);
      step.iteration = reorders ? step.trips - 1 - turn : turn;
      if (!order.empty()) step.iteration = order[static_cast<std::size_t>(turn)];
      // The index fits 64 bits, but its distance from the first need not.
      step.index =
          static_cast<std::int64_t>(static_cast<std::uint64_t>(begin) +
                                    static_cast<std::uint64_t>(step.iteration) * static_cast<std::uint64_t>(loop.step));
      if (watch != nullptr) watch->start_iteration(step.index);
      if (run(step.blocks[0]) == Flow::Break) break;
    }
    if (watch != nullptr) watch->leave();
    for (Instruction* tree : step.trees) finish_tree(*tree);
    return Flow::Next;
  }

  Flow run(const While& /*unused*/, Instruction& step) {
    for (; step.terms[0].evaluate().as_bool() && run(step.blocks[0]) == Flow::Next; current_ = &step) {
      count_iteration(step);
    }
    return Flow::Next;
  }

  Flow run(const Branch& /*unused*/, Instruction& step) {
    return run(step.blocks[step.terms[0].evaluate().as_bool() ? 0 : 1]);
  }
  static Flow run(const Break& /*unused*/, Instruction& /*unused*/) { return Flow::Break; }
  static Flow run(const Barrier& /*unused*/, Instruction& /*unused*/) { return Flow::Next; }

  Flow run(const Pack& /*unused*/, Instruction& step) {
    const Block& members = step.blocks[0];
    if (!options_.shuffle_seed) return run(members);
    for (const std::int64_t member : shuffled(std::ssize(members.steps))) {
      run(*members.steps[static_cast<std::size_t>(member)]);
    }
    return Flow::Next;
  }

  static Flow run(const Transfer& /*unused*/, Instruction& step) {
    const Value value = step.terms[0].evaluate();
    store(*step.terms[1].storage, step.terms[1].address(), std::nullopt, value);
    return Flow::Next;
  }

  static Flow run(const MatMul& product, Instruction& step) {
    const auto matrix = [](const MatrixView& view, Term& origin) {
      return
          [&view, &origin, first = origin.subscripts(), at = Extents()](std::int64_t row, std::int64_t column) mutable {
            at = first;
            at[static_cast<std::size_t>(view.row_dim)] += row;
            at[static_cast<std::size_t>(view.column_dim)] += column;
            return address_of(*origin.storage, at);
          };
    };
    const std::int64_t rows = step.terms[0].evaluate_index();
    const std::int64_t columns = step.terms[1].evaluate_index();
    const std::int64_t depth = step.terms[2].evaluate_index();
    auto a = matrix(product.a, step.terms[3]);
    auto b = matrix(product.b, step.terms[4]);
    auto c = matrix(product.c, step.terms[5]);
    const Type type = product.c.origin.type();
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t column = 0; column < columns; ++column) {
        Value sum = Value::real(0, type);
        for (std::int64_t k = 0; k < depth; ++k) {
          const Value left = step.terms[3].storage->load(a(row, k));
          sum = apply(Op::Add, sum, apply(Op::Mul, left, step.terms[4].storage->load(b(k, column))));
        }
        store(*step.terms[5].storage, c(row, column), std::nullopt, sum);
      }
    }
    return Flow::Next;
  }

  Flow run(const Call& call, Instruction& step) {
    const auto function = options_.functions.find(call.function);
    if (function == options_.functions.end()) fail(fmt::format("no function '{}' was given to call", call.function));
    std::vector<Array> arguments;
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      if (call.arguments[i].mode == CallArgument::Mode::Value) {
        arguments.push_back(Array::scalar(step.terms[i].evaluate()));
      } else {
        Array& array = step.terms[i].storage->array;
        arguments.push_back(array.view(0, array.shape(), array.strides()));
      }
    }
    function->second(arguments);
    return Flow::Next;
  }

  const InterpreterOptions& options_;
  IndependenceWatch* watch_;
  Random random_;
  const Instruction* current_ = nullptr;
  std::int64_t iterations_ = 0;
};

}  // namespace

Counts interpret(const Program& program, Arguments& arguments, const InterpreterOptions& options) {
  check_arguments(program, arguments);
  Plan plan(program, arguments);
  const auto watch = options.tests_independence ? std::make_unique<IndependenceWatch>(program.body) : nullptr;
  plan.report_to(watch.get());
  Interpreter(options, watch.get()).run_program(plan.main());
  return plan.counts();
}

}  // namespace sdfuse::core
