#include "tests/fuzz/values.h"

#include <fmt/core.h>

#include <algorithm>

// Each roll of the dice is a statement of its own: the order of a call's arguments differs between compilers.
#include "tests/fuzz/extremes.h"

namespace sdfuse::core::fuzz {
namespace {

std::string cast(Type to, Type from, const std::string& text) {
  if (to == from) return text;
  if (to == Type::Bool) return fmt::format("({} > {})", text, is_float(from) ? 0 : 1);
  if (is_float(from) && !is_float(to)) return fmt::format("{}(fmin(fmax({}, 0.0), 100.0))", name_of(to), text);
  return fmt::format("{}({})", name_of(to), text);
}

}  // namespace

std::string plus(const std::string& text, int amount) {
  return amount == 0 ? text : fmt::format("{} {} {}", text, amount > 0 ? '+' : '-', std::abs(amount));
}

std::vector<int> Variable::free_dimensions() const {
  std::vector<int> result;
  for (int d = 0; d < std::ssize(dimensions); ++d) {
    if (dimensions[d].fixed.empty()) result.push_back(d);
  }
  return result;
}

std::string Variable::element(const std::vector<std::string>& subscripts) const {
  std::string text;
  for (std::size_t d = 0; d < subscripts.size(); ++d) {
    if (d > 0) text = storage->flat ? fmt::format("({}) * ({}) + ", text, storage->extents[d].end()) : text + ", ";
    text += storage->flat ? "(" + subscripts[d] + ")" : subscripts[d];
  }
  return subscripts.empty() ? storage->name : fmt::format("{}[{}]", storage->name, text);
}

std::string Variable::element() const {
  std::vector<std::string> subscripts(dimensions.size());
  std::ranges::transform(dimensions, subscripts.begin(), &Dimension::fixed);
  return element(subscripts);
}

std::optional<std::pair<int, int>> offsets_within(const Interval& range, const Interval& valid) {
  const std::pair offsets{valid.low - range.low, valid.high - range.high};
  const bool fits = range.size == valid.size && (range.windowed || !valid.windowed) && offsets.first <= offsets.second;
  return fits ? std::optional(offsets) : std::nullopt;
}

std::optional<std::string> ValueWriter::subscript_by(const Index& index, const Interval& valid, Read& read) {
  const Interval& range = index.range;
  if (range.size == valid.size + " // 2" && !valid.windowed && valid.low <= 2 * range.low &&
      valid.high >= 2 * range.high) {
    return plus("2 * " + index.text, dice_.between(0, 1));
  }
  if (valid.size == range.size + " // 2" && 2 * valid.low <= range.low && range.high < 2 * valid.high) {
    return index.text + " // 2";
  }
  if (range.size != valid.size) return std::nullopt;
  if (const auto offsets = offsets_within(range, valid); offsets && !dice_.chance(flavour_.irregularity + 0.04)) {
    const bool is_centred = offsets->first <= 0 && offsets->second >= 0 && dice_.chance(0.5);
    return plus(index.text, is_centred ? 0 : dice_.between(offsets->first, offsets->second));
  }
  const std::string moved = plus(index.text, dice_.between(-1, 1));
  const bool is_filled = offsets_within(range, valid) || valid.least_length() > 0;
  switch (is_filled && dice_.chance(3 * flavour_.irregularity) ? dice_.between(0, 2) : 3) {
    case 0: return fmt::format("min(max({}, {}), {} - 1)", moved, valid.begin(), valid.end());
    case 1: return fmt::format("{0} + ({1}) % ({2} - ({0}))", valid.begin(), moved, valid.end());
    case 2:
      if (!offsets_within(range, valid)) return fmt::format("{} - 1", valid.end());
      return fmt::format("{} - 1 - ({} - ({}))", valid.end(), index.text, range.begin());
    default:
      read.guards.push_back(fmt::format("{0} >= {1} and {0} < {2}", moved, valid.begin(), valid.end()));
      return moved;
  }
}

std::optional<std::string> ValueWriter::scattered_subscript(const Interval& valid) {
  if (valid.least_length() <= 0) return std::nullopt;
  const std::string hash = expression(Type::I32, 0);
  return fmt::format("{0} + i64({1}) % ({2} - {0})", valid.low, hash, valid.end());
}

std::optional<std::string> ValueWriter::subscript(const Interval& valid, Read& read) {
  // Mostly the outermost index that is not used yet, so that square arrays are sometimes transposed.
  std::vector<const Index*> candidates;
  for (const Index& index : scope_.indices) {
    if (std::ranges::count(read.used, &index) == 0 || dice_.chance(0.1)) candidates.push_back(&index);
  }
  if (dice_.chance(0.3)) dice_.shuffle(candidates);
  if (dice_.chance(flavour_.irregularity / 2)) {
    if (auto scattered = scattered_subscript(valid)) return scattered;
  }
  for (const Index* index : candidates) {
    if (auto text = subscript_by(*index, valid, read)) {
      read.used.push_back(index);
      return text;
    }
  }
  if (valid.least_length() <= 0) return std::nullopt;
  const int inset = dice_.between(0, valid.least_length() - 1);
  return dice_.chance(0.5) ? std::to_string(valid.low + inset) : plus(valid.size, valid.high - 1 - inset);
}

std::optional<std::string> ValueWriter::load(const Variable& variable, Type type) {
  Read read;
  for (const Dimension& dimension : variable.dimensions) {
    if (!dimension.previous.empty() && dice_.chance(0.3)) {
      read.subscripts.push_back(dimension.previous);
      read.guards.push_back(dimension.has_previous);
    } else if (auto text = dimension.fixed.empty() ? subscript(dimension.valid, read) : dimension.fixed) {
      read.subscripts.push_back(*text);
    } else {
      return std::nullopt;
    }
  }
  variable.storage->read = true;
  std::string text = cast(type, variable.storage->type, variable.element(read.subscripts));
  for (const std::string& guard : read.guards) text = fmt::format("({} if {} else {})", text, guard, constant(type));
  return text;
}

std::string ValueWriter::constant(Type type) {
  if (type == Type::Bool) return dice_.one_of({"True", "False"});
  const bool is_whole = flavour_.whole_numbers || !is_float(type);
  return fmt::format(
      "{}({})", name_of(type),
      is_whole ? dice_.one_of({"0", "1", "2", "3"}) : dice_.one_of({"0.0", "1.0", "0.5", "0.3", "-1.7"}));
}

std::string ValueWriter::leaf(Type type) {
  if (flavour_.extremes && !scope_.indices.empty() && dice_.chance(0.05)) {
    return cast(type, Type::I64, extreme_hash(dice_, dice_.one_of(scope_.indices).text));
  }
  if (!scope_.indices.empty() && dice_.chance(0.03)) return cast(type, Type::I64, dice_.one_of(scope_.indices).text);
  // Prefers what is new and what nothing has read, which makes chains of producers and consumers.
  const int count = static_cast<int>(scope_.variables.size());
  for (int attempt = 0; attempt < 6; ++attempt) {
    const int first = dice_.between(0, count - 1);
    const Variable& variable = scope_.variables[dice_.between(first, count - 1)];
    if (variable.storage->read && attempt < 2) continue;
    if (auto text = load(variable, type)) return *text;
  }
  return constant(type);
}

std::string ValueWriter::combination(Type type, const std::string& a, const std::string& b) {
  if (type == Type::Bool) return fmt::format("({} {} {})", a, dice_.one_of({"and", "or", "!="}), b);
  switch (dice_.between(0, 9)) {
    case 0: return fmt::format("{}({}, {})", dice_.one_of({"min", "max"}), a, b);
    case 1: return fmt::format("({} if {} else {})", a, condition(), b);
    case 2:
      if (!is_float(type)) return fmt::format("({} {} {})", a, dice_.one_of({"//", "%", "&", "^"}), b);
      if (!flavour_.whole_numbers) return fmt::format("({} / (abs({}) + 1.0))", a, b);
      [[fallthrough]];
    case 3:
    case 4: return fmt::format("({} * ({}{}))", a, b, flavour_.whole_numbers ? " % 4" : "");
    case 5:
    case 6: return fmt::format("({} - {})", a, b);
    default: return fmt::format("({} + {})", a, b);
  }
}

std::string ValueWriter::function_of(Type type, const std::string& a) {
  if (type == Type::Bool) return "(not " + a + ")";
  if (!is_float(type) || flavour_.whole_numbers) return fmt::format("{}({})", dice_.one_of({"abs", "-"}), a);
  if (flavour_.math_functions) return fmt::format("{}(-abs({}))", dice_.one_of({"exp", "tanh", "sin"}), a);
  return dice_.chance(0.5) ? "sqrt(abs(" + a + "))" : "(" + a + " ** 2)";
}

std::string ValueWriter::expression(Type type, int depth) {
  if (depth == 0) return dice_.chance(0.15) ? constant(type) : leaf(type);
  const std::string a = expression(type, depth - 1);
  return dice_.chance(0.2) ? function_of(type, a) : combination(type, a, expression(type, dice_.between(0, depth - 1)));
}

std::string ValueWriter::value(Type type, const Storage* source) {
  std::string text = expression(type, dice_.one_of({0, 0, 1, 1, 2}));
  for (const Variable& variable : scope_.variables) {
    if (variable.storage.get() != source) continue;
    for (int reads = dice_.one_of({1, 1, 1, 2, 2, 3}); reads > 0; --reads) {
      if (const auto read = load(variable, type)) text = combination(type, *read, text);
    }
  }
  return flavour_.whole_numbers && type != Type::Bool ? text + " % 64" : text;
}

std::string ValueWriter::index_condition() {
  const Index& index = dice_.one_of(scope_.indices);
  if (flavour_.extremes && dice_.chance(0.6)) return extreme_condition(dice_, index.text);
  const int inset = dice_.between(0, 2);
  switch (dice_.between(0, 4)) {
    case 0: return fmt::format("({} > {})", index.text, plus(index.range.begin(), inset));
    case 1: return fmt::format("({} < {})", index.text, plus(index.range.end(), -1 - inset));
    case 2: return fmt::format("({} == {})", index.text, index.range.begin());
    case 3: return fmt::format("({} % 2 == 0)", index.text);
    default: return fmt::format("({} <= {})", index.text, dice_.one_of(scope_.indices).text);
  }
}

std::string ValueWriter::condition() {
  if (!scope_.indices.empty() && dice_.chance(0.35)) return index_condition();
  if (dice_.chance(0.2)) return dice_.one_of({"(mode > 0)", "(mode == 1)", "(N > 3)"});
  const std::string a = leaf(Type::F64);
  const std::string b = expression(Type::F64, 0);
  return fmt::format("({} {} {})", a, dice_.one_of({"<", ">", "<=", ">="}), b);
}

}  // namespace sdfuse::core::fuzz
