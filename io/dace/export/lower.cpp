#include "io/dace/export/lower.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "analysis/bounds/signs.h"
#include "graph/make.h"
#include "graph/names.h"
#include "graph/print.h"
#include "graph/traverse.h"
#include "io/dace/export/symbolic.h"
#include "io/dace/format/sdfg.h"
#include "io/text/expr_parser.h"

namespace sdfuse::core::dace {
namespace {

// Python's parser and DaCe's recursive visitors give up on deep expressions.
constexpr int kDeepestTasklet = 40;

int depth_of(const Expr& expr) {
  int deepest = 0;
  for (const Expr& operand : expr.operands()) deepest = std::max(deepest, depth_of(operand));
  return expr.is(Op::Load) ? 1 : deepest + 1;
}

bool reads_array(const Expr& expr) {
  return any_part(expr, [](const Expr& part) { return part.is(Op::Load) && !part.operands().empty(); });
}

/// The text form's `text`, with these values for `a`, `b` and `c`.
Expr formula(const std::string& text, const std::vector<Expr>& values) {
  const auto lookup = [&](const std::string& letter, const std::vector<Expr>&) {
    return Operand{values[letter[0] - 'a']};
  };
  return simplify(parse_expr(text, {lookup}));
}

/// An operation in terms of those that DaCe has, or nothing if DaCe has it. `b` is its second operand.
std::string formula_for(Op op, const Expr& b) {
  const Type type = b.type();
  if (op == Op::FMin || op == Op::FMax) return resolution_formula(op);
  // DaCe's min and max return their second operand for a NaN or a tie.
  if (is_float(type)) return op == Op::Min ? "b if b < a else a" : op == Op::Max ? "b if b > a else a" : "";
  const int width = 8 * size_of(type);
  const std::optional<std::int64_t> constant = b.as_int();
  if ((op == Op::FloorDiv || op == Op::Mod) && constant <= 0) {
    if (!is_signed(type)) return fmt::format("0 if b == 0 else a {} b", info(op).spelling);
    return op == Op::Mod ? "0 if b == 0 or b == -1 else a % b" : "0 if b == 0 else -a if b == -1 else a // b";
  }
  if ((op == Op::Shl || op == Op::Shr) && (constant < 0 || constant >= width)) {
    if (op == Op::Shr && is_signed(type)) return fmt::format("a >> b if 0 <= b < {} else a >> {}", width, width - 1);
    return fmt::format("a {} b if 0 <= b < {} else 0", info(op).spelling, width);
  }
  return "";
}

/// Rewrites the expressions of one node, and appends the statements that they need to `out`.
class ExprLowering {
 public:
  ExprLowering(NameSupply& names, const Signs& signs, const Origin& origin, Body& out)
      : names_(names), signs_(signs), origin_(origin), out_(out) {}

  Expr value(const Expr& expr) {
    if (expr.is(Op::Load)) return memlet(expr);
    if (expr.operands().empty()) return expr;
    if (is_lazy(expr.op())) return shallow(lazy(expr));
    std::vector<Expr> operands;
    for (const Expr& operand : expr.operands()) operands.push_back(value(operand));
    return shallow(operation(expr.with_operands(std::move(operands))));
  }

  /// `hidden` says which subscripts DaCe is not to reason about.
  Expr memlet(const Expr& load, const std::function<bool(const Expr&)>& hidden = {}) {
    std::vector<Expr> subscripts = load.operands();
    for (std::size_t d = 0; d < subscripts.size(); ++d) {
      if (load.container()->shape[d].as_int() == 1) {
        subscripts[d] = Expr::integer(0);
      } else if (!is_symbolic(subscripts[d], signs_) || (hidden && hidden(subscripts[d]))) {
        subscripts[d] = stored(load.name() + "_index", value(subscripts[d]));
      }
    }
    return load.with_operands(std::move(subscripts));
  }

  /// A bound or a condition.
  Expr control(const std::string& name, const Expr& expr) {
    return is_symbolic(expr, signs_) ? expr : stored(name, value(expr));
  }

  void assign(const Expr& target, const Expr& expr) { write(out_, target, value(expr)); }

 private:
  void write(Body& body, const Expr& target, const Expr& expr) const {
    body.nodes.push_back(make_node(origin_, Tasklet{target, expr}));
  }

  Expr scalar(const std::string& name, Type type) {
    return Expr::load(out_.locals.emplace_back(make_transient(names_.fresh(name), type)));
  }

  Expr stored(const std::string& name, const Expr& expr) {
    Expr result = scalar(name, expr.type());
    write(out_, result, expr);
    return result;
  }

  /// In a form that is cheap to repeat.
  Expr shared(const Expr& expr) { return depth_of(expr) == 1 ? expr : stored("value", expr); }
  Expr shallow(const Expr& expr) { return depth_of(expr) < kDeepestTasklet ? expr : stored("value", expr); }

  /// An operand that is not evaluated may be out of bounds, so the statements that it needs go under a branch.
  Expr lazy(const Expr& expr) {
    std::vector<Expr> operands{value(expr.operand(0))};
    std::vector<Body> arms(2);
    for (std::size_t i = 1; i < expr.operands().size(); ++i) {
      Body& place = reads_array(expr.operand(i)) ? arms[i - 1] : out_;
      operands.push_back(ExprLowering(names_, signs_, origin_, place).value(expr.operand(i)));
    }
    if (arms[0].nodes.empty() && arms[1].nodes.empty()) return expr.with_operands(std::move(operands));
    Expr result = scalar("value", expr.type());
    write(arms[0], result, operands[1]);
    write(arms[1], result, expr.is(Op::Select) ? operands[2] : Expr::boolean(expr.is(Op::Or)));
    if (expr.is(Op::Or)) std::swap(arms[0], arms[1]);
    const Expr condition = is_symbolic(operands[0], signs_) ? operands[0] : stored("condition", operands[0]);
    out_.nodes.push_back(make_node(origin_, Branch{condition, std::move(arms[0]), std::move(arms[1])}));
    return result;
  }

  Expr operation(const Expr& expr) {
    if (expr.operands().size() != 2) return expr;
    const Expr& a = expr.operand(0);
    const Expr& b = expr.operand(1);
    if (expr.is(Op::PowInt)) return b.is(Op::Constant) ? constant_power(a, b.value().as_int()) : power(a, b);
    if (expr.is(Op::FloorDiv) || expr.is(Op::Mod)) {
      if (is_float(expr.type())) return real_division(expr);
      if (is_symbolic(b, signs_) && signs_.is_nonnegative(b - 1)) return expr;
    }
    const std::string text = formula_for(expr.op(), b);
    return text.empty() ? expr : formula(text, {shared(a), shared(b)});
  }

  /// DaCe's own takes the floor of the rounded quotient, which may be one too high.
  Expr real_division(const Expr& expr) {
    const Expr a = shared(expr.operand(0));
    const Expr b = shared(expr.operand(1));
    const Expr rest = stored("rest", Expr::make(Op::Fmod, {a, b}));
    if (expr.is(Op::Mod))
      return formula("copysign(0, b) if c == 0 else c + b if (c < 0) != (b < 0) else c", {a, b, rest});
    const Expr quotient =
        stored("quotient", formula("(a - c) / b - 1 if c != 0 and (c < 0) != (b < 0) else (a - c) / b", {a, b, rest}));
    return formula("a / b if b == 0 else copysign(0, a / b) if c == 0 else round(c)", {a, b, quotient});
  }

  /// DaCe multiplies from left to right, which beyond a cube rounds differently from squaring.
  Expr constant_power(Expr base, std::int64_t exponent) {
    const Type type = base.type();
    if (exponent == 2 || exponent == 3) return Expr::make(Op::PowInt, {base, Expr::integer(exponent)});
    if (exponent <= 0 && (exponent == 0 || !is_float(type)))
      return converted(type, Expr::integer(exponent == 0 ? 1 : 0));
    Expr result;
    const auto bits = static_cast<std::uint64_t>(exponent);
    for (std::uint64_t rest = exponent < 0 ? 0 - bits : bits; rest != 0; rest >>= 1U) {
      if (rest > 1) base = shared(base);
      if ((rest & 1U) != 0) result = result ? shallow(Expr::make(Op::Mul, {result, base})) : base;
      base = Expr::make(Op::Mul, {base, base});
    }
    return exponent < 0 ? formula("1 / a", {result}) : result;
  }

  Expr power(const Expr& first_base, const Expr& first_exponent) {
    const Expr exponent = shared(first_exponent);
    const Expr base = stored("base", first_base);
    const Expr bits = stored("bits", formula("-u64(a) if a < 0 else u64(a)", {exponent}));
    const Expr result = stored("power", converted(base.type(), Expr::integer(1)));
    const Expr more = stored("condition", formula("a != 0", {bits}));
    Body step;
    write(step, result, formula("a * b if c & 1 != 0 else a", {result, base, bits}));
    write(step, base, formula("a * a", {base}));
    write(step, bits, formula("a >> 1", {bits}));
    write(step, more, formula("a != 0", {bits}));
    out_.nodes.push_back(make_node(origin_, While{more, std::move(step)}));
    return formula(is_float(base.type()) ? "1 / a if b < 0 else a" : "0 if b < 0 else a", {result, exponent});
  }

  NameSupply& names_;
  const Signs& signs_;
  const Origin& origin_;
  Body& out_;
};

/// DaCe's maps only ascend.
Loop ascending(Loop map) {
  if (map.step == -1) {
    const Expr first = map.end + 1;
    map.end = std::exchange(map.begin, first) + 1;
  } else {
    map.body = substitute(map.body, {{map.index, -Expr::variable(map.index)}});
    map.begin = -map.begin;
    map.end = -map.end;
  }
  map.step = -map.step;
  return map;
}

/// DaCe's MatMul tells its operands' roles by their shapes, less the dimensions of length 1.
bool has_library_node(const MatMul& product, const Signs& signs) {
  const auto is_plain_extent = [&](const Expr& extent) {
    return is_symbolic(extent, signs) && extent.as_int().value_or(2) > 1 && signs.is_nonnegative(extent);
  };
  const auto is_plain_view = [&](const MatrixView& view) {
    return view.row_dim < view.column_dim &&
           std::ranges::all_of(view.origin.operands(), [&](const Expr& at) { return is_symbolic(at, signs); });
  };
  return is_plain_extent(product.rows) && is_plain_extent(product.columns) && is_plain_extent(product.depth) &&
         is_plain_view(product.a) && is_plain_view(product.b) && is_plain_view(product.c);
}

void check_layout(const Container& container, const Signs& signs) {
  for (const auto* exprs : {&container.shape, &container.strides}) {
    for (const Expr& expr : *exprs) {
      if (is_symbolic(expr, signs)) continue;
      throw Error(container.location,
                  fmt::format("'{}' in the layout of '{}' cannot be exported to DaCe, which takes only sums, products, "
                              "min, max, 32-bit constants, and division by what is known to be positive",
                              to_string(expr), container.name));
    }
  }
}

class Lowering {
 public:
  explicit Lowering(const Program& program)
      : names_(program), symbols_(program.symbols.begin(), program.symbols.end()) {}

  Body body(const Body& source, const Signs& signs) {
    Body out{source.locals, {}};
    for (const NodePtr& node : source.nodes) {
      const NodePtr simple = map_exprs(node, [](const Expr& expr, Use) { return simplify(expr); });
      Spot spot{node->origin, signs, out, {names_, signs, node->origin, out}};
      std::visit([&](const auto& kind) { lower(kind, spot); }, simple->kind);
    }
    return out;
  }

 private:
  struct Spot {
    const Origin& origin;
    const Signs& signs;
    Body& out;
    ExprLowering exprs;

    void add(NodeKind kind) const { out.nodes.push_back(make_node(origin, std::move(kind))); }
    [[noreturn]] void refuse(const std::string& construct) const {
      throw Error(origin.location, construct + " cannot be exported to DaCe");
    }
  };

  /// DaCe takes `a[i + j]` for a different element in each iteration, and would update it without an atomic.
  bool mixes_indices(const Expr& subscript) const {
    std::set<std::string> indices;
    for_each_part(subscript, [&](const Expr& part) {
      if (part.is(Op::Variable) && !symbols_.contains(part.name())) indices.insert(part.name());
    });
    return indices.size() > 1;
  }

  void lower(const Tasklet& tasklet, Spot& spot) const {
    const bool rounds = is_float(tasklet.value.type()) && (tasklet.resolve == Op::Add || tasklet.resolve == Op::Mul);
    if (tasklet.tree_depth > 0 && rounds) {
      spot.refuse(
          fmt::format("the tree order of the reduction into '{}', which --fp exact asks for,", tasklet.target.name()));
    }
    const Expr value = spot.exprs.value(tasklet.value);
    const auto hidden = [&](const Expr& subscript) { return tasklet.resolve && mixes_indices(subscript); };
    spot.add(Tasklet{spot.exprs.memlet(tasklet.target, hidden), value, tasklet.resolve});
  }

  void lower(const Loop& source, Spot& spot) {
    Loop loop = source;
    if (loop.is_map() && loop.step < 0) loop = ascending(loop);
    loop.body = body(loop.body, spot.signs.inside(loop));
    if (loop.body.nodes.empty()) return;
    loop.begin = spot.exprs.control(loop.index + "_begin", loop.begin);
    loop.end = spot.exprs.control(loop.index + "_end", loop.end);
    spot.add(std::move(loop));
  }

  void lower(const While& loop, Spot& spot) {
    While result{spot.exprs.control("condition", loop.condition), body(loop.body, spot.signs)};
    if (result.condition.is(Op::Load)) {
      ExprLowering(names_, spot.signs, spot.origin, result.body).assign(result.condition, loop.condition);
    }
    spot.add(std::move(result));
  }

  void lower(const Branch& branch, Spot& spot) {
    Body then = body(branch.then, spot.signs);
    Body otherwise = body(branch.otherwise, spot.signs);
    if (then.nodes.empty() && otherwise.nodes.empty()) return;
    spot.add(Branch{spot.exprs.control("condition", branch.condition), std::move(then), std::move(otherwise)});
  }

  void lower(const MatMul& product, Spot& spot) {
    if (has_library_node(product, spot.signs)) return spot.add(product);
    append(spot.out, body(body_of({product_as_loops(spot.origin, product, LoopKind::For, names_)}), spot.signs));
  }

  void lower(const Pack& pack, Spot& spot) { append(spot.out, body(pack.members, spot.signs)); }
  static void lower(const Break& jump, Spot& spot) { spot.add(jump); }
  static void lower(const Call& call, Spot& spot) { spot.refuse("the call of '" + call.function + "'"); }
  static void lower(const Barrier& /*unused*/, Spot& spot) { spot.refuse("a barrier"); }
  static void lower(const Transfer& /*unused*/, Spot& spot) { spot.refuse("a transfer"); }

  NameSupply names_;
  std::set<std::string> symbols_;
};

}  // namespace

Program lowered(const Program& program) {
  Program result = with_plain_names(program);
  const Signs signs(result);
  for (const ContainerPtr& argument : result.arguments) check_layout(*argument, signs);
  for_each_local(result.body, [&](const ContainerPtr& local) { check_layout(*local, signs); });
  result.body = Lowering(result).body(result.body, signs);
  return result;
}

}  // namespace sdfuse::core::dace
