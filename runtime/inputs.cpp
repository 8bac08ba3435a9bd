#include "runtime/inputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "graph/algebra.h"
#include "graph/traverse.h"
#include "runtime/interpreter.h"
#include "runtime/random.h"

namespace sdfuse::core {
namespace {

// The conditions on sizes that `sizes` breaks. Empty arrays would test nothing, so they count.
std::vector<Expr> broken_conditions(const Program& program, const Sizes& sizes) {
  std::vector<Expr> conditions;
  for (const Expr& assumption : program.assumptions) {
    for (const Expr& part : flatten(Op::And, assumption)) conditions.push_back(part);
  }
  for (const ContainerPtr& argument : program.arguments) {
    for (const Expr& extent : argument->shape) conditions.push_back(greater(extent, Expr::integer(0)));
  }
  std::erase_if(conditions, [&](const Expr& condition) { return evaluate(condition, sizes) != 0; });
  return conditions;
}

// A value that is likely to satisfy the condition: next to one of its parts, or a multiple of a small one.
std::int64_t guess(const Expr& condition, const Sizes& sizes, Random& random) {
  std::vector<std::int64_t> near = {1 + random.below(32)};
  for_each_part(condition, [&](const Expr& part) {
    const std::int64_t value = part.type() == Type::I64 ? evaluate(part, sizes).value_or(0) : 0;
    constexpr std::int64_t kLargest = 1 << 20;
    if (value > -kLargest && value < kLargest) near.push_back(std::abs(value));
  });
  const std::int64_t base = near[static_cast<std::size_t>(random.below(std::ssize(near)))];
  return base <= 32 && random.below(4) == 0 ? base * (2 + random.below(15)) : base + random.below(3) - 1;
}

// Integers may be subscripts, directly or through a scalar, so they stay below every extent that data selects from.
std::int64_t integer_limit(const Program& program, const Sizes& sizes) {
  std::int64_t limit = 0;
  const auto lower_to = [&](const Expr& extent) {
    const std::int64_t value = std::max<std::int64_t>(evaluate(extent, sizes).value_or(1), 1);
    limit = limit == 0 ? value : std::min(limit, value);
  };
  bool has_loaded_bound = false;
  for_each_node(program.body, [&](const Node& node) {
    for_each_memlet(node, [&](const Expr& memlet, Use /*unused*/) {
      has_loaded_bound = has_loaded_bound || node.as<Loop>() != nullptr;
      for (std::size_t d = 0; d < memlet.operands().size(); ++d) {
        if (memlet.operand(d).has_load()) lower_to(memlet.container()->shape[d]);
      }
    });
  });
  if (has_loaded_bound) {
    for (const std::string& symbol : program.symbols) lower_to(Expr::variable(symbol));
  }
  constexpr std::int64_t kPlainLimit = 10;
  return limit == 0 ? kPlainLimit : limit;
}

// An array's values depend on its name and not on which others there are.
std::uint64_t seed_for(const std::string& name, std::uint64_t seed) {
  for (const char letter : name) seed = Random(seed + static_cast<unsigned char>(letter)).next();
  return seed;
}

void fill(Array& array, std::int64_t integer_limit, const InputOptions& options, Random random) {
  const bool is_bool = array.type() == Type::Bool;
  const std::int64_t lowest = is_bool ? 0 : options.lowest_integer;
  const std::int64_t choices = is_bool ? 2 : std::max<std::int64_t>(integer_limit - lowest, 1);
  const std::int64_t highest = Value::highest(size_of(array.type()) < 8 ? array.type() : Type::I64).as_int();
  for (std::int64_t position = 0; position < array.size(); ++position) {
    array.set(position, is_float(array.type())
                            ? Value::real(options.low + (options.high - options.low) * random.fraction())
                            : Value::integer(std::min(lowest + random.below(choices), highest)));
  }
}

bool is_worth_trying(const Program& program, const Arguments& arguments) {
  bool calls = false;
  bool selects_by_data = false;
  for_each_node(program.body, [&](const Node& node) {
    calls = calls || node.as<Call>() != nullptr;
    for_each_memlet(node, [&](const Expr& memlet, Use /*unused*/) {
      selects_by_data =
          selects_by_data || node.as<Loop>() != nullptr || std::ranges::any_of(memlet.operands(), &Expr::has_load);
    });
  });
  std::int64_t elements = 0;
  bool has_integers = false;
  for (const ContainerPtr& argument : program.arguments) {
    elements += arguments.arrays.at(argument->name).size();
    has_integers = has_integers || is_integer(argument->type);
  }
  constexpr std::int64_t kFewElements = 20000;
  return !calls && (elements <= kFewElements || (selects_by_data && has_integers));
}

}  // namespace

Sizes choose_sizes(const Program& program, const Sizes& given) {
  // All different, so that mixing up two dimensions shows.
  static constexpr std::array<std::int64_t, 5> kFirstChoices = {13, 11, 9, 7, 15};
  Sizes sizes = given;
  std::vector<std::string> open;
  for (const std::string& symbol : program.symbols) {
    if (sizes.emplace(symbol, kFirstChoices[open.size() % kFirstChoices.size()]).second) open.push_back(symbol);
  }
  Random random(0);
  constexpr int kAttempts = 2000;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    std::vector<std::pair<Expr, std::string>> repairs;
    for (const Expr& condition : broken_conditions(program, sizes)) {
      for (const std::string& symbol : open) {
        if (mentions(condition, symbol)) repairs.emplace_back(condition, symbol);
      }
    }
    if (repairs.empty()) return sizes;
    const auto& [condition, symbol] = repairs[static_cast<std::size_t>(random.below(std::ssize(repairs)))];
    sizes[symbol] = guess(condition, sizes, random);
  }
  throw Error("found no small sizes that meet the program's assumptions; give the symbols values");
}

Arguments random_arguments(const Program& program, Arguments given, const InputOptions& options) {
  given.sizes = choose_sizes(program, infer_sizes(program, given));
  const std::int64_t limit = integer_limit(program, given.sizes);
  for (const ContainerPtr& argument : program.arguments) {
    if (given.arrays.contains(argument->name)) continue;
    Array array(argument->type, shape_at(*argument, given.sizes), strides_at(*argument, given.sizes));
    fill(array, limit, options, Random(seed_for(argument->name, options.seed)));
    given.arrays[argument->name] = std::move(array);
  }
  return complete_arguments(program, std::move(given));
}

Arguments suitable_arguments(const Program& program, const Arguments& given, InputOptions options) {
  for (options.lowest_integer = 0;; ++options.lowest_integer) {
    Arguments arguments = random_arguments(program, given, options);
    if (!is_worth_trying(program, arguments)) return arguments;
    try {
      Arguments scratch = arguments.clone();
      interpret(program, scratch);
      return arguments;
    } catch (const Error& error) {
      if (options.lowest_integer == 0) continue;
      std::string sizes;
      for (const auto& [symbol, size] : arguments.sizes) sizes += fmt::format(", {} = {}", symbol, size);
      constexpr std::size_t kShown = 100;
      throw Error(fmt::format("{} (on random inputs{}; it may need other sizes, or real inputs)", error.what(),
                              sizes.size() > kShown ? "" : sizes));
    }
  }
}

}  // namespace sdfuse::core
