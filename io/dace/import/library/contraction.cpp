#include "io/dace/import/library/contraction.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "graph/algebra.h"
#include "graph/linear.h"
#include "graph/traverse.h"
#include "io/lower/complex.h"

namespace sdfuse::core::dace::library {
namespace {

constexpr const char* kSum = "lambda x, y: x + y";

using Point = std::map<char, Expr>;

bool has(const Tensor& tensor, char letter) { return tensor.letters.find(letter) != std::string::npos; }

Expr element(const Tensor& tensor, const Point& point) {
  Indices indices;
  for (const char letter : tensor.letters) indices.push_back(point.at(letter));
  return tensor.section.at(indices);
}

/// The letters that make a contraction of two factors a series of matrix products.
struct MatrixLetters {
  char row = 0;
  char column = 0;
  char depth = 0;
  std::string batch;
};

class Contraction {
 public:
  Contraction(const Site& site, const std::vector<Tensor>& factors, const Tensor& result)
      : site_(site), context_(site.context), factors_(factors), result_(result) {
    // The loops follow the storage of the factor with the most axes, which is then read once, in order.
    std::vector<Tensor> by_rank = factors;
    std::ranges::stable_sort(by_rank, std::greater{}, [](const Tensor& factor) { return factor.letters.size(); });
    for (const Tensor& factor : by_rank) add_letters(factor);
    const std::size_t known = letters_.size();
    add_letters(result);
    if (letters_.size() != known) throw Error("the result has an axis that no operand has");
  }

  void convert() {
    const std::optional<MatrixLetters> matrices = matrix_letters();
    if (!matrices) return as_loops();
    Point point;
    in_batches(*matrices, point, site_.body);
  }

 private:
  void add_letters(const Tensor& tensor) {
    const std::vector<Expr> extents = tensor.section.extents();
    for (const std::size_t axis : tensor.section.storage_order()) {
      const auto [known, is_new] = extents_.try_emplace(tensor.letters[axis], extents[axis]);
      if (is_new) letters_ += known->first;
      if (constant_difference(known->second, extents[axis]).value_or(0) != 0)
        throw Error("the operands differ in size");
    }
  }

  void as_loops() const {
    std::vector<Expr> extents;
    for (const char letter : letters_) extents.push_back(extents_.at(letter));
    const bool sums = letters_.size() > result_.letters.size();
    if (sums) site_.fill(result_.section, {Expr::integer(0), true});
    context_.nest(site_.location, extents, {}, site_.body, [&](const Indices& at, Body& inner) {
      Point point;
      for (std::size_t i = 0; i < at.size(); ++i) point[letters_[i]] = at[i];
      Operand term = value_at(element(factors_.front(), point));
      for (std::size_t i = 1; i < factors_.size(); ++i) {
        term = apply_operator(Op::Mul, {term, value_at(element(factors_[i], point))});
      }
      context_.store(site_.location, element(result_, point), term, sums ? kSum : "", inner);
    });
  }

  std::optional<MatrixLetters> matrix_letters() const {
    const Section& c = result_.section;
    if (factors_.size() != 2 || !is_float(c.type()) || context_.open_sized.contains(c.window.storage->name)) return {};
    for (const Tensor& factor : factors_) {
      if (factor.section.type() != c.type() || factor.section.is_complex() != c.is_complex()) return std::nullopt;
      const auto repeats = [&](char letter) { return std::ranges::count(factor.letters, letter) > 1; };
      if (std::ranges::any_of(factor.letters, repeats)) return std::nullopt;
    }
    MatrixLetters found;
    for (const char letter : letters_) {
      if (has(result_, letter)) continue;
      if (found.depth != 0 || !has(factors_[0], letter) || !has(factors_[1], letter)) return std::nullopt;
      found.depth = letter;
    }
    for (const char letter : result_.letters) {
      if (!has(factors_[1], letter)) found.row = letter;
      if (!has(factors_[0], letter)) found.column = letter;
    }
    if (found.row == 0 || found.column == 0 || found.depth == 0) return std::nullopt;
    found.batch = result_.letters;
    std::erase_if(found.batch, [&](char letter) { return letter == found.row || letter == found.column; });
    Point anywhere;
    for (const char letter : found.batch) anywhere[letter] = Expr::variable(std::string{'#', letter});
    const auto is_fixed = [&](char letter) { return context_.is_symbolic(extents_.at(letter)); };
    const bool fits = c.is_complex() ? is_fixed(found.row) && is_fixed(found.column) && is_fixed(found.depth)
                                     : real_product(found, anywhere).has_value();
    return fits ? std::optional(found) : std::nullopt;
  }

  /// The products run one after another, since each uses all of the machine.
  void in_batches(const MatrixLetters& letters, Point& point, Body& body) const {
    if (point.size() < letters.batch.size()) {
      const char letter = letters.batch[point.size()];
      const Loop loop{LoopKind::For, context_.names.fresh("batch"), Expr::integer(0), extents_.at(letter)};
      point[letter] = Expr::variable(loop.index);
      body.nodes.push_back(context_.map(site_.location, loop, [&] {
        Body inner;
        in_batches(letters, point, inner);
        return inner;
      }));
    } else if (result_.section.is_complex()) {
      complex_product(letters, point, body);
    } else if (const std::optional<MatMul> product = real_product(letters, point)) {
      body.nodes.push_back(make_node(context_.origin(site_.location), *product));
    } else {
      throw InternalError("a batch is no matrix product");
    }
  }

  static std::optional<MatrixView> as_matrix(const Tensor& tensor, char row_letter, char column_letter, Point point) {
    const Expr zero = point[row_letter] = point[column_letter] = Expr::integer(0);
    MatrixView view{element(tensor, point), -1, -1};
    // No name from a file is spelt like these.
    const Expr row = point[row_letter] = Expr::variable("#row");
    const Expr column = point[column_letter] = Expr::variable("#column");
    const Expr moved = element(tensor, point);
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

  std::optional<MatMul> real_product(const MatrixLetters& letters, const Point& point) const {
    const auto a = as_matrix(factors_[0], letters.row, letters.depth, point);
    const auto b = as_matrix(factors_[1], letters.depth, letters.column, point);
    const auto c = as_matrix(result_, letters.row, letters.column, point);
    if (!a || !b || !c) return std::nullopt;
    return MatMul{*a, *b, *c, extents_.at(letters.row), extents_.at(letters.column), extents_.at(letters.depth)};
  }

  /// One real product: [re c, im c] = [re a, im a] @ [[re b, im b], [-im b, re b]].
  void complex_product(const MatrixLetters& letters, Point point, Body& body) const {
    const Expr rows = extents_.at(letters.row);
    const Expr columns = extents_.at(letters.column);
    const Expr depth = extents_.at(letters.depth);
    const Type type = result_.section.type();
    const Section a = context_.scratch(body, "left", type, {rows, depth * 2});
    const Section b = context_.scratch(body, "right", type, {depth * 2, columns * 2});
    const Section c = context_.scratch(body, "product", type, {rows, columns * 2});
    const auto for_each = [&](const Tensor& tensor, char first, char second, const auto& fill) {
      context_.nest(site_.location, {extents_.at(first), extents_.at(second)}, {}, body,
                    [&](const Indices& at, Body& inner) {
                      point[first] = at[0];
                      point[second] = at[1];
                      fill(at[0], at[1], value_at(element(tensor, point)), [&](const Expr& target, const Expr& value) {
                        inner.nodes.push_back(context_.write(site_.location, target, value));
                      });
                    });
    };
    for_each(factors_[0], letters.row, letters.depth,
             [&](const Expr& i, const Expr& k, const Operand& z, const auto& set) {
               set(a.at({i, k}), z.expr);
               set(a.at({i, k + depth}), z.imaginary);
             });
    for_each(factors_[1], letters.depth, letters.column,
             [&](const Expr& k, const Expr& j, const Operand& z, const auto& set) {
               set(b.at({k, j}), z.expr);
               set(b.at({k, j + columns}), z.imaginary);
               set(b.at({k + depth, j}), -z.imaginary);
               set(b.at({k + depth, j + columns}), z.expr);
             });
    const Indices first(2, Expr::integer(0));
    body.nodes.push_back(make_node(context_.origin(site_.location),
                                   MatMul{{a.at(first)}, {b.at(first)}, {c.at(first)}, rows, columns * 2, depth * 2}));
    for_each(result_, letters.row, letters.column,
             [&](const Expr& i, const Expr& j, const Operand& z, const auto& set) {
               set(z.expr, c.at({i, j}));
               set(z.imaginary, c.at({i, j + columns}));
             });
  }

  const Site& site_;
  Context& context_;
  const std::vector<Tensor>& factors_;
  const Tensor& result_;
  std::string letters_;
  std::map<char, Expr> extents_;
};

}  // namespace

Tensor labelled(const Section& section, const std::string& letters) {
  const std::vector<std::size_t> axes = section.axes();
  if (letters.size() == axes.size()) return {section, letters};
  if (letters.size() != section.spans.size()) {
    throw Error(fmt::format("an operand with {} axes stands for '{}'", axes.size(), letters));
  }
  Tensor tensor{section, ""};
  for (const std::size_t d : axes) tensor.letters += letters[d];
  return tensor;
}

void contract(const Site& site, const std::vector<Tensor>& factors, const Tensor& result) {
  Contraction(site, factors, result).convert();
}

}  // namespace sdfuse::core::dace::library
