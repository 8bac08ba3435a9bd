#include "tests/fuzz/program_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "tests/fuzz/values.h"

#include "tests/fuzz/extremes.h"

namespace sdfuse::core::fuzz {
namespace {

std::string declaration(const Storage& storage) {
  std::string shape;
  for (const Interval& extent : storage.extents) {
    shape += (shape.empty() ? "" : storage.flat ? " * " : ", ") + ("(" + extent.end() + ")");
  }
  return fmt::format("{} {}: {}{}\n", storage.role, storage.name, name_of(storage.type),
                     shape.empty() ? "" : "[" + shape + "]");
}

/// An extent that holds the range and is never negative.
Interval extent_for(const Interval& range) {
  return {range.size, range.least_size, 0, std::max(range.high, -range.least_size)};
}

std::string end_of(const LoopPlan& plan) { return plan.stops_at.empty() ? plan.range.end() : plan.stops_at; }

std::string range_text(const LoopPlan& plan) {
  const auto bound = [&](const std::string& own, const char* extreme, const std::string& further) {
    const std::string plain = plus(own, plan.descends ? -1 : 0);
    if (!plan.origin.empty()) return fmt::format("{} + ({})", plan.origin, plain);
    return further.empty() ? plain : fmt::format("{}({}, {})", extreme, plain, further);
  };
  const std::string low = bound(plan.range.begin(), "max", plan.floor);
  const std::string high = plan.is_open_ended ? plan.ceiling : bound(end_of(plan), "min", plan.ceiling);
  return plan.descends ? fmt::format("{}:{}:-{}", high, low, plan.step) : fmt::format("{}:{}:{}", low, high, plan.step);
}

}  // namespace

void ProgramWriter::add_argument(Type type, const std::vector<Interval>& shape, bool writable, bool flat) {
  Variable variable{
      std::make_shared<Storage>(Storage{fmt::format("a{}", ++names_), type, writable ? "inout" : "in", shape, flat}),
      {},
      writable};
  for (const Interval& extent : shape) variable.dimensions.push_back({extent});
  blocks_[0].locals.push_back(variable.storage);
  publish(variable);
}

Variable ProgramWriter::new_variable(Type type, const std::vector<Interval>& domain, bool flat) {
  int outlived = 0;
  const double eagerness = dice_.one_of({0.2, 0.9});
  while (outlived + domain.size() < 3) {
    const std::optional<LoopPlan>& loop = blocks_[depth() - outlived].loop;
    if (!loop || !loop->is_complete() || loop->range.size == "T" || !dice_.chance(eagerness)) break;
    ++outlived;
  }
  Variable variable{.writable = true};
  for (int level = depth() - outlived + 1; level <= depth(); ++level) {
    const auto& [loop, index, text, locals] = blocks_[level];
    variable.spanned.push_back(static_cast<int>(variable.dimensions.size()));
    Dimension& dimension = variable.dimensions.emplace_back(Dimension{loop->range, index});
    if (loop->independent) continue;
    dimension.previous = plus(index, loop->descends ? 1 : -1);
    dimension.has_previous =
        loop->descends ? fmt::format("{} < {} - 1", index, loop->range.end()) : index + " > " + loop->range.begin();
  }
  for (const Interval& range : domain) variable.dimensions.push_back({range});
  Storage storage{fmt::format("t{}", ++names_), type, "tmp", {}, flat};
  for (const Dimension& dimension : variable.dimensions) storage.extents.push_back(extent_for(dimension.valid));
  variable.storage = declare(std::move(storage), outlived);
  return variable;
}

std::shared_ptr<Storage> ProgramWriter::declare(Storage storage, int outlived_loops) {
  // Fortran declares everything at the top, which is valid unless a map's iterations would then share it.
  storage.depth = depth() - outlived_loops;
  const auto is_map = [](const Block& block) { return block.loop && !block.loop->ordered; };
  const bool may_be_global = std::none_of(blocks_.begin(), blocks_.begin() + storage.depth + 1, is_map);
  if (may_be_global && dice_.chance(0.7)) storage.depth = 0;
  const auto spare = std::ranges::find(spare_scalars_, storage.type, &Storage::type);
  if (storage.depth == 0 && storage.extents.empty() && spare != spare_scalars_.end()) {
    std::shared_ptr<Storage> reused = *spare;
    spare_scalars_.erase(spare);
    reused->read = false;
    return reused;
  }
  return blocks_[storage.depth].locals.emplace_back(std::make_shared<Storage>(std::move(storage)));
}

void ProgramWriter::line(const std::string& text) { blocks_.back().text += text + "\n"; }

std::vector<Variable> ProgramWriter::block(const std::string& head, Block inner, const std::function<void()>& body) {
  const Scope outer = scope_;
  blocks_.push_back(std::move(inner));
  body();
  std::string text = head + " {\n";
  for (const auto& local : blocks_.back().locals) text += declaration(*local);
  text += blocks_.back().text + "}";
  blocks_.pop_back();
  blocks_.back().text += text;
  std::vector<Variable> added(scope_.variables.begin() + std::ssize(outer.variables), scope_.variables.end());
  scope_ = outer;
  for (const Variable& variable : added) {
    if (variable.storage->extents.empty() && variable.storage->depth == 0) spare_scalars_.push_back(variable.storage);
  }
  return added;
}

void ProgramWriter::tie_to(const LoopPlan& plan, const std::string& index) {
  for (int position = 0; position < std::ssize(scope_.variables); ++position) {
    Variable& variable = scope_.variables[position];
    if (!variable.writable) continue;
    const bool is_wanted = plan.keeps_writable && plan.keeps_writable->first == position;
    variable.writable = false;
    for (const int d : variable.free_dimensions()) {
      const auto offsets = offsets_within(plan.range, variable.dimensions[d].valid);
      if (!offsets || (is_wanted ? d != plan.keeps_writable->second : !dice_.chance(0.3))) continue;
      variable.dimensions[d].fixed = plus(index, dice_.between(offsets->first, offsets->second));
      variable.writable = true;
      break;
    }
  }
}

void ProgramWriter::loop(const LoopPlan& plan, const std::function<void(const std::string&)>& body) {
  const char letter = plan.range.size == "3" ? 's' : static_cast<char>(std::tolower(plan.range.size[0]));
  const std::string name = fmt::format("{}{}", letter == 't' ? 'r' : letter, depth());
  const std::string index = plan.origin.empty() ? name : fmt::format("({} - {})", name, plan.origin);
  std::string head = fmt::format("{} {} in {}", plan.ordered ? "for" : "map", name, range_text(plan));
  if (plan.guard) head += " {\nif " + plan.guard(index);
  for (Variable& variable : block(head, {plan, index}, [&] {
         if (plan.independent) tie_to(plan, index);
         scope_.indices.push_back({index, plan.range});
         if (plan.is_open_ended) line(fmt::format("if {} >= {} {{ break }}", index, end_of(plan)));
         body(index);
       })) {
    if (variable.spanned.empty()) continue;
    Dimension& freed = variable.dimensions[variable.spanned.back()];
    freed = {freed.valid};
    variable.spanned.pop_back();
    publish(variable);
  }
  line(plan.guard ? "\n}" : "");
}

void ProgramWriter::flat_map(
    const Interval& rows, const Interval& columns,
    const std::function<void(const std::string&, const std::string&, const std::string&)>& body) {
  const std::string index = fmt::format("l{}", depth());
  const std::string row = fmt::format("({} // ({}))", index, columns.end());
  const std::string column = fmt::format("({} % ({}))", index, columns.end());
  block(fmt::format("map {} in 0:({}) * ({})", index, rows.end(), columns.end()), {}, [&] {
    scope_.indices.push_back({row, rows});
    scope_.indices.push_back({column, columns});
    body(index, row, column);
  });
  line("");
}

void ProgramWriter::branch(const std::string& condition, const std::function<void()>& then,
                           const std::function<void()>& otherwise) {
  block("if " + condition, {}, then);
  if (otherwise) block(" else", {}, otherwise);
  line("");
}

void ProgramWriter::repeat_while(const std::string& condition, const std::function<void()>& body) {
  const std::string rounds = fmt::format("rounds{}", ++names_);
  blocks_.back().locals.push_back(std::make_shared<Storage>(Storage{rounds, Type::I32, "tmp", {}, false, true}));
  line(rounds + " = 0");
  block(fmt::format("while {} < 3 and {}", rounds, condition), {}, [&] {
    body();
    line(fmt::format("{0} = {0} + 1", rounds));
  });
  line("");
}

std::string ProgramWriter::finish(int least_size, bool has_extremes) {
  std::string text = fmt::format("program random\nsymbol K, M, N, T\nin first, last, mode: i32\n");
  for (const auto& [role, scalar, symbol] : kExtremeInputs) {
    if (has_extremes) text += fmt::format("symbol {}\nin {}: i64\n", symbol, scalar);
  }
  if (least_size > 0) text += fmt::format("assume K >= {0} and M >= {0} and N >= {0} and T >= {0}\n", least_size);
  for (const Variable& variable : scope_.variables) {
    if (variable.storage->role == "tmp" && dice_.chance(variable.storage->read ? 0.05 : 0.93))
      variable.storage->role = "out";
  }
  std::ranges::stable_partition(blocks_[0].locals, [](const auto& local) { return local->role != "tmp"; });
  for (const auto& local : blocks_[0].locals) text += declaration(*local);
  return text + blocks_[0].text;
}

}  // namespace sdfuse::core::fuzz
