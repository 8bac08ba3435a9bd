#include "api/algorithms/lower.h"

#include <fmt/core.h>

#include <limits>
#include <map>
#include <set>

#include "api/algorithms/formulas.h"
#include "api/algorithms/scans.h"
#include "graph/algebra.h"
#include "graph/print.h"

namespace sdfuse::core::arrays {
namespace {

using Step = Structure::Step;
using Exprs = std::vector<Expr>;

constexpr std::int64_t kTypicalLength = 1 << 22;
constexpr std::int64_t kTypicalBins = 4096;  // This many fit into a block's shared memory; more go to the array itself.
constexpr std::int64_t kTypicalAxis = 256;
constexpr std::int64_t kTypicalResults = kTypicalLength / kTypicalAxis;
constexpr std::int64_t kTypicalOuter = 4;  // Too few for the threads, so that they share `inner` too.

Expr row_major_position(const Exprs& shape, const Exprs& indices) {
  Expr position = indices[0];
  for (std::size_t d = 1; d < shape.size(); ++d) position = position * shape[d] + indices[d];
  return position;
}

/// An element of `array`, seen as having this shape. Its own is the same, or flat.
Expr element(const ContainerPtr& array, const Exprs& shape, const Exprs& indices) {
  return Expr::load(array, array->shape == shape ? indices : Exprs{row_major_position(shape, indices)});
}

/// The extents of an axis reduction's output and input.
struct Folding {
  Exprs out;
  Exprs x;
};

class Lowering {
 public:
  Lowering(const Structure& structure, Device device, Inner inner)
      : structure_(structure), device_(device), inner_(inner) {}

  Lowered run() && {
    choose_shapes();
    for (int operand = 0; operand < std::ssize(structure_.operands); ++operand) declare(operand);
    for (int number = 1; const Step& step : structure_.steps) write(step, number++);
    return {std::move(builder_).finish(), std::move(hints_), foldings()};
  }

 private:
  int length_of(int operand) const { return structure_.operands[operand].length; }

  Expr symbol(const std::string& name, std::int64_t least, std::int64_t typical) {
    if (hints_.emplace(name, typical).second) builder_.assume(at_least(builder_.symbol(name), Expr::integer(least)));
    return Expr::variable(name);
  }

  Folding folding_of(const Step& step) {
    const FoldingSymbols symbols(step.folding);
    const Expr outer = symbol(symbols.outer, 0, inner_ == Inner::One ? kTypicalResults : kTypicalOuter);
    const Expr axis = symbol(symbols.axis, 1, kTypicalAxis);
    if (inner_ == Inner::One) return {{outer}, {outer, axis}};
    const Expr inner = symbol(symbols.inner, 1, kTypicalResults / kTypicalOuter);
    return {{outer, inner}, {outer, axis, inner}};
  }

  // The arrays of one length take the dimensions of the axis reductions on them, if all agree, so that every subscript
  // is affine and their maps line up with those reductions. The others are flat.
  void choose_shapes() {
    std::set<int> flat;
    std::set<int> folded;
    const auto ask = [&](int operand, const Exprs& shape) {
      if (shapes_.try_emplace(length_of(operand), shape).first->second != shape) flat.insert(length_of(operand));
    };
    for (const Step& step : structure_.steps) {
      const std::vector<int>& operands = step.operands;
      switch (family_of(step.function)) {
        case Family::Map: break;
        case Family::Whole: ask(operands[0], {Expr::integer(1)}); break;
        case Family::Axis: {
          const Folding folding = folding_of(step);
          ask(operands[0], folding.out);
          ask(operands[1], folding.x);
          folded.insert(length_of(operands[1]));
          break;
        }
        case Family::Scan: flat.insert(length_of(operands[0])); break;
        case Family::Compact:
          flat.insert({length_of(operands[0]), length_of(operands[1])});
          ask(operands[3], {Expr::integer(1)});
          break;
        case Family::Histogram:
          ask(operands[0], {symbol(length_symbol(length_of(operands[0])), 1, kTypicalBins)});
          break;
      }
    }
    // A whole sum's order lets it share no loop with those reductions, and its runs cut across their rows.
    for (const Step& step : structure_.steps) {
      if (step.function != Function::Sum || !folded.contains(length_of(step.operands[1]))) continue;
      flat.insert(length_of(step.operands[1]));
    }
    for (const int length : flat) shapes_.erase(length);
  }

  std::vector<std::optional<int>> foldings() const {
    std::map<std::string, int> by_outer_extent;
    std::vector<std::optional<int>> result;
    for (const Step& step : structure_.steps) {
      if (family_of(step.function) == Family::Axis) by_outer_extent[FoldingSymbols(step.folding).outer] = step.folding;
    }
    for (const Step& step : structure_.steps) {
      const Family family = family_of(step.function);
      const Exprs& shape = arrays_[step.operands[family == Family::Map ? 0 : 1]]->shape;
      std::optional<int>& folding = result.emplace_back();
      if (const auto found = by_outer_extent.find(to_string(shape[0])); found != by_outer_extent.end())
        folding = found->second;
      if (family == Family::Axis) folding = step.folding;
    }
    return result;
  }

  void declare(int number) {
    const Structure::Operand& operand = structure_.operands[number];
    Exprs& shape = shapes_[operand.length];
    if (shape.empty()) shape = {symbol(length_symbol(operand.length), 0, kTypicalLength)};
    Role role = operand.is_read_first ? Role::InOut : Role::Out;
    if (!operand.is_written) role = Role::In;
    if (operand.is_scratch) role = Role::Transient;
    arrays_.push_back(
        builder_.declare({.name = name_of(structure_, number), .type = operand.type, .shape = shape, .role = role}));
  }

  void write(const Step& step, int number) {
    builder_.set_location({std::make_shared<const std::string>(name_of(step.function)), number});
    std::vector<ContainerPtr> arrays;
    for (const int operand : step.operands) {
      arrays.push_back(arrays_[operand]);
      const Structure::Operand& use = structure_.operands[operand];
      if (use.is_scratch && use.is_read_first && cleared_.insert(operand).second) clear(arrays.back());
    }
    Exprs scalars;
    for (const Type type : step.scalars) {
      const std::string name = fmt::format("{}{}_scalar{}", name_of(step.function), number, scalars.size() + 1);
      scalars.push_back(Expr::load(builder_.argument(Role::In, name, type)));
    }
    ScanWriter scans(builder_, names_, device_);
    switch (family_of(step.function)) {
      case Family::Map: return write_map(step.function, arrays, scalars);
      case Family::Whole: return write_whole(step.function, Expr::load(arrays[0], {Expr::integer(0)}), arrays[1]);
      case Family::Axis: return write_axis(step.function, folding_of(step), arrays[0], arrays[1]);
      case Family::Scan: return scans.scan(arrays[0], arrays[1], step.function == Function::InclusiveScan);
      case Family::Compact:
        return scans.compact(arrays[0], arrays[1], arrays[2], Expr::load(arrays[3], {Expr::integer(0)}));
      case Family::Histogram: return write_histogram(arrays[0], arrays[1], scalars);
    }
  }

  void for_each_point(const Exprs& shape, const std::function<void(const Exprs&)>& body, Exprs indices = {}) {
    if (indices.size() == shape.size()) return body(indices);
    builder_.map(names_.fresh("i"), Expr::integer(0), shape[indices.size()], [&](const Expr& index) {
      indices.push_back(index);
      for_each_point(shape, body, indices);
    });
  }

  void clear(const ContainerPtr& array) {
    for_each_point(array->shape, [&](const Exprs& i) {
      builder_.assign(Expr::load(array, i), converted(array->type, Expr::integer(0)));
    });
  }

  void write_map(Function function, const std::vector<ContainerPtr>& arrays, const Exprs& scalars) {
    const ContainerPtr& out = arrays[0];
    for_each_point(out->shape, [&](const Exprs& i) {
      Point point{.type = out->type, .index = row_major_position(out->shape, i), .scalars = scalars};
      for (std::size_t input = 1; input < arrays.size(); ++input) point.inputs.push_back(Expr::load(arrays[input], i));
      builder_.assign(Expr::load(out, i), element_of(function, point));
    });
  }

  void write_whole(Function function, const Expr& result, const ContainerPtr& x) {
    const double largest =
        x->type == Type::F32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
    auto [op, start] = std::pair(Op::Add, 0.0);
    if (function == Function::Max) std::tie(op, start) = std::pair(Op::FMax, -largest);
    if (function == Function::Min) std::tie(op, start) = std::pair(Op::FMin, largest);
    builder_.assign(result, Expr::real(start, x->type));
    // Only a sum rounds. The others give the tree's bits in any order, and the schedule has faster ones.
    const int tree_depth = op == Op::Add ? static_cast<int>(x->rank()) : 0;
    for_each_point(x->shape,
                   [&, op = op](const Exprs& i) { builder_.add(Tasklet{result, Expr::load(x, i), op, tree_depth}); });
  }

  void write_axis(Function function, const Folding& folding, const ContainerPtr& out, const ContainerPtr& x) {
    const Expr& axis = folding.x[1];
    for_each_point(folding.out, [&](const Exprs& i) {
      const auto at = [&](const Expr& k) {
        Exprs indices = i;
        indices.insert(indices.begin() + 1, k);
        return element(x, folding.x, indices);
      };
      builder_.assign(element(out, folding.out, i), reduce(function, {x->type, axis, at}));
    });
  }

  /// The elements that fold into one.
  struct Row {
    Type type;
    Expr length;
    std::function<Expr(const Expr&)> at;
  };

  Expr reduce(Function function, const Row& row) {
    // FMax and FMin skip NaN, so starting there is starting at the first element.
    constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
    switch (function) {
      case Function::SumAxis: return ascending_fold(Op::Add, 0, row);
      case Function::ProdAxis: return ascending_fold(Op::Mul, 1, row);
      case Function::MeanAxis: return fold(Op::Div, {ascending_fold(Op::Add, 0, row), converted(row.type, row.length)});
      case Function::MaxAxis: return ascending_fold(Op::FMax, kNone, row);
      case Function::MinAxis: return ascending_fold(Op::FMin, kNone, row);
      case Function::ArgmaxAxis: return place_of_extreme(Op::Gt, row);
      case Function::ArgminAxis: return place_of_extreme(Op::Lt, row);
      default: throw InternalError(std::string(name_of(function)) + " is no axis reduction");
    }
  }

  Expr ascending_fold(Op op, double start, const Row& row) {
    Expr folded = local("folded", Expr::real(start, row.type));
    builder_.loop(names_.fresh("k"), Expr::integer(0), row.length,
                  [&](const Expr& k) { builder_.assign(folded, fold(op, {folded, row.at(k)})); });
    return folded;
  }

  // The loop takes in the first element too, so that it lines up with a map that makes the row.
  Expr place_of_extreme(Op beats, const Row& row) {
    const Expr best = local("best", Expr::real(0, row.type));
    Expr place = local("place", Expr::real(0, row.type));
    builder_.loop(names_.fresh("k"), Expr::integer(0), row.length, [&](const Expr& k) {
      const Expr wins = local("wins", either(fold(beats, {row.at(k), best}), equal(k, Expr::integer(0))));
      builder_.assign(place, select(wins, converted(row.type, k), place));
      builder_.assign(best, select(wins, row.at(k), best));
    });
    return place;
  }

  void write_histogram(const ContainerPtr& bins, const ContainerPtr& x, const Exprs& scalars) {
    for_each_point(x->shape, [&](const Exprs& i) {
      const Expr bin = local("bin", bin_of(Expr::load(x, i), scalars[0], scalars[1], bins->shape[0]));
      builder_.update(Expr::load(bins, {bin}), Op::Add, Expr::integer(1, Type::U32));
    });
  }

  Expr local(const std::string& name, const Expr& value) {
    Expr scalar = Expr::load(builder_.transient(names_.fresh(name), value.type()));
    builder_.assign(scalar, value);
    return scalar;
  }

  const Structure& structure_;
  Device device_;
  Inner inner_;
  Builder builder_{"fused"};
  NameSupply names_;
  Sizes hints_;
  std::map<int, Exprs> shapes_;       // By length.
  std::vector<ContainerPtr> arrays_;  // By operand.
  std::set<int> cleared_;
};

}  // namespace

Lowered lower(const Structure& structure, Device device, Inner inner) {
  return Lowering(structure, device, inner).run();
}

std::string name_of(const Structure& structure, int operand) {
  return (structure.operands[operand].is_scratch ? "scratch" : "array") + std::to_string(operand + 1);
}

}  // namespace sdfuse::core::arrays
