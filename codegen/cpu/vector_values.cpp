#include "codegen/cpu/vector_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/estimate/prices.h"
#include "analysis/estimate/strides.h"
#include "graph/kinds.h"
#include "graph/linear.h"
#include "graph/make.h"
#include "passes/tuning.h"

namespace sdfuse::core {
namespace {

constexpr std::int64_t kLargestVectorPower = 64;

std::string with_wrapping(Type type, const std::string& value) {
  return fmt::format("sdf_v::of<uint{}_t>({})", 8 * size_of(type), value);
}

bool needs_own_mask(const Expr& expr) {
  return any_part(expr, [](const Expr& part) {
    return (part.is(Op::Load) && !part.operands().empty()) || is_math_function(part.op());
  });
}

}  // namespace

VectorValues::VectorValues(const Loop& map, const Uniformity& uniformity, Identifiers& names, ExprPrinter& exprs,
                           CpuMath& math, Writer& out)
    : map_(map),
      uniformity_(uniformity),
      effects_(Effects::with_locals(map.body, [](const Container&) { return false; })),
      all_lanes_{names.fresh("lanes"), true, true},
      names_(names),
      exprs_(exprs),
      math_(math),
      out_(out) {
  for (const NodePtr& node : map.body.nodes) {
    for_each_expr(*node, [&](const Expr& expr, Use use) {
      if (is_loop(*node)) return;
      note_sure_loads(expr);
      if (writes(use) && surely_touched_.contains(expr)) surely_written_.insert(expr);
    });
  }
}

void VectorValues::note_sure_loads(const Expr& expr) {
  if (is_lazy(expr.op())) return note_sure_loads(expr.operand(0));
  for (const Expr& operand : expr.operands()) note_sure_loads(operand);
  if (expr.is(Op::Load) && std::ranges::none_of(expr.operands(), &Expr::has_load)) surely_touched_.insert(expr);
}

std::string VectorValues::type_of(Type type) {
  return type == Type::Bool ? "sdf_v::mask" : fmt::format("sdf_v::of<{}>", c_type(type));
}

std::string VectorValues::picked(const std::string& mask, const std::string& then, const std::string& otherwise) {
  return fmt::format("sdf_v::pick({}, {}, {})", mask, then, otherwise);
}

std::string VectorValues::named(const std::string& stem, Type type, const std::string& value) {
  std::string name = names_.fresh(stem);
  out_.line(fmt::format("[[maybe_unused]] const {} {} = {};", type_of(type), name, value));
  return name;
}

std::string VectorValues::scalar(const Expr& expr, const Mask& mask) {
  std::string value = fmt::format("{}({})", c_type(expr.type()), exprs_.value(expr));
  if (mask.has_any || !has_array_load(expr)) return value;
  return fmt::format("(sdf_v::any({}) ? {} : {}())", mask.name, value, c_type(expr.type()));
}

std::string VectorValues::vector(const Expr& expr, const Mask& mask) {
  if (uniformity_.is_uniform(expr)) {
    const std::string value = scalar(expr, mask);
    return expr.type() == Type::Bool ? fmt::format("(sdf_v::mask{{}} - {})", "int(" + value + ")")
                                     : fmt::format("sdf_v::all({})", value);
  }
  if (const std::string* name = name_of_known(expr)) return *name;
  if (expr.is(Op::Variable)) return fmt::format("(sdf_v::number() + {})", names_[expr.name()]);
  if (expr.is(Op::Load)) return load(expr, mask);
  if (expr.is(Op::Cast)) return cast(expr, mask);
  if (is_lazy(expr.op())) return choice(expr, mask);
  if (is_math_function(expr.op())) return call(expr, mask);
  std::string text = arithmetic(expr, mask);
  return text.empty() ? lane_by_lane(expr, mask) : text;
}

bool VectorValues::is_contiguous(const Expr& memlet) const {
  const auto line = slope_in(element_offset(memlet), map_.index);
  return line && line->slope.as_int() == 1 && uniformity_.is_uniform(line->rest) && !uniformity_.is_gather(memlet);
}

std::string VectorValues::load(const Expr& memlet, const Mask& mask) {
  if (uniformity_.is_local(memlet.name())) return names_[memlet.name()];
  const bool is_flag = memlet.type() == Type::Bool;
  std::string values;
  if (is_contiguous(memlet) && (mask.has_any || std::ranges::none_of(memlet.operands(), has_array_load))) {
    const std::string address = exprs_.address(memlet);
    values = fmt::format("sdf_v::load({}, {})", surely_touched_.contains(memlet) ? all_lanes_.name : mask.name,
                         is_flag ? "reinterpret_cast<const uint8_t*>(" + address + ")" : address);
  } else {
    values = gather(memlet, mask);
  }
  return is_flag ? fmt::format("sdf_v::holds({} != 0)", values) : values;
}

// Compilers would add the shared part for each lane.
VectorValues::Offset VectorValues::offset_of(const Expr& memlet) const {
  LinearForm own = LinearForm::of(element_offset(memlet));
  LinearForm shared = own;
  const auto is_shared = [&](const LinearForm::Term& term) {
    return uniformity_.is_uniform(term.atom) && !has_array_load(term.atom);
  };
  std::erase_if(own.terms, is_shared);
  std::erase_if(shared.terms, std::not_fn(is_shared));
  own.constant = 0;
  const bool is_in_rows = std::ranges::count(own.terms, LinearForm::Term{index_of(map_), 1}) > 0;
  return {shared.to_expr(), own.to_expr(), is_in_rows && uniformity_.is_gather(memlet) && memlet.type() != Type::Bool};
}

std::string VectorValues::in_rows(const Expr& memlet, const Mask& mask) {
  const Offset offset = offset_of(memlet);
  if (!offset.is_in_rows) return "";
  const std::string rows = vector(offset.own - index_of(map_), mask);
  return fmt::format("{}, {}, {}, {}", mask.name, names_[memlet.name()], exprs_.index(offset.shared + index_of(map_)),
                     rows);
}

std::string VectorValues::gather(const Expr& memlet, const Mask& mask) {
  const std::string& array = names_[memlet.name()];
  if (const std::string place = in_rows(memlet, mask); !place.empty())
    return remembered(memlet, array + "_gathered", "sdf_v::load_in_rows(" + place + ")", mask);
  const Offset offset = offset_of(memlet);
  const bool is_flag = memlet.type() == Type::Bool;
  std::string values = fmt::format(
      "sdf_v::gather({}, {}, {}, {})", mask.name, is_flag ? "reinterpret_cast<const uint8_t*>(" + array + ")" : array,
      exprs_.index(offset.shared), for_one_lane([&] { return fmt::format("return {};", exprs_.index(offset.own)); }));
  return is_flag ? values : remembered(memlet, array + "_gathered", values, mask);
}

// Compilers do not share what is computed one lane at a time.
std::string VectorValues::remembered(const Expr& expr, const std::string& stem, const std::string& value,
                                     const Mask& mask) {
  if (!mask.is_of_body || effects_.changes(expr)) return value;
  return known_.emplace_back(expr, named(stem, expr.type(), value)).second;
}

const std::string* VectorValues::name_of_known(const Expr& expr) const {
  const auto found = std::ranges::find(known_, expr, &std::pair<Expr, std::string>::first);
  return found == known_.end() ? nullptr : &found->second;
}

void VectorValues::in_scope(const std::function<void()>& print) {
  const std::size_t outside = known_.size();
  print();
  known_.resize(outside);
}

std::string VectorValues::for_one_lane(const std::function<std::string()>& print, const std::vector<Expr>& parts,
                                       const std::vector<std::string>& values) {
  const ExprPrinter::Override outer = exprs_.current_override();
  // By value, since a vector that is subscripted by a variable lives in memory.
  std::vector<std::string> captures{"&"};
  const auto lane_of = [&](const std::string& name, Type type) {
    if (std::ranges::count(captures, name) == 0) captures.push_back(name);
    return type == Type::Bool ? fmt::format("({}[sdf_lane] != 0)", name) : name + "[sdf_lane]";
  };
  exprs_.set_override([&](const Expr& expr) -> std::optional<std::string> {
    if (const auto part = std::ranges::find(parts, expr); part != parts.end())
      return lane_of(values[part - parts.begin()], expr.type());
    if (const std::string* name = expr.is(Op::Load) ? nullptr : name_of_known(expr)) return lane_of(*name, expr.type());
    if (expr.is(Op::Variable) && expr.name() == map_.index) return fmt::format("({} + sdf_lane)", names_[map_.index]);
    if (expr.is(Op::Load) && uniformity_.is_local(expr.name()) && !uniformity_.is_uniform(expr))
      return lane_of(names_[expr.name()], expr.type());
    return outer ? outer(expr) : std::nullopt;
  });
  const std::string code = print();
  exprs_.set_override(outer);
  return fmt::format("[{}]([[maybe_unused]] int sdf_lane) sdf_inline {{ {} }}", joined(captures), code);
}

std::string VectorValues::cast(const Expr& expr, const Mask& mask) {
  const Expr& operand = expr.operand(0);
  const std::string value = vector(operand, mask);
  if (expr.type() == Type::Bool) return fmt::format("sdf_v::holds({} != 0)", value);
  if (operand.type() != Type::Bool) return fmt::format("sdf_v::as<{}>({})", c_type(expr.type()), value);
  const auto number = [&](int n) { return vector(Expr::constant(convert(Value::integer(n), expr.type())), mask); };
  return picked(value, number(1), number(0));
}

// The value in the lanes of `mask` where `condition` holds.
std::string VectorValues::arm(const Expr& expr, const Mask& mask, const std::string& condition) {
  if (!needs_own_mask(expr)) return vector(expr, mask);
  const std::string lanes = named("lanes", Type::Bool, fmt::format("{} & {}", mask.name, condition));
  if (cost_of(expr) < tuning::kLeastSkippedCost) return vector(expr, {lanes});
  std::string value = names_.fresh("arm");
  out_.line(fmt::format("{} {}{{}};", type_of(expr.type()), value));
  out_.open(fmt::format("if (sdf_v::any({}))", lanes));
  out_.line(fmt::format("{} = {};", value, vector(expr, {lanes, true})));
  out_.close();
  return value;
}

std::string VectorValues::choice(const Expr& expr, const Mask& mask) {
  std::string condition = vector(expr.operand(0), mask);
  if (std::any_of(expr.operands().begin() + 1, expr.operands().end(), needs_own_mask))
    condition = named("holds", Type::Bool, condition);
  const std::string second = arm(expr.operand(1), mask, expr.is(Op::Or) ? "~" + condition : condition);
  if (!expr.is(Op::Select)) return fmt::format("({} {} {})", condition, expr.is(Op::Or) ? '|' : '&', second);
  return picked(condition, second, arm(expr.operand(2), mask, "~" + condition));
}

std::string VectorValues::call(const Expr& expr, const Mask& mask) {
  if (const Expr plain = math_.as_arithmetic(expr)) return vector(plain, mask);
  const std::string function = math_.on_vectors(expr);
  if (function.empty()) return lane_by_lane(expr, mask);
  // The library takes a slow path if any lane has a special argument.
  const std::string harmless = vector(Expr::real(1, expr.type()), mask);
  const double power = expr.is(Op::Pow) && expr.operand(1).is(Op::Constant) ? expr.operand(1).value().as_real() : 0;
  if (power > 0 && power != std::floor(power)) {
    // Zero is special too, and it is what most of a field such as rain holds.
    const std::string base = named("base", expr.type(), vector(expr.operand(0), mask));
    const std::string counts = named("nonzero", Type::Bool, fmt::format("{} & sdf_v::holds({} != 0)", mask.name, base));
    const std::string zero = vector(Expr::real(0, expr.type()), mask);
    const std::string raised =
        fmt::format("{}({}, {})", function, picked(counts, base, harmless), vector(expr.operand(1), mask));
    return fmt::format("(sdf_v::any({}) ? {} : {})", counts, picked(counts, raised, zero), zero);
  }
  std::vector<std::string> operands;
  for (const Expr& operand : expr.operands()) {
    const std::string value = vector(operand, mask);
    operands.push_back(uniformity_.is_uniform(operand) ? value : picked(mask.name, value, harmless));
  }
  return fmt::format("{}({})", function, joined(operands));
}

std::string VectorValues::infix(const Expr& expr, const Mask& mask) {
  const auto side = [&](const Expr& operand) {
    const bool may_be_scalar = is_float(operand.type()) && uniformity_.is_uniform(operand);
    if (may_be_scalar && operand.operands().empty()) return "(" + exprs_.value(operand) + ")";
    return may_be_scalar ? scalar(operand, mask) : vector(operand, mask);
  };
  const std::string left = side(expr.operand(0));
  return fmt::format("({} {} {})", left, info(expr.op()).spelling, side(expr.operand(1)));
}

// Empty if vectors have no such operation.
std::string VectorValues::arithmetic(const Expr& expr, const Mask& mask) {
  const Op op = expr.op();
  const Type type = expr.operand(0).type();
  const auto first = [&] { return vector(expr.operand(0), mask); };
  if (is_comparison(op)) return type == Type::Bool ? "" : "sdf_v::holds" + infix(expr, mask);
  if (op == Op::Not || op == Op::BitNot) return "(~" + first() + ")";
  if (op == Op::BitAnd || op == Op::BitOr || op == Op::BitXor) return infix(expr, mask);
  if (op == Op::Min || op == Op::Max) {
    const std::string left = first();
    return fmt::format("{}({}, {})", exprs_.helpers().use(op == Op::Min ? Helper::Min : Helper::Max), left,
                       vector(expr.operand(1), mask));
  }
  if (!is_float(type)) return on_integers(expr, mask);
  if (op >= Op::Add && op <= Op::Div) return infix(expr, mask);
  if (op == Op::Neg) return "(-" + first() + ")";
  if (op == Op::Abs) return "sdf_v::magnitude(" + first() + ")";
  if (op == Op::Sqrt) return fmt::format("sdf_v::root<{}>({})", c_type(type), first());
  const std::int64_t power = op == Op::PowInt ? expr.operand(1).as_int().value_or(0) : 0;
  if (power == 0 || power > kLargestVectorPower || power < -kLargestVectorPower) return "";
  const std::string one = vector(Expr::real(1, type), mask);
  const std::string raised = fmt::format("{}<{}, {}>({}, {})", exprs_.helpers().use(Helper::Raise), type_of(type),
                                         std::abs(power), first(), one);
  return power > 0 ? raised : fmt::format("({} / {})", one, raised);
}

std::string VectorValues::on_integers(const Expr& expr, const Mask& mask) {
  const Op op = expr.op();
  const Type type = expr.type();
  const auto wrapping = [&](std::size_t position) { return with_wrapping(type, vector(expr.operand(position), mask)); };
  if (op == Op::Neg) return fmt::format("{}(-{})", type_of(type), wrapping(0));
  if (op >= Op::Add && op <= Op::Mul) {
    const std::string left = wrapping(0);
    return fmt::format("{}({} {} {})", type_of(type), left, info(op).spelling, wrapping(1));
  }
  const std::int64_t constant = op == Op::Abs ? -1 : expr.operand(1).as_int().value_or(-1);
  if (constant < 0) return "";
  const bool is_shift = (op == Op::Shl || op == Op::Shr) && constant < 8 * size_of(type);
  if (is_shift && op == Op::Shl) return fmt::format("{}({} << {})", type_of(type), wrapping(0), constant);
  if (is_shift) return fmt::format("({} >> {})", vector(expr.operand(0), mask), constant);
  const auto divisor = static_cast<std::uint64_t>(constant);
  if (!std::has_single_bit(divisor)) return "";
  if (op == Op::FloorDiv) return fmt::format("({} >> {})", vector(expr.operand(0), mask), std::countr_zero(divisor));
  return op == Op::Mod ? infix(Expr::make(Op::BitAnd, {expr.operand(0), Expr::integer(constant - 1, type)}), mask) : "";
}

// Cheap operations run in all lanes, where the compiler may find a vector form after all.
std::string VectorValues::lane_by_lane(const Expr& expr, const Mask& mask) {
  std::vector<Expr> parts;
  std::vector<std::string> values;
  for (const Expr& operand : expr.operands()) {
    if (uniformity_.is_uniform(operand) && !has_array_load(operand)) continue;
    parts.push_back(operand);
    values.push_back(named("operand", operand.type(), vector(operand, mask)));
  }
  const bool is_flag = expr.type() == Type::Bool;
  const std::string_view type = is_flag ? "uint8_t" : c_type(expr.type());
  const std::string code =
      for_one_lane([&] { return fmt::format("return {}({});", type, exprs_.value(expr)); }, parts, values);
  const std::string result = info(expr.op()).cost < tuning::kLeastSkippedCost
                                 ? fmt::format("sdf_v::each<{}>({})", type, code)
                                 : fmt::format("sdf_v::some<{}>({}, {})", type, mask.name, code);
  return is_flag ? fmt::format("sdf_v::holds({} != 0)", result) : remembered(expr, "result", result, mask);
}

}  // namespace sdfuse::core
