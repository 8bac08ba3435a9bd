#include "tests/fuzz/generator.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <numeric>

#include "tests/fuzz/extremes.h"
#include "tests/fuzz/program_writer.h"
#include "tests/fuzz/values.h"

namespace sdfuse::core::fuzz {
namespace {

constexpr int kDeepestBlock = 5;

enum class Kind : std::uint8_t { Define, Update, Reduce, Sweep, Scan, Choose, Repeat, Flatten, Multiply };

/// A family of programs. Mixing all features evenly would give few that an optimizer can do much with.
struct Style {
  std::vector<std::vector<const char*>> shapes;
  std::array<int, 9> weights;  ///< By Kind.
  double ordered;              ///< How often a loop is a `for`.
  double stencil;              ///< How often a loop leaves a margin to read across.
  double irregularity;
  double windowed;  ///< How often a loop over N has run-time bounds.
};

const std::vector<Style>& styles() {
  static const std::vector<Style> all = {
      {{{"N"}}, {8, 3, 2, 1, 1, 1, 1, 0, 0}, 0.2, 0.4, 0.08, 0.05},                     // Vectors.
      {{{"M", "N"}, {"N"}}, {12, 2, 1, 0, 0, 1, 0, 2, 0}, 0.05, 0.1, 0.02, 0},          // Pointwise chains.
      {{{"M", "N"}}, {12, 2, 0, 0, 0, 0, 1, 0, 0}, 0.02, 0.8, 0.02, 0},                 // Stencil chains.
      {{{"K", "M", "N"}, {"M", "N"}}, {8, 2, 1, 2, 2, 0, 0, 0, 0}, 0.1, 0.4, 0.02, 0},  // Three dimensions.
      {{{"M", "N"}, {"N"}, {"M"}}, {6, 1, 6, 1, 0, 1, 0, 1, 1}, 0.15, 0.05, 0.02, 0},   // Row-wise.
      {{{"N", "N"}, {"N"}}, {6, 4, 3, 2, 1, 1, 1, 1, 1}, 0.4, 0.3, 0.15, 0.05},         // Square and irregular.
      {{{"K", "N"}, {"N"}}, {6, 3, 1, 4, 4, 1, 0, 0, 0}, 0.6, 0.25, 0, 0.1},            // Columns.
      {{{"K", "N"}, {"3", "K", "N"}, {"3", "N"}}, {6, 4, 1, 5, 3, 1, 0, 0, 0}, 1, 0.2, 0, 0.7},  // With species.
  };
  return all;
}

class Generator {
 public:
  Generator(std::uint64_t seed, bool whole_numbers, bool extremes)
      : dice_(seed), style_(dice_.one_of(styles())), least_size_(dice_.one_of({0, 1, 1, 3})), writer_(dice_) {
    flavour_ = {whole_numbers, dice_.chance(0.3), dice_.chance(0.7) ? style_.irregularity : 0, extremes};
    mixed_types_ = dice_.chance(0.25);
    windowed_ = dice_.chance(style_.windowed);
    flat_ = dice_.chance(0.1);
  }

  Generated run() {
    for (int i = dice_.between(2, 4); i > 0; --i) {
      std::vector<Interval> shape;
      for (const char* size : i == 1 ? style_.shapes[0] : dice_.one_of(style_.shapes)) {
        shape.push_back(
            {size, size[0] == '3' ? 3 : least_size_, 0, size[0] == '3' ? 0 : dice_.one_of({0, 0, 0, 0, 0, 1, 2})});
      }
      writer_.add_argument(type(), shape, dice_.chance(0.5), flat_);
    }
    writer_.add_argument(type(), {}, dice_.chance(0.2), false);
    budget_ = dice_.between(3, 14);
    while (budget_ > 0) statement();
    return {writer_.finish(least_size_, flavour_.extremes), least_size_};
  }

 private:
  ValueWriter values() { return {dice_, flavour_, writer_.scope()}; }

  Type type() {
    if (!mixed_types_) return Type::F64;
    if (flavour_.whole_numbers) return dice_.one_of({Type::F64, Type::F64, Type::I64, Type::Bool});
    return dice_.one_of({Type::F64, Type::F64, Type::F32, Type::F32, Type::I32, Type::I64, Type::U8, Type::Bool});
  }

  Kind kind() {
    if (writer_.depth() >= kDeepestBlock || budget_ <= 0) return dice_.chance(0.6) ? Kind::Define : Kind::Update;
    int roll = dice_.between(0, std::reduce(style_.weights.begin(), style_.weights.end()) - 1);
    int position = 0;
    while (roll >= style_.weights[position]) roll -= style_.weights[position++];
    return static_cast<Kind>(position);
  }

  void statement() {
    const Kind chosen = kind();
    --budget_;
    switch (chosen) {
      case Kind::Define: return define();
      case Kind::Update: return update();
      case Kind::Reduce: return reduce();
      case Kind::Sweep: return sweep();
      case Kind::Scan: return scan();
      case Kind::Choose: return choose();
      case Kind::Repeat: return repeat();
      case Kind::Flatten: return flatten();
      case Kind::Multiply: return multiply();
    }
  }

  void statements(int most) {
    for (int i = dice_.between(1, most); i > 0; --i) statement();
  }

  void maybe_statements(double probability) {
    if (budget_ > 0 && dice_.chance(probability)) statements(2);
  }

  /// Mostly a recent variable, and mostly one with dimensions left to loop over.
  Variable source() {
    const std::vector<Variable>& all = writer_.scope().variables;
    const int count = static_cast<int>(all.size());
    int position = count - 1;
    for (int attempt = 0;
         attempt < 3 && (dice_.chance(0.3) || (writer_.depth() == 0 && all[position].dimensions.empty())); ++attempt) {
      position = dice_.between(0, count - 1);
    }
    return all[position];
  }

  Interval narrowed(Interval range) {
    if (range.size == "3") return dice_.chance(0.2) ? Interval{"3", 3, range.low, range.high - 1} : range;
    if (dice_.chance(style_.stencil) && range.low - range.high < 4) {
      range.low += dice_.between(0, 1);
      range.high -= dice_.one_of({0, 1, 1, 2});
    }
    if (range.size == "N" && windowed_ && dice_.chance(0.8)) range.windowed = true;
    return range;
  }

  /// Ranges to loop over so as to read all of the variable that no enclosing loop goes through already.
  std::vector<Interval> domain_of(const Variable& variable) {
    std::vector<Index> open = writer_.scope().indices;
    std::vector<Interval> domain;
    for (const Dimension& dimension : variable.dimensions) {
      const auto found =
          std::ranges::find(open, dimension.valid.size, [](const Index& index) { return index.range.size; });
      if (found != open.end() && (!dimension.fixed.empty() || dice_.chance(0.9))) {
        open.erase(found);
      } else if (dimension.fixed.empty() && domain.size() + writer_.scope().indices.size() < 4) {
        domain.push_back(narrowed(dimension.valid));
      }
    }
    return domain;
  }

  LoopPlan plan(const Interval& range) {
    LoopPlan result{.range = range, .ordered = dice_.chance(style_.ordered)};
    result.descends = dice_.chance(result.ordered && range.size != "N" ? 0.2 : 0.04);
    result.independent = !result.ordered || dice_.chance(range.size == "K" ? 0.3 : 0.85);
    return with_limits(result);
  }

  /// The same iterations, said with limits that are never reached.
  LoopPlan with_limits(LoopPlan loop) {
    if (!flavour_.extremes || dice_.chance(0.5)) return loop;
    const int way = dice_.between(0, 9);
    if (way == 0) {
      loop.origin = extreme_text(dice_, Extreme::Far);
    } else if (way == 1 && loop.ordered && !loop.descends) {
      loop.is_open_ended = true;
      loop.ceiling = extreme_text(dice_, Extreme::Most);
    } else if (way < 6) {
      const bool is_upper = dice_.chance(0.5);
      const std::string test = is_upper ? dice_.one_of({" < ", " <= "}) : dice_.one_of({" > ", " >= "});
      const std::string limit = extreme_text(dice_, is_upper ? Extreme::Most : Extreme::Least);
      loop.guard = [=](const std::string& index) { return index + test + limit; };
    } else {
      if (way != 6) loop.floor = extreme_text(dice_, Extreme::Least);
      if (way != 7) loop.ceiling = extreme_text(dice_, Extreme::Most);
    }
    return loop;
  }

  LoopPlan with_cuts(LoopPlan loop) {
    if (!flavour_.extremes || loop.is_open_ended || dice_.chance(0.5)) return loop;
    loop.is_cut = true;
    switch (dice_.between(0, 5)) {
      case 0: loop.floor = extreme_text(dice_, Extreme::Cut); break;
      case 1: loop.ceiling = extreme_text(dice_, Extreme::Cut); break;
      case 2: loop.step = dice_.one_of<std::int64_t>({2, 3, std::int64_t{1} << 62, INT64_MAX}); break;
      default: loop.guard = [this](const std::string& index) { return extreme_condition(dice_, index); };
    }
    return loop;
  }

  /// Makes the loop skip elements, which is fine unless what it writes must be complete.
  LoopPlan sparse(LoopPlan loop) {
    if (dice_.chance(0.07)) loop.step = dice_.between(2, 3);
    for (const Index& outer : writer_.scope().indices) {
      if (offsets_within(outer.range, loop.range) && outer.range.high <= loop.range.high && dice_.chance(0.4))
        loop.stops_at = outer.text;
    }
    loop.may_break = loop.ordered && dice_.chance(0.08);
    return with_cuts(loop);
  }

  void maybe_break(const LoopPlan& loop) {
    if (loop.may_break) writer_.line("if " + values().condition() + " { break }");
  }

  /// Loops over the free dimensions of a variable that is not in scope yet, and assigns each element.
  void fill(Variable target, const std::function<void(const Variable&)>& assign) {
    const std::vector<int> free = target.free_dimensions();
    if (free.empty()) return assign(target);
    const int d = dice_.chance(0.9) ? free.front() : free.back();
    const Interval valid = target.dimensions[d].valid;
    const int shift = shifts_.contains({target.storage.get(), d}) ? shifts_.at({target.storage.get(), d}) : 0;
    writer_.loop(plan(valid.shifted(-shift)), [&](const std::string& index) {
      const bool mirrors = dice_.chance(flavour_.irregularity / 2);
      target.dimensions[d].fixed =
          mirrors ? fmt::format("{} - 1 + ({}) - {}", valid.end(), valid.shifted(-shift).begin(), index)
                  : plus(index, shift);
      maybe_statements(free.size() == 1 ? 0.2 : 0.08);
      fill(target, assign);
    });
  }

  /// An array for these ranges, stored from 0 like a NumPy temporary or in place like a Fortran one.
  Variable new_array(Type element, std::vector<Interval> domain) {
    std::vector<int> shifts;
    for (Interval& range : domain) {
      shifts.push_back(range.windowed || range.size == "3" || dice_.chance(0.5) ? 0 : -range.low);
      range = range.shifted(shifts.back());
    }
    Variable result = writer_.new_variable(element, domain, flat_);
    const std::vector<int> free = result.free_dimensions();
    for (std::size_t i = 0; i < free.size(); ++i) shifts_[{result.storage.get(), free[i]}] = shifts[i];
    return result;
  }

  void assign(const Variable& target, const Storage* from) {
    const auto write = [&] { writer_.line(target.element() + " = " + values().value(target.storage->type, from)); };
    if (!dice_.chance(0.08)) return write();
    writer_.branch(values().condition(), write, write);
  }

  void define() {
    const Variable from = source();
    std::vector<Interval> domain = domain_of(from);
    if (dice_.chance(0.08)) dice_.shuffle(domain);
    if (!domain.empty() && domain.back().size == "N" && !windowed_ && dice_.chance(flavour_.irregularity)) {
      domain.back() = {"N // 2", least_size_ / 2};
    }
    const Variable target = new_array(type(), domain);
    fill(target, [&](const Variable& element) { assign(element, from.storage.get()); });
    writer_.publish(target);
  }

  void update() {
    std::vector<int> candidates;
    for (int i = 0; i < std::ssize(writer_.scope().variables); ++i) {
      if (writer_.scope().variables[i].writable) candidates.push_back(i);
    }
    if (candidates.empty()) return define();
    const int position = dice_.one_of(candidates);
    update_from(position, source().storage.get());
  }

  void update_from(int position, const Storage* from) {
    Variable target = writer_.scope().variables[position];
    for (const int d : target.free_dimensions()) {
      Dimension& dimension = target.dimensions[d];
      const auto& indices = writer_.scope().indices;
      const auto index = std::find_if(indices.rbegin(), indices.rend(),
                                      [&](const Index& i) { return offsets_within(i.range, dimension.valid); });
      if (index != indices.rend()) {
        const auto [least, most] = *offsets_within(index->range, dimension.valid);
        dimension.fixed = plus(index->text, dice_.between(least, most));
      } else if (dimension.valid.least_length() > 0 && dice_.chance(0.15)) {
        dimension.fixed = dice_.chance(0.5) ? dimension.valid.begin() : dimension.valid.end() + " - 1";
      } else {
        LoopPlan loop = sparse(plan(narrowed(dimension.valid)));
        loop.keeps_writable = {position, d};
        return writer_.loop(loop, [&](const std::string&) {
          maybe_statements(0.15);
          update_from(position, from);
          maybe_break(loop);
        });
      }
    }
    const Type element = target.storage->type;
    const auto write = [&] {
      const std::string value = values().value(element, dice_.chance(0.3) ? target.storage.get() : from);
      const bool adds = element != Type::Bool && dice_.chance(0.35);
      writer_.line(target.element() + " = " + (adds ? target.element() + " + (" + value + ")" : value));
    };
    dice_.chance(0.25) ? writer_.branch(values().condition(), write, {}) : write();
  }

  void reduce() {
    const Variable from = source();
    std::vector<Interval> kept;
    std::vector<Interval> all = domain_of(from);
    if (all.empty()) return define();
    std::vector<bool> is_kept;
    const int surely_reduced = dice_.chance(0.6) ? static_cast<int>(all.size()) - 1 : 0;
    for (const Interval& range : all) {
      is_kept.push_back(std::ssize(is_kept) != surely_reduced && dice_.chance(0.8));
      if (is_kept.back()) kept.push_back(range);
    }
    const bool scatters = kept.empty() && least_size_ > 0 && dice_.chance(0.15);
    if (scatters) kept = {{"M", least_size_}};
    const Type element = from.storage->type == Type::Bool ? Type::I64 : from.storage->type;
    const Variable target = writer_.new_variable(element, kept, flat_);
    const bool starts_plain = dice_.chance(0.8);
    fill(target, [&](const Variable& at) {
      writer_.line(at.element() + " = " + (starts_plain ? "0" : values().value(element, nullptr)));
    });
    const char* op =
        is_float(element) ? dice_.one_of({"+", "+", "+", "fmax", "fmin"}) : dice_.one_of({"+", "+", "max", "min", "^"});
    accumulate(target, op, from.storage.get(), all, is_kept, 0);
    writer_.publish(target);
  }

  void accumulate(Variable target, const char* op, const Storage* from, const std::vector<Interval>& ranges,
                  const std::vector<bool>& is_kept, std::size_t level, bool collides = false) {
    const std::vector<int> free = target.free_dimensions();
    if (level < ranges.size()) {
      const LoopPlan loop = sparse(plan(ranges[level]));
      return writer_.loop(loop, [&](const std::string& index) {
        if (is_kept[level]) target.dimensions[free.front()].fixed = index;
        maybe_statements(0.1);
        accumulate(target, op, from, ranges, is_kept, level + 1, collides || (!loop.ordered && !is_kept[level]));
        maybe_break(loop);
      });
    }
    for (const int d : free) target.dimensions[d].fixed = *values().scattered_subscript(target.dimensions[d].valid);
    const auto write = [&] {
      const std::string value = values().value(target.storage->type, from);
      const bool spells_out = !collides && std::string_view(op) == "+" && dice_.chance(0.7);
      writer_.line(spells_out ? fmt::format("{0} = {0} + ({1})", target.element(), value)
                              : fmt::format("{} {}= {}", target.element(), op, value));
    };
    dice_.chance(0.12) ? writer_.branch(values().condition(), write, {}) : write();
  }

  void sweep() {
    const std::vector<Interval> domain = domain_of(source());
    if (domain.empty()) return define();
    LoopPlan loop = plan(dice_.chance(0.75) ? domain.front() : domain.back());
    if (dice_.chance(0.3)) loop = sparse(loop);
    writer_.loop(loop, [&](const std::string&) {
      statements(4);
      maybe_break(loop);
    });
  }

  /// A boundary statement, then a recurrence away from it.
  void scan() {
    const Variable from = source();
    std::vector<Interval> domain = domain_of(from);
    if (domain.empty() || domain[0].least_length() < 0) return define();
    const Interval levels = domain[0];
    ++domain[0].high;
    const Variable target = writer_.new_variable(type(), domain, flat_);
    const int d = target.free_dimensions().front();
    const bool descends = dice_.chance(0.3);
    const auto at_level = [&](const std::string& subscript) {
      Variable level = target;
      level.dimensions[d].fixed = subscript;
      level.spanned.clear();
      level.writable = false;
      return level;
    };
    fill(at_level(descends ? levels.end() : levels.begin()),
         [&](const Variable& element) { assign(element, nullptr); });
    writer_.loop(with_limits({.range = levels, .ordered = true, .descends = descends}), [&](const std::string& index) {
      writer_.publish(at_level(plus(index, descends ? 1 : 0)));
      maybe_statements(0.3);
      fill(at_level(plus(index, descends ? 0 : 1)), [&](const Variable& element) {
        const Type element_type = target.storage->type;
        const std::string carried = values().value(element_type, target.storage.get());
        const std::string fresh = values().value(element_type, from.storage.get());
        writer_.line(fmt::format("{} = ({}) {} ({})", element.element(), carried,
                                 element_type == Type::Bool ? "!=" : "+", fresh));
      });
      writer_.publish(at_level(plus(index, descends ? 0 : 1)));
      maybe_statements(0.3);
    });
    target.storage->read = false;
    writer_.publish(target);
  }

  void choose() {
    const std::function<void()> arm = [&] {
      maybe_statements(0.6);
      update();
    };
    const bool has_else = dice_.chance(0.5);
    writer_.branch(values().condition(), arm, has_else ? arm : nullptr);
  }

  void repeat() {
    const auto body = [&] {
      statements(3);
      update();
    };
    if (dice_.chance(0.6))
      return writer_.loop(with_limits({.range = {"T", least_size_}, .ordered = true}),
                          [&](const std::string&) { body(); });
    const std::string condition = dice_.chance(0.5) ? values().condition() : "True";
    writer_.repeat_while(condition, body);
  }

  /// One loop over all of a matrix, with `l // N` and `l % N` as subscripts.
  void flatten() {
    const Variable from = source();
    const std::vector<Interval> domain = domain_of(from);
    const auto is_plain = [](const Interval& range) { return range.low == 0 && range.least_length() >= 0; };
    if (domain.size() != 2 || !std::ranges::all_of(domain, is_plain)) return define();
    const Variable target = writer_.new_variable(type(), domain, dice_.chance(0.7));
    writer_.flat_map(
        domain[0], domain[1], [&](const std::string& index, const std::string& row, const std::string& column) {
          Variable element = target;
          element.dimensions[target.free_dimensions()[0]].fixed = row;
          element.dimensions[target.free_dimensions()[1]].fixed = column;
          const bool is_dense = target.storage->flat && target.dimensions.size() == 2 &&
                                target.storage->extents[1].high == domain[1].high;
          const std::string written = is_dense ? fmt::format("{}[{}]", target.storage->name, index) : element.element();
          writer_.line(written + " = " + values().value(target.storage->type, from.storage.get()));
        });
    writer_.publish(target);
  }

  /// `a @ a.T`
  void multiply() {
    const Variable a = source();
    if (writer_.depth() > 0 || a.dimensions.size() != 2 || a.storage->flat || !is_float(a.storage->type))
      return reduce();
    const Interval rows = a.dimensions[0].valid;
    const Interval columns = a.dimensions[1].valid;
    if (rows.least_length() < 0 || columns.least_length() < 0) return reduce();
    const Variable c = writer_.new_variable(a.storage->type, {rows, rows}, false);
    writer_.line(fmt::format("matmul {0} = {1} @ {1} dims(1, 0) extents({2}, {2}, {3})",
                             c.element({rows.begin(), rows.begin()}), a.element({rows.begin(), columns.begin()}),
                             plus(rows.end(), -rows.low), plus(columns.end(), -columns.low)));
    a.storage->read = true;
    writer_.publish(c);
  }

  Dice dice_;
  const Style& style_;
  int least_size_;
  ProgramWriter writer_;
  Flavour flavour_;
  bool mixed_types_ = false;
  bool windowed_ = false;
  bool flat_ = false;
  int budget_ = 0;
  /// How far a new array's subscript is from the index of the loop that fills it, by array and dimension.
  std::map<std::pair<const Storage*, int>, int> shifts_;
};

}  // namespace

Generated generate_program(std::uint64_t seed, bool whole_numbers, bool extremes) {
  return Generator(seed, whole_numbers, extremes).run();
}

}  // namespace sdfuse::core::fuzz
