#include "graph/validate.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "graph/kinds.h"
#include "graph/print.h"
#include "graph/tally.h"
#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

std::string describe(const Node& node) {
  const std::string what = std::visit(
      Overloaded{
          [](const Tasklet& tasklet) {
            return tasklet.target && tasklet.target.is(Op::Load) ? fmt::format("write to '{}'", tasklet.target.name())
                                                                 : std::string("assignment");
          },
          [](const Loop& loop) {
            return fmt::format("{} '{}'", loop.is_map() ? "map" : "for", quote_name(loop.index));
          },
          [](const While&) { return std::string("while"); },
          [](const Branch&) { return std::string("if"); },
          [](const Break&) { return std::string("break"); },
          [](const Pack&) { return std::string("pack"); },
          [](const MatMul&) { return std::string("matmul"); },
          [](const Call& call) { return fmt::format("call of '{}'", call.function); },
          [](const Barrier&) { return std::string("barrier"); },
          [](const Transfer&) { return std::string("transfer"); },
      },
      node.kind);
  return fmt::format("node {} ({})", node.origin.id, what);
}

bool same_declaration(const Container& a, const Container& b) {
  return &a == &b || (a.type == b.type && a.shape == b.shape && a.role == b.role && a.strides == b.strides &&
                      a.may_alias == b.may_alias && a.space == b.space && a.slot == b.slot);
}

bool is_c_identifier(std::string_view name) {
  constexpr std::string_view kLetters = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  return !name.empty() && name.find_first_not_of(kLetters) == std::string_view::npos && name.front() > '9';
}

class Validator {
 public:
  void check_program(const Program& program) {
    if (program.name.empty()) fail("the program has no name");
    for (const std::string& symbol : program.symbols) {
      count([&] { tally_.add_node(); });
      declare(symbol, nullptr);
    }
    for (const Expr& assumption : program.assumptions) check_symbolic(assumption, Type::Bool, "an assumption");
    for (const ContainerPtr& argument : program.arguments) declare_container(argument, true);
    require(program.foreign.functions.empty() || !program.foreign.empty(),
            "the foreign source names functions but has no text");
    require(std::ranges::all_of(program.foreign.functions, is_c_identifier),
            "the name of a foreign function must be a C identifier");
    check_body(program.body);
  }

 private:
  struct Declaration {
    const Container* container;  // Null for a symbol or an index.
    std::size_t depth;           // The number of nodes around it.
  };
  struct Enclosing {
    const Node* node;
    std::size_t bounds_depth;  // Of the innermost name that its own expressions use.
  };

  [[noreturn]] void fail(const std::string& cause) const {
    if (container_ != nullptr)
      throw Error(container_->location, fmt::format("'{}': {}", quote_name(container_->name), cause));
    if (node_ != nullptr) throw Error(node_->origin.location, describe(*node_) + ": " + cause);
    throw Error(cause);
  }
  void require(bool holds, const char* cause) const {
    if (!holds) fail(cause);
  }
  void require_type(const Expr& expr, Type type, std::string_view what) const {
    if (expr.type() != type) fail(fmt::format("{} must be {}, not {}", what, name_of(type), name_of(expr.type())));
  }

  template <typename Add>
  void count(const Add& add) const {
    try {
      add();
    } catch (const Error& error) {
      fail(error.what());
    }
  }

  void declare(const std::string& name, const Container* container) {
    require(!name.empty() && name.find('\0') == std::string::npos, "a name is empty or holds a NUL");
    if (!visible_.emplace(name, Declaration{container, enclosing_.size()}).second) {
      fail(fmt::format("'{}' is already declared", name));
    }
  }

  void declare_container(const ContainerPtr& container, bool is_argument) {
    require(container != nullptr, "a declaration is missing");
    container_ = container.get();
    count([&] { tally_.add_node(); });
    if (container->rank() > kMaxRank) fail(fmt::format("it has more than {} dimensions", kMaxRank));
    require(container->is_argument() == is_argument,
            is_argument ? "an argument must be in, out or inout" : "a body may declare only transients");
    require(container->strides.empty() || container->strides.size() == container->rank(),
            "it needs one stride for each dimension");
    require(is_argument || !container->may_alias, "only an argument may alias");
    require(!is_argument || (!container->slot && !container->carried), "only a transient has a slot or is carried");
    require(!container->is_complex || (is_argument && is_float(container->type) && !container->is_scalar() &&
                                       container->shape.back() == Expr::integer(2)),
            "only an argument of floats with a last extent of 2 can be complex");
    require(container->slot.value_or(0) >= 0, "its slot is negative");
    for (const Expr& extent : container->shape) {
      check_symbolic(extent, Type::I64, "an extent");
      require(!is_argument || extent.as_int().value_or(0) >= 0, "an extent is negative");
    }
    for (const Expr& stride : container->strides) check_symbolic(stride, Type::I64, "a stride");
    declare(container->name, container_);
    container_ = nullptr;
  }

  void check_symbolic(const Expr& expr, Type type, std::string_view what) {
    if (check_expr(expr) > 0 || expr.has_load()) fail(fmt::format("{} may use symbols only", what));
    require_type(expr, type, what);
  }

  // Returns the depth of the innermost name that the expression uses.
  std::size_t check_expr(const Expr& expr) {
    require(static_cast<bool>(expr), "an expression is missing");
    count([&] { tally_.add(expr); });  // Before the walk, which shared parts could make exponential.
    return check_names(expr);
  }

  std::size_t check_names(const Expr& expr, int level = 1) const {
    if (level > kMaxExprDepth) fail(fmt::format("an expression is more than {} operations deep", kMaxExprDepth));
    std::size_t depth = expr.is(Op::Variable) || expr.is(Op::Load) ? declaration_of(expr).depth : 0;
    for (const Expr& operand : expr.operands()) depth = std::max(depth, check_names(operand, level + 1));
    return depth;
  }

  Declaration declaration_of(const Expr& use) const {
    const auto found = visible_.find(use.name());
    if (found == visible_.end()) fail(fmt::format("'{}' is not declared here", use.name()));
    const Container* declared = found->second.container;
    const bool agrees =
        use.is(Op::Load) ? declared != nullptr && same_declaration(*declared, *use.container()) : declared == nullptr;
    if (!agrees) fail(fmt::format("this use of '{}' does not agree with its declaration", use.name()));
    return found->second;
  }

  void check_body(const Body& body) {
    for (const ContainerPtr& local : body.locals) declare_container(local, false);
    for (const NodePtr& node : body.nodes) {
      require(node != nullptr, "a node is missing");
      check_node(*node);
    }
    for (const ContainerPtr& local : body.locals) visible_.erase(local->name);
  }

  void check_node(const Node& node) {
    node_ = &node;
    count([&] { tally_.add_node(); });
    std::size_t depth = 0;
    for_each_expr(node, [&](const Expr& expr, Use use) {
      depth = std::max(depth, check_expr(expr));
      require(use == Use::Value || expr.is(Op::Load), "it needs an array or a scalar where it has a value");
      if (writes(use) && expr.container()->role == Role::In) {
        fail(fmt::format("'{}' is declared 'in' and cannot be written", expr.name()));
      }
    });
    std::visit([this](const auto& kind) { check(kind); }, node.kind);

    const std::vector<const Body*> bodies = bodies_of(node);
    if (bodies.empty()) return;
    if (std::ssize(enclosing_) == kMaxNesting) fail(fmt::format("bodies nest more than {} deep", kMaxNesting));
    enclosing_.push_back({&node, depth});
    const auto* loop = node.as<Loop>();
    if (loop != nullptr) {
      if (std::ranges::count_if(enclosing_, is_loop) > kMaxLoopNesting) {
        fail(fmt::format("loops nest more than {} deep", kMaxLoopNesting));
      }
      declare(loop->index, nullptr);
    }
    for (const Body* body : bodies) check_body(*body);
    if (loop != nullptr) visible_.erase(loop->index);
    enclosing_.pop_back();
  }

  static bool is_loop(const Enclosing& around) { return around.node->as<Loop>() != nullptr; }
  static bool is_map(const Enclosing& around) { return is_loop(around) && around.node->as<Loop>()->is_map(); }
  static bool is_unordered(const Enclosing& around) { return is_map(around) || around.node->as<Pack>() != nullptr; }

  void check(const Tasklet& tasklet) {
    const Type type = tasklet.target.type();
    require_type(tasklet.value, type, "the value");
    if (tasklet.resolve && !resolves_conflicts(*tasklet.resolve, type)) {
      fail(fmt::format("'{}=' cannot resolve conflicts on {}", info(*tasklet.resolve).spelling, name_of(type)));
    }
    if (tasklet.tree_depth == 0) return;
    require(tasklet.resolve.has_value(), "a tree needs an operator to fold with");
    const auto around = std::find_if_not(enclosing_.rbegin(), enclosing_.rend(), is_map) - enclosing_.rbegin();
    if (tasklet.tree_depth < 0 || tasklet.tree_depth > around) {
      fail(fmt::format("its tree spans {} maps, but {} directly enclose it", tasklet.tree_depth, around));
    }
    const std::size_t outside = enclosing_.size() - static_cast<std::size_t>(tasklet.tree_depth);
    require(check_names(tasklet.target) <= outside, "the target of a tree must not depend on its maps");
    for (std::size_t i = outside; i < enclosing_.size(); ++i) {
      require(enclosing_[i].bounds_depth <= outside, "the maps of a tree must be rectangular");
    }
  }

  void check(const Loop& loop) const {
    require_type(loop.begin, Type::I64, "a bound");
    require_type(loop.end, Type::I64, "a bound");
    require(loop.step != 0 && loop.step != std::numeric_limits<std::int64_t>::min(), "its step is 0 or too large");
    require(loop.is_map() || loop.mapping.level == Mapping::Level::None, "only a map is mapped to a grid or a block");
    require(!loop.is_map() || !loop.independent, "a map is independent anyway");
    require(loop.mapping.axis >= 0 && loop.mapping.axis < 3, "its axis must be x, y or z");
    require(loop.mapping.width >= 0, "its width is negative");
  }

  void check(const While& loop) const { require_type(loop.condition, Type::Bool, "a condition"); }
  void check(const Branch& branch) const { require_type(branch.condition, Type::Bool, "a condition"); }
  void check(const Pack& pack) const { require(pack.members.locals.empty(), "a pack declares nothing"); }
  void check(const Barrier& /*unused*/) const {}
  void check(const Transfer& transfer) const { require_type(transfer.source, transfer.target.type(), "the source"); }

  void check(const Break& /*unused*/) const {
    const auto left = std::find_if(enclosing_.rbegin(), enclosing_.rend(),
                                   [](const Enclosing& around) { return around.node->as<Branch>() == nullptr; });
    require(left != enclosing_.rend() && !is_unordered(*left),
            "it must leave a 'for' or a 'while', and no map or pack");
  }

  void check(const MatMul& product) const {
    const Type type = product.c.origin.type();
    require(is_float(type), "it multiplies floats only");
    for (const MatrixView* view : {&product.a, &product.b, &product.c}) {
      require_type(view->origin, type, "each matrix");
      const auto [low, high] = std::minmax(view->row_dim, view->column_dim);
      if (low < 0 || low == high || high >= std::ssize(view->origin.operands())) {
        fail(fmt::format("rows and columns must be two dimensions of '{}'", view->origin.name()));
      }
    }
    require(product.c.origin.name() != product.a.origin.name() && product.c.origin.name() != product.b.origin.name(),
            "the result must not share its array with an operand");
    for (const Expr& extent : {product.rows, product.columns, product.depth})
      require_type(extent, Type::I64, "an extent");
  }

  void check(const Call& call) const {
    require(is_c_identifier(call.function), "the function's name must be a C identifier");
    require(std::ranges::none_of(enclosing_, is_unordered), "a call cannot be inside a map or a pack");
    for (const auto& [mode, value] : call.arguments) {
      const auto is_zero = [](const Expr& subscript) { return subscript.as_int() == 0; };
      require(mode == CallArgument::Mode::Value || std::ranges::all_of(value.operands(), is_zero),
              "a pointer must be to the first element");
    }
  }

  std::unordered_map<std::string, Declaration> visible_;
  std::vector<Enclosing> enclosing_;
  Tally tally_;
  // What an error is about.
  const Node* node_ = nullptr;
  const Container* container_ = nullptr;
};

}  // namespace

void validate(const Program& program) { Validator().check_program(program); }

}  // namespace sdfuse::core
