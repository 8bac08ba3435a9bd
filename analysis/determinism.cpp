#include "analysis/determinism.h"

#include <algorithm>
#include <array>

#include "analysis/analyses.h"
#include "analysis/dependence.h"
#include "analysis/updates.h"
#include "graph/traverse.h"

namespace sdfuse::core {
namespace {

struct KnownError {
  Op function;
  int cuda_f32;
  int cuda_f64;
  int glibc;
};

// The figures that NVIDIA and glibc (for x86-64) publish. Where releases differ, the larger one.
constexpr auto kKnownErrors = std::to_array<KnownError>({
    {Op::Pow, 8, 2, 1},   {Op::Exp, 2, 1, 1},   {Op::Exp2, 2, 1, 1},    {Op::Expm1, 1, 1, 1},    {Op::Log, 1, 1, 1},
    {Op::Log2, 1, 1, 2},  {Op::Log10, 2, 1, 2}, {Op::Log1p, 1, 1, 1},   {Op::Cbrt, 1, 1, 4},     {Op::Hypot, 3, 2, 1},
    {Op::Erf, 2, 2, 1},   {Op::Erfc, 4, 5, 5},  {Op::Gamma, 11, 10, 9}, {Op::LogGamma, 6, 4, 7}, {Op::Sin, 2, 2, 1},
    {Op::Cos, 2, 2, 1},   {Op::Tan, 4, 2, 1},   {Op::Asin, 4, 2, 1},    {Op::Acos, 3, 2, 1},     {Op::Atan, 2, 2, 1},
    {Op::Atan2, 3, 2, 2}, {Op::Sinh, 3, 2, 2},  {Op::Cosh, 2, 1, 2},    {Op::Tanh, 2, 1, 2},     {Op::Asinh, 3, 3, 2},
    {Op::Acosh, 4, 3, 2}, {Op::Atanh, 3, 2, 2},
});
static_assert(kKnownErrors.size() == static_cast<std::size_t>(Op::Atanh) - static_cast<std::size_t>(Op::Pow) + 1);
constexpr int kVectorError = 4;

int members_updating(const Pack& pack, const std::string& container) {
  return static_cast<int>(std::ranges::count_if(pack.members.nodes, [&](const NodePtr& member) {
    return any_node(*member, [&](const Node& node) {
      const auto* tasklet = node.as<Tasklet>();
      return tasklet != nullptr && tasklet->resolve && tasklet->target.name() == container;
    });
  }));
}

class Survey {
 public:
  Survey(const Program& program, bool is_fast) : analyses_(program), is_fast_(is_fast) { visit(program.body, {}); }

  std::vector<Liberty> take() && { return std::move(found_); }

 private:
  struct Enclosing {
    NodePtr node;
    Facts facts;
  };

  void visit(const Body& body, const Facts& facts) {
    for (const NodePtr& node : body.nodes) {
      for_each_expr(*node, [&](const Expr& expr, Use) {
        for_each_part(expr, [&](const Expr& part) { visit(part, node->origin); });
      });
      if (const auto* tasklet = node->as<Tasklet>()) visit(*tasklet, node->origin);
      if (const auto* product = node->as<MatMul>()) {
        note({Freedom::Order, Op::Add, "matmul", product->c.origin.type()}, node->origin);
      }
      if (const auto* call = node->as<Call>())
        note({.freedom = Freedom::Foreign, .spelling = call->function}, node->origin);
      around_.push_back({node, facts});
      for (const Body* inner : bodies_of(*node)) visit(*inner, facts_inside(facts, *node, *inner));
      around_.pop_back();
    }
  }

  void visit(const Expr& part, const Origin& origin) {
    const bool contracts = is_fast_ && is_float(part.type()) && (part.is(Op::Add) || part.is(Op::Sub));
    if (!contracts && !is_math_function(part.op())) return;
    note({contracts ? Freedom::Contraction : Freedom::Library, part.op(), std::string(info(part.op()).spelling),
          part.type()},
         origin);
  }

  void visit(const Tasklet& tasklet, const Origin& origin) {
    const Type type = tasklet.target.type();
    if (is_fast_ && tasklet.resolve == Op::Add && is_float(type))
      note({Freedom::Contraction, Op::Add, "+", type}, origin);
    const std::optional<Op> op = tasklet.resolve ? tasklet.resolve : accumulation_of(tasklet);
    if (op && rounds(*op, type) && has_open_order(tasklet)) {
      note({Freedom::Order, *op, std::string(info(*op).spelling) + "=", type}, origin);
    }
  }

  // Whether updates of one element come from iterations or members whose order nothing fixes.
  bool has_open_order(const Tasklet& tasklet) {
    const Container& target = *tasklet.target.container();
    for (auto outer = around_.rbegin(); outer != around_.rend(); ++outer) {
      const Node& node = *outer->node;
      if (std::ranges::any_of(bodies_of(node), [&](const Body* body) { return declares(*body, target); })) break;
      if (outer - around_.rbegin() < tasklet.tree_depth) continue;
      if (const auto* pack = node.as<Pack>(); pack && tasklet.resolve && members_updating(*pack, target.name) > 1)
        return true;
      const auto* loop = node.as<Loop>();
      const bool is_unordered = loop != nullptr && (loop->is_map() ? tasklet.resolve.has_value() : is_fast_);
      if (is_unordered && iterations_collide(analyses_, outer->facts, outer->node, target)) return true;
    }
    return false;
  }

  static bool declares(const Body& body, const Container& container) {
    return std::ranges::find(body.locals, container.name, &Container::name) != body.locals.end();
  }

  void note(Liberty liberty, const Origin& origin) {
    auto known = std::ranges::find_if(found_, [&](const Liberty& other) {
      return other.freedom == liberty.freedom && other.spelling == liberty.spelling && other.type == liberty.type;
    });
    if (known == found_.end()) known = found_.insert(known, std::move(liberty));
    known->occurrences.push_back(origin);
  }

  Analyses analyses_;
  bool is_fast_;
  std::vector<Enclosing> around_;
  std::vector<Liberty> found_;
};

}  // namespace

std::vector<Liberty> find_liberties(const Program& program, bool is_fast) { return Survey(program, is_fast).take(); }

LibraryError library_error(Op function, Type type) {
  const auto* known = std::ranges::find(kKnownErrors, function, &KnownError::function);
  if (known == kKnownErrors.end()) throw InternalError("no error bound for " + std::string(info(function).spelling));
  return {type == Type::F32 ? known->cuda_f32 : known->cuda_f64, known->glibc,
          has_vector_form(function) ? std::max(known->glibc, kVectorError) : known->glibc};
}

bool has_vector_form(Op function) { return function != Op::Gamma && function != Op::LogGamma; }

}  // namespace sdfuse::core
