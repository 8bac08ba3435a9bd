#include <fmt/core.h>

#include <algorithm>

#include "graph/kinds.h"
#include "graph/print.h"
#include "graph/traverse.h"
#include "io/text/spelling.h"
#include "io/text/text.h"

namespace sdfuse::core {
namespace {

constexpr std::size_t kLineWidth = 120;

template <typename Item, typename Print>
std::string listed(const std::vector<Item>& items, const Print& print) {
  std::string text;
  for (const Item& item : items) text += (&item == items.data() ? "" : ", ") + print(item);
  return text;
}

std::string listed(const std::vector<Expr>& exprs) {
  return listed(exprs, [](const Expr& expr) { return to_string(expr); });
}

std::string declaration(const Container& container, bool aligned) {
  std::string text = fmt::format("{:{}} {}: {}", kRoleWords[static_cast<std::size_t>(container.role)], aligned ? 5 : 3,
                                 quote_name(container.name), name_of(container.type));
  if (!container.is_scalar()) text += "[" + listed(container.shape) + "]";
  if (!container.strides.empty()) text += " strides(" + listed(container.strides) + ")";
  if (container.may_alias) text += " may_alias";
  if (container.is_complex) text += " complex";
  if (container.carried) text += " carried";
  if (container.space != Space::Unassigned) {
    text += fmt::format(" space({})", kSpaceWords[static_cast<std::size_t>(container.space)]);
  }
  if (container.slot) text += fmt::format(" slot({})", *container.slot);
  return text;
}

std::string foreign_block(const ForeignSource& source) {
  std::string text = "\nforeign " + listed(source.functions, quote_name) + (source.functions.empty() ? "{\n" : " {\n");
  for (const std::string& line : source.lines) text += "  " + in_backticks(line) + "\n";
  return text + "}\n";
}

std::string range(const Loop& loop) {
  std::string text = fmt::format("{} in {}:{}", quote_name(loop.index), to_string(loop.begin), to_string(loop.end));
  if (loop.step != 1) text += fmt::format(":{}", loop.step);
  if (loop.independent) text += " independent";
  const Mapping& mapping = loop.mapping;
  if (mapping.level == Mapping::Level::None) return text;
  return text + fmt::format(" {}({}{})", mapping.level == Mapping::Level::Grid ? "grid" : "block",
                            kAxisWords.at(static_cast<std::size_t>(mapping.axis)),
                            mapping.width == 0 ? "" : fmt::format(", {}", mapping.width));
}

std::string matrix(const MatrixView& view) {
  const bool is_plain = view.row_dim == 0 && view.column_dim == 1;
  return to_string(view.origin) + (is_plain ? "" : fmt::format(" dims({}, {})", view.row_dim, view.column_dim));
}

std::string call_argument(const CallArgument& argument) {
  if (argument.mode == CallArgument::Mode::Value) return to_string(argument.value);
  return (argument.mode == CallArgument::Mode::Read ? "in " : "inout ") + quote_name(argument.value.name());
}

bool is_empty(const Body& body) { return body.locals.empty() && body.nodes.empty(); }

bool is_one_leaf(const Body& body) {
  return body.locals.empty() && body.nodes.size() == 1 && bodies_of(*body.nodes.front()).empty();
}

class Writer {
 public:
  explicit Writer(std::string head = {}) : text_(std::move(head)) {}

  void body(const Body& body, bool with_locals = true) {
    for (const ContainerPtr& local : with_locals ? body.locals : std::vector<ContainerPtr>()) {
      start_line();
      text_ += declaration(*local, false) + "\n";
    }
    for (const NodePtr& node : body.nodes) {
      start_line();
      statement(*node);
      text_ += '\n';
    }
  }

  std::string take() { return std::move(text_); }

 private:
  void start_line() {
    line_start_ = text_.size();
    text_.append(2 * depth_, ' ');
  }

  void statement(const Node& node) {
    std::visit([this](const auto& kind) { write(kind); }, node.kind);
  }

  // A lone leaf stays on the line of its header, if it fits.
  void block(const Body& inner, bool may_join = true) {
    const std::size_t header_end = text_.size();
    if (may_join && is_empty(inner)) {
      text_ += " {}";
      return;
    }
    if (may_join && is_one_leaf(inner)) {
      text_ += " { ";
      statement(*inner.nodes.front());
      text_ += " }";
      if (text_.size() - line_start_ <= kLineWidth) return;
      text_.resize(header_end);
    }
    text_ += " {\n";
    ++depth_;
    body(inner);
    --depth_;
    start_line();
    text_ += '}';
  }

  void write(const Tasklet& tasklet) {
    text_ += fmt::format("{} {}= {}", to_string(tasklet.target), tasklet.resolve ? info(*tasklet.resolve).spelling : "",
                         to_string(tasklet.value));
    if (tasklet.tree_depth > 0) {
      text_ += fmt::format(" tree({})", tasklet.tree_depth);
    } else if (tasklet.resolve && !in_map_) {
      text_ += " resolved";
    }
  }

  void write(const Loop& outermost) {
    text_ += (outermost.is_map() ? "map " : "for ") + range(outermost);
    const Loop* loop = &outermost;
    while (only<Loop>(loop->body) != nullptr && only<Loop>(loop->body)->kind == loop->kind) {
      loop = only<Loop>(loop->body);
      text_ += ", " + range(*loop);
    }
    const bool was_in_map = in_map_;
    in_map_ = in_map_ || loop->is_map();
    block(loop->body);
    in_map_ = was_in_map;
  }

  void write(const While& loop) {
    text_ += "while " + to_string(loop.condition);
    block(loop.body);
  }

  void write(const Branch& branch, bool is_first = true) {
    text_ += "if " + to_string(branch.condition);
    block(branch.then, is_first && is_empty(branch.otherwise));
    if (is_empty(branch.otherwise)) return;
    if (const auto* next = only<Branch>(branch.otherwise)) {
      text_ += " else ";
      write(*next, false);
    } else {
      text_ += " else";
      block(branch.otherwise, false);
    }
  }

  void write(const Pack& pack) {
    text_ += "pack";
    block(pack.members);
  }

  void write(const MatMul& product) {
    text_ += fmt::format("matmul {} = {} @ {} extents({})", matrix(product.c), matrix(product.a), matrix(product.b),
                         listed({product.rows, product.columns, product.depth}));
  }

  void write(const Call& call) {
    text_ += fmt::format("call {}({})", quote_name(call.function), listed(call.arguments, call_argument));
  }

  void write(const Transfer& transfer) {
    text_ += fmt::format("transfer {} = {}", to_string(transfer.target), to_string(transfer.source));
  }

  void write(const Break& /*unused*/) { text_ += "break"; }
  void write(const Barrier& /*unused*/) { text_ += "barrier"; }

  std::string text_;
  std::size_t line_start_ = 0;
  std::size_t depth_ = 0;
  bool in_map_ = false;
};

}  // namespace

std::string to_text(const Program& program) {
  std::string head = "program " + quote_name(program.name) + "\n";
  if (!program.symbols.empty()) head += "symbol " + listed(program.symbols, quote_name) + "\n";
  for (const Expr& assumption : program.assumptions) head += "assume " + to_string(assumption) + "\n";
  for (const ContainerPtr& argument : program.arguments) head += declaration(*argument, true) + "\n";
  for (const ContainerPtr& local : program.body.locals) head += declaration(*local, true) + "\n";
  if (!program.foreign.empty()) head += foreign_block(program.foreign);
  if (!program.body.nodes.empty()) head += '\n';
  Writer writer(std::move(head));
  writer.body(program.body, false);
  return writer.take();
}

std::string to_text(const Body& body) {
  Writer writer;
  writer.body(body);
  return writer.take();
}

}  // namespace sdfuse::core
