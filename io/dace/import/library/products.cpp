#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "graph/algebra.h"
#include "io/dace/format/python_text.h"
#include "io/dace/import/library/contraction.h"
#include "io/lower/complex.h"

namespace sdfuse::core::dace::library {
namespace {

/// The axes of `c = a @ b`, one letter each.
struct Form {
  std::string_view a;
  std::string_view b;
  std::string_view c;
};

// Axes of length 1 are gone by now, so products with no summed axis occur too.
constexpr auto kForms = std::to_array<Form>({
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

struct Product {
  std::vector<Tensor> factors;
  std::string letters;  ///< Of the result's axes.
};

bool is_constant(const Operand& number, double value) {
  return !number.imaginary && simplify(converted(Type::F64, number.expr)) == Expr::real(value);
}

/// Letters that no form above uses: as many as an array has dimensions.
std::string numbered_letters(std::size_t first, std::size_t count) {
  std::string letters;
  for (std::size_t i = first; i < first + count; ++i) letters += static_cast<char>(0x80 + i);
  return letters;
}

void transpose_last_two(std::string& letters) {
  if (letters.size() >= 2) std::swap(letters[letters.size() - 1], letters[letters.size() - 2]);
}

/// Whether the axes with one letter are sure to have one length.
bool agrees(const Product& product, const Section& result) {
  if (product.letters.size() != result.axes().size()) return false;
  std::vector<Tensor> all = product.factors;
  all.push_back({result, product.letters});
  std::map<char, Expr> extents;
  for (const auto& [section, letters] : all) {
    const std::vector<Expr> own = section.extents();
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
      if (extents.try_emplace(letters[axis], own[axis]).first->second != own[axis]) return false;
    }
  }
  return true;
}

/// As DaCe reads the operands: without their dimensions of length 1.
std::optional<Product> by_axes(const Section& a, const Section& b, const Section& c, bool turns_a, bool turns_b) {
  const auto* form = std::ranges::find_if(kForms, [&](const Form& known) {
    return known.a.size() == a.axes().size() && known.b.size() == b.axes().size() && known.c.size() == c.axes().size();
  });
  if (form == kForms.end()) return std::nullopt;
  Product product{{{a, std::string(form->a)}, {b, std::string(form->b)}}, std::string(form->c)};
  if (turns_a) transpose_last_two(product.factors[0].letters);
  if (turns_b) transpose_last_two(product.factors[1].letters);
  return product;
}

/// As NumPy reads them: matrices in the last two dimensions, and batches that broadcast before those.
std::optional<Product> by_dimensions(const Section& a, const Section& b, bool turns_a, bool turns_b) {
  if (a.spans.size() < 2 || b.spans.size() < 2) return std::nullopt;
  const std::string batch = numbered_letters(0, std::max(a.spans.size(), b.spans.size()) - 2);
  const auto factor = [&](const Section& section, const char* matrix, bool turns) {
    std::string letters = batch.substr(batch.size() + 2 - section.spans.size()) + matrix;
    if (turns) transpose_last_two(letters);
    return labelled(section, letters);
  };
  Product product{{factor(a, "ik", turns_a), factor(b, "kj", turns_b)}, batch + "ij"};
  const std::string used = product.factors[0].letters + product.factors[1].letters;
  std::erase_if(product.letters, [&](char letter) { return used.find(letter) == std::string::npos; });
  return std::ranges::count(used, 'k') == 1 ? std::nullopt : std::optional(product);
}

Product matrix_product(const Section& a, const Section& b, const Section& c, bool turns_a, bool turns_b) {
  const std::optional<Product> squeezed = by_axes(a, b, c, turns_a, turns_b);
  if (squeezed && agrees(*squeezed, c)) return *squeezed;
  const std::optional<Product> full = by_dimensions(a, b, turns_a, turns_b);
  if (full && (agrees(*full, c) || (!squeezed && full->letters.size() == c.axes().size()))) return *full;
  if (!squeezed) refuse(fmt::format("a product of operands with {} and {} axes", a.axes().size(), b.axes().size()));
  return *squeezed;
}

/// `result = alpha * product + beta * addend`. Without an addend it is what the output holds.
void store_scaled(const Site& site, const Product& product, const Section* addend, const char* default_beta = "0") {
  const Operand alpha = site.number("alpha", "1");
  const Operand beta = site.number("beta", default_beta);
  const bool adds = !is_constant(beta, 0);
  if (is_constant(alpha, 1) && !adds) return contract(site, product.factors, {site.result, product.letters});
  const Port& output = site.ports.outputs.front();
  if (adds && !output.resolution.empty()) refuse("a product with both beta and conflict resolution");
  const Section& old = addend != nullptr ? *addend : output.section;
  const Section plain = site.context.scratch_like(site.result, site.body, "product", site.result.counts());
  contract(site, product.factors, {plain, product.letters});
  site.compute(site.result, [&](const Indices& at) {
    Operand value = value_at(plain.at(at));
    if (!is_constant(alpha, 1)) value = apply_operator(Op::Mul, {alpha, value});
    if (!adds) return value;
    Indices axes;
    for (const std::size_t d : site.result.axes()) axes.push_back(at[d]);
    const Operand before = old.axes().size() == axes.size() ? value_at(old.at(axes)) : broadcast_value(old, at);
    return apply_operator(Op::Add, {value, is_constant(beta, 1) ? before : apply_operator(Op::Mul, {beta, before})});
  });
}

}  // namespace

void matmul(const Site& site) {
  const Section* addend = site.find_input("_cin");
  store_scaled(
      site, matrix_product(site.input("_a"), site.input("_b"), site.result, site.flag("transA"), site.flag("transB")),
      addend != nullptr ? addend : site.find_input("_c"));
}

void gemv(const Site& site) {
  if (site.node.properties.contains("n") || site.node.properties.contains("m")) refuse("a Gemv with its own sizes");
  store_scaled(site, matrix_product(site.input("_A"), site.input("_x"), site.result, site.flag("transA"), false),
               site.find_input("_y"));
}

void ger(const Site& site) {
  store_scaled(site, matrix_product(site.input("_x"), site.input("_y"), site.result, false, false), &site.input("_A"),
               "1");
}

void dot(const Site& site) {
  Section x = site.input("_x");
  if (site.node.properties.contains("n") && x.extents() != std::vector{site.frame.index(site.property("n"))}) {
    refuse("a Dot with its own length");
  }
  if (site.flag("conjugate") && x.is_complex()) {
    const Section conjugate = site.context.scratch_like(x, site.body, "conjugate", x.counts());
    site.compute(conjugate, [&](const Indices& at) {
      const Operand value = value_at(x.at(at));
      return Operand{value.expr, false, -value.imaginary};
    });
    x = conjugate;
  }
  store_scaled(site, matrix_product(x, site.input("_y"), site.result, false, false), nullptr);
}

void einsum(const Site& site) {
  std::string text = site.property("einsum_str");
  std::erase(text, ' ');
  const auto arrow = text.find("->");
  const std::string left = text.substr(0, arrow);
  std::string result = arrow == std::string::npos ? "" : text.substr(arrow + 2);
  const auto is_letter = [](char letter) { return std::isalpha(static_cast<unsigned char>(letter)) != 0; };
  const auto repeats = [&](char letter) { return std::ranges::count(result, letter) > 1; };
  const std::vector<std::string> terms = split(left, ',');
  if (terms.size() != site.ports.inputs.size() || !std::ranges::all_of(result, is_letter) ||
      std::ranges::any_of(result, repeats) ||
      !std::ranges::all_of(left, [&](char letter) { return is_letter(letter) || letter == ','; })) {
    refuse(fmt::format("the Einsum '{}' of {} operands", text, site.ports.inputs.size()));
  }
  for (char letter = 'A'; arrow == std::string::npos && letter <= 'z'; ++letter) {
    if (std::ranges::count(left, letter) == 1) result += letter;
  }
  std::vector<Port> inputs = site.ports.inputs;
  std::ranges::stable_sort(inputs, {}, &Port::connector);
  Product product{{}, labelled(site.result, result).letters};
  for (std::size_t i = 0; i < terms.size(); ++i) product.factors.push_back(labelled(inputs[i].section, terms[i]));
  store_scaled(site, product, nullptr);
}

void tensor_dot(const Site& site) {
  const Section& a = site.input("_left_tensor");
  const Section& b = site.input("_right_tensor");
  const std::string left = numbered_letters(0, a.spans.size());
  std::string right = numbered_letters(left.size(), b.spans.size());
  const std::vector<int> left_axes = site.list("left_axes");
  const std::vector<int> right_axes = site.list("right_axes");
  const auto checked = [](const std::string& letters, int axis) {
    if (axis < 0 || axis >= std::ssize(letters)) throw Error(fmt::format("there is no axis {}", axis));
    return static_cast<std::size_t>(axis);
  };
  if (left_axes.size() != right_axes.size()) throw Error("the operands differ in their number of summed axes");
  for (std::size_t i = 0; i < left_axes.size(); ++i)
    right[checked(right, right_axes[i])] = left[checked(left, left_axes[i])];
  std::string kept = left + right;
  std::erase_if(kept, [all = kept](char letter) { return std::ranges::count(all, letter) > 1; });
  std::string result = site.list("permutation").empty() ? kept : "";
  for (const int axis : site.list("permutation")) result += kept[checked(kept, axis)];
  if (!std::ranges::is_permutation(result, kept)) throw Error("the permutation does not name each axis once");
  contract(site, {labelled(a, left), labelled(b, right)}, labelled(site.result, result));
}

}  // namespace sdfuse::core::dace::library
