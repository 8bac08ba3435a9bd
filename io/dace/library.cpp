#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "graph/algebra.h"
#include "graph/linear.h"
#include "io/dace/operations.h"

namespace sdfuse::core::dace {
namespace {

constexpr const char* kSum = "lambda x, y: x + y";

/// One library node, whose result goes to storage that no input shares.
struct Site {
  Frame& frame;
  Context& context;
  const DataNode& node;
  const SourceLocation& location;
  const Ports& ports;
  Section result;
  Body& body;

  const Section& input(const std::string& connector) const {
    const auto found = std::ranges::find(ports.inputs, connector, &Port::connector);
    if (found == ports.inputs.end()) throw Error(fmt::format("the input '{}' is missing", connector));
    return found->section;
  }
  const Section& only_input() const {
    if (ports.inputs.size() != 1) throw Error("the node needs one input");
    return ports.inputs[0].section;
  }
  std::string property(const std::string& name, const std::string& otherwise = "") const {
    const auto found = node.properties.find(name);
    return found == node.properties.end() ? otherwise : found->second;
  }
  void fill(const Expr& value) const {
    body.nodes.push_back(context.nest(location, result.extents(), result.storage_order(), [&](const Indices& at) {
      return context.write(location, result.at(at), value);
    }));
  }
};

void reduce(const Site& site) {
  const Section& input = site.only_input();
  const std::vector<std::size_t> axes = input.axes();
  const auto is_kept = [&](std::size_t dimension) {
    return site.node.axes && std::ranges::count(*site.node.axes, static_cast<int>(dimension)) == 0;
  };
  if (std::ranges::count_if(axes, is_kept) != std::ssize(site.result.axes())) {
    throw Error("the output does not have the axes that the reduction keeps");
  }
  const std::string resolution = site.property("wcr");
  if (resolution.empty()) throw Error("the reduction has no operator");
  if (const std::string identity = site.property("identity"); !identity.empty()) {
    site.fill(parse_python(identity, site.frame.lookup()));
  }
  site.body.nodes.push_back(
      site.context.nest(site.location, input.extents(), input.storage_order(), [&](const Indices& at) {
        Indices kept;
        for (std::size_t i = 0; i < axes.size(); ++i) {
          if (is_kept(axes[i])) kept.push_back(at[i]);
        }
        return site.context.write(site.location, site.result.at(kept), input.at(at), resolution);
      }));
}

void transpose(const Site& site) {
  const Section& input = site.only_input();
  if (input.axes().size() > 2) refuse("a Transpose of more than two dimensions");
  site.body.nodes.push_back(
      site.context.nest(site.location, input.extents(), input.storage_order(), [&](const Indices& at) {
        return site.context.write(site.location, site.result.at({at.rbegin(), at.rend()}), input.at(at));
      }));
}

/// The axes of `c = a @ b`, one letter each, as in einsum.
struct Contraction {
  std::string_view a;
  std::string_view b;
  std::string_view c;
};

// Axes of length 1 are gone by now, so products with no summed axis occur too.
constexpr auto kProducts = std::to_array<Contraction>({
    {"ik", "kj", "ij"},
    {"ik", "k", "i"},
    {"k", "kj", "j"},
    {"k", "k", ""},
    {"i", "j", "ij"},
    {"i", "", "i"},
    {"", "j", "j"},
    {"", "", ""},
    {"bik", "bkj", "bij"},
    {"bik", "kj", "bij"},
    {"ik", "bkj", "bij"},
    {"bik", "k", "bi"},
    {"k", "bkj", "bj"},
});

std::optional<MatrixView> as_matrix(const Section& section) {
  const Expr zero = Expr::integer(0);
  MatrixView view{section.at({zero, zero}), -1, -1};
  // No name from a file is spelt like these.
  const Expr row = Expr::variable("#row");
  const Expr column = Expr::variable("#column");
  const Expr moved = section.at({row, column});
  for (int d = 0; d < std::ssize(moved.operands()); ++d) {
    const Expr distance = moved.operand(d) - view.origin.operand(d);
    if (distance == row) {
      view.row_dim = d;
    } else if (distance == column) {
      view.column_dim = d;
    } else if (distance != zero) {
      return std::nullopt;
    }
  }
  return view.row_dim >= 0 && view.column_dim >= 0 ? std::optional(view) : std::nullopt;
}

std::optional<MatMul> as_matmul(const Site& site, const Section& a, const Section& b) {
  const Section& c = site.result;
  if (!is_float(c.type()) || a.type() != c.type() || b.type() != c.type()) return std::nullopt;
  if (site.context.open_sized.contains(c.window.storage->name)) return std::nullopt;
  const auto [left, right, result] = std::array{as_matrix(a), as_matrix(b), as_matrix(c)};
  if (!left || !right || !result) return std::nullopt;
  return MatMul{*left, *right, *result, a.extents()[0], b.extents()[1], a.extents()[1]};
}

void contract(const Site& site, const Section& a, const Section& b, const Contraction& axes) {
  // The loops follow the storage of the operand with the most axes, which is then read once, in order.
  std::string letters;
  std::vector<Expr> extents;
  const auto add_loops = [&](const Section& operand, std::string_view own) {
    for (const std::size_t axis : operand.storage_order()) {
      if (letters.find(own[axis]) != std::string::npos) continue;
      letters += own[axis];
      extents.push_back(operand.extents()[axis]);
    }
  };
  if (axes.b.size() > axes.a.size()) add_loops(b, axes.b);
  add_loops(a, axes.a);
  add_loops(b, axes.b);
  site.fill(Expr::integer(0));
  site.body.nodes.push_back(site.context.nest(site.location, extents, {}, [&](const Indices& at) {
    const auto element = [&](const Section& operand, std::string_view own) {
      Indices picked;
      for (const char letter : own) picked.push_back(at[letters.find(letter)]);
      return operand.at(picked);
    };
    const Expr term = promoted(Op::Mul, {{element(a, axes.a)}, {element(b, axes.b)}}).expr;
    return site.context.write(site.location, element(site.result, axes.c), term, kSum);
  }));
}

void multiply(const Site& site, const Section& a, const Section& b) {
  const auto* axes = std::ranges::find_if(kProducts, [&](const Contraction& form) {
    return form.a.size() == a.axes().size() && form.b.size() == b.axes().size() &&
           form.c.size() == site.result.axes().size();
  });
  if (axes == kProducts.end()) {
    refuse(fmt::format("a product of operands with {} and {} axes", a.axes().size(), b.axes().size()));
  }
  if (const auto product = axes == kProducts.begin() ? as_matmul(site, a, b) : std::nullopt) {
    site.body.nodes.push_back(make_node(site.context.origin(site.location), *product));
  } else {
    contract(site, a, b, *axes);
  }
}

void matmul(const Site& site) {
  const auto value = [&](const char* name, const char* otherwise) {
    return parse_python(site.property(name, otherwise), site.frame.lookup(), Type::F64);
  };
  if (value("alpha", "1") != Expr::real(1) || value("beta", "0") != Expr::real(0))
    refuse("a MatMul with alpha or beta");
  multiply(site, site.input("_a"), site.input("_b"));
}

void dot(const Site& site) {
  if (!site.property("n").empty()) refuse("a Dot with its own length");
  multiply(site, site.input("_x"), site.input("_y"));
}

struct Expansion {
  std::string_view class_name;
  void (*expand)(const Site&);
};
constexpr auto kExpansions =
    std::to_array<Expansion>({{"Reduce", reduce}, {"MatMul", matmul}, {"Dot", dot}, {"Transpose", transpose}});

}  // namespace

void convert_library_node(Frame& frame, const DataNode& node, const SourceLocation& location, const Ports& ports,
                          Body& body) {
  const std::string class_name = node.text.substr(node.text.rfind('.') + 1);
  const auto* expansion = std::ranges::find(kExpansions, class_name, &Expansion::class_name);
  if (expansion == kExpansions.end() || (class_name != node.text && !node.text.starts_with("dace."))) {
    refuse("the library node " + node.text);
  }
  if (ports.outputs.size() != 1) throw Error("the node needs one output");
  Context& context = frame.context();
  const Port& output = ports.outputs[0];
  const bool overlaps = std::ranges::any_of(
      ports.inputs, [&](const Port& input) { return input.section.window.storage == output.section.window.storage; });
  const bool accumulates = class_name == "Reduce" && !node.properties.contains("identity");
  const bool resolves_too = !output.resolution.empty() && !accumulates;
  if (!overlaps && !resolves_too)
    return expansion->expand({frame, context, node, location, ports, output.section, body});
  const Section buffer = context.scratch(body, "result", output.section.type(), output.section.extents());
  if (accumulates) convert_copy(context, location, output.section, buffer, "", body);
  expansion->expand({frame, context, node, location, ports, buffer, body});
  convert_copy(context, location, buffer, output.section, resolves_too ? output.resolution : "", body);
}

}  // namespace sdfuse::core::dace
