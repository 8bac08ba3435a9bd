#include "api/algorithms/structure.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace sdfuse::core::arrays {
namespace {

void join_lengths(Structure& structure, int a, int b) {
  const auto [kept, dropped] = std::minmax({structure.operands[a].length, structure.operands[b].length});
  if (kept == dropped) return;
  for (Structure::Operand& operand : structure.operands) {
    if (operand.length == dropped) operand.length = kept;
  }
}

void join_lengths(Structure& structure, const Structure::Step& step) {
  const Family family = family_of(step.function);
  if (family == Family::Compact) join_lengths(structure, step.operands[1], step.operands[2]);
  if (family != Family::Map && family != Family::Scan) return;
  for (const int operand : step.operands) join_lengths(structure, step.operands[0], operand);
}

int number_of(Storage& array, Submission& submission) {
  const auto found = std::ranges::find_if(submission.arrays, [&](const Storage* seen) { return seen->is_same(array); });
  const auto number = static_cast<int>(found - submission.arrays.begin());
  if (found != submission.arrays.end()) return number;
  submission.arrays.push_back(&array);
  submission.structure.operands.push_back(
      {.type = array.type, .is_scratch = array.kind == Storage::Kind::Scratch, .length = number});
  return number;
}

// A call reads its inputs before it writes.
void note_uses(Structure& structure, const Structure::Step& step) {
  const Family family = family_of(step.function);
  for (std::size_t position = 0; position < step.operands.size(); ++position) {
    Structure::Operand& operand = structure.operands[step.operands[position]];
    operand.is_read_first |= reads_operand(family, position) && !operand.is_written;
  }
  for (std::size_t position = 0; position < step.operands.size(); ++position) {
    structure.operands[step.operands[position]].is_written |= writes_operand(family, position);
  }
}

}  // namespace

bool Structure::has_folding() const {
  return std::ranges::any_of(steps, [](const Step& step) { return family_of(step.function) == Family::Axis; });
}

std::string length_symbol(int length) { return "N" + std::to_string(length + 1); }

FoldingSymbols::FoldingSymbols(int folding)
    : outer("outer" + std::to_string(folding + 1)),
      axis("axis" + std::to_string(folding + 1)),
      inner("inner" + std::to_string(folding + 1)) {}

Submission::Submission(const std::vector<Request>& requests) {
  for (const Request& request : requests) {
    Structure::Step& step = structure.steps.emplace_back(Structure::Step{request.function});
    for (const StoragePtr& array : request.arrays) step.operands.push_back(number_of(*array, *this));
    for (const Value& scalar : request.scalars) step.scalars.push_back(scalars.emplace_back(scalar).type());
    note_uses(structure, step);
    join_lengths(structure, step);
  }
  std::map<std::tuple<int, std::int64_t, std::int64_t>, int> foldings;
  for (std::size_t number = 0; number < requests.size(); ++number) {
    const Request& request = requests[number];
    if (family_of(request.function) != Family::Axis) continue;
    Structure::Step& step = structure.steps[number];
    const std::tuple cut(structure.operands[step.operands[1]].length, request.axis, request.inner);
    step.folding = foldings.try_emplace(cut, static_cast<int>(number)).first->second;
    const FoldingSymbols symbols(step.folding);
    sizes.insert({{symbols.outer, request.arrays[0]->size / request.inner},
                  {symbols.axis, request.axis},
                  {symbols.inner, request.inner}});
  }
  folds_rows = !foldings.empty() && std::ranges::all_of(requests, [](const Request& each) { return each.inner == 1; });
  for (std::size_t i = 0; i < arrays.size(); ++i) sizes[length_symbol(structure.operands[i].length)] = arrays[i]->size;
}

}  // namespace sdfuse::core::arrays
