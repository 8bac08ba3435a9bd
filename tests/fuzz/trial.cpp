#include "tests/fuzz/trial.h"

#include <fmt/core.h>

#include <cmath>

#include "graph/traverse.h"
#include "io/text/text.h"
#include "tests/fuzz/columns.h"
#include "tests/fuzz/extremes.h"
#include "tests/fuzz/generator.h"
#include "tests/fuzz/scope.h"

namespace sdfuse::core::fuzz {
namespace {

std::uint64_t mixed(std::uint64_t seed, const std::string& text) {
  for (const char letter : text) seed = Random(seed).next() + static_cast<unsigned char>(letter);
  return seed;
}

std::vector<Sizes> choose_sizes(Dice& dice, int least) {
  std::vector<Sizes> sets(2);
  for (const char* symbol : kSymbols) {
    sets[0][symbol] = dice.between(5, 8);
    sets[1][symbol] = least + dice.between(0, 3);
  }
  sets[0]["T"] = std::max(least, 2);
  // Enough for several tiles, vectors and warps.
  if (dice.chance(0.15))
    sets.push_back({{"K", 4}, {"M", dice.between(17, 36)}, {"N", dice.between(65, 140)}, {"T", std::max(least, 1)}});
  return sets;
}

void choose_options(Dice& dice, Trial& trial) {
  Options& options = trial.options;
  options.verify_each = true;
  options.device = dice.chance(0.5) ? Device::Cpu : Device::Cuda;
  if (dice.chance(0.4)) {
    for (const char* symbol : kSymbols) options.hints[symbol] = dice.one_of({4, 64, 137, 4096, 100000});
  }
  if (dice.chance(0.3)) {
    for (const RuleInfo& rule : all_rules()) {
      if (rule.rule != Rule::Schedule && dice.chance(0.15)) options.disabled.insert(rule.rule);
    }
  }
  if (dice.chance(0.15)) {
    const char* symbol = dice.one_of({"K", "K", "M", "N"});
    const int value = dice.between(3, 6);
    options.defines[symbol] = Value::integer(value);
    for (Sizes& sizes : trial.sizes) sizes[symbol] = value;
  }
  // So that the schedules for large data run on small.
  if (dice.chance(0.5)) options.cache_bytes = 0;
  if (dice.chance(0.5)) return;
  // Few random programs are costly enough to get these by themselves.
  const auto force = [&](const char* choice, std::int64_t value) {
    for_each_node(trial.program.body, [&](const Node& node) { options.choices[node.origin.id][choice] = {value}; });
  };
  if (options.device == Device::Cuda) {
    force("spread", 1);
    force("batch", dice.one_of({1, 2, 4}));
    force("rows", dice.one_of({1, 2, 4}));
    force("one_block", dice.between(0, 1));
    return;
  }
  force("masks", 1);
  if (dice.chance(0.5)) options.flags.emplace_back("-U__AVX512BW__");
  if (!options.flags.empty() && dice.chance(0.4)) options.flags.emplace_back("-U__AVX2__");
}

// The first sizes run with several sets of extremes.
void choose_extremes(Dice& dice, Trial& trial) {
  trial.sizes.insert(trial.sizes.end(), 2, Sizes(trial.sizes.front()));
  for (const auto& [role, scalar, symbol] : kExtremeInputs) {
    const std::int64_t fixed = extreme_value(dice, role);
    const bool is_defined = dice.chance(0.15);
    if (is_defined) trial.options.defines[symbol] = Value::integer(fixed);
    for (Sizes& sizes : trial.sizes) sizes[symbol] = is_defined ? fixed : extreme_value(dice, role);
  }
}

Value random_value(Random& random, Type type, bool whole_numbers) {
  if (type == Type::Bool) return Value::boolean(random.below(2) == 0);
  if (is_float(type) && !whole_numbers) return Value::real(2 * random.fraction() - 1, type);
  return convert(Value::integer(random.below(9) - (is_unsigned(type) ? 0 : 3)), type);
}

}  // namespace

Trial make_trial(std::uint64_t seed) {
  Dice dice(mixed(seed, "trial"));
  Trial trial{.seed = seed};
  trial.options.fp = dice.one_of({FpMode::Exact, FpMode::Exact, FpMode::Precise, FpMode::Fast});
  Dice extremes(mixed(seed, "extremes"));
  const bool has_columns = seed % 5 == 4;
  const bool has_extremes = !has_columns && extremes.chance(0.4);
  const Generated generated =
      has_columns ? generate_columns(mixed(seed, "columns"))
                  : generate_program(mixed(seed, "program"), trial.options.fp != FpMode::Exact, has_extremes);
  trial.program = parse_text(generated.text, "random.sfg");
  trial.sizes = choose_sizes(dice, generated.least_size);
  choose_options(dice, trial);
  if (has_extremes) choose_extremes(extremes, trial);
  return trial;
}

Arguments inputs_for(const Trial& trial, const Sizes& sizes) {
  Arguments inputs{.sizes = sizes};
  const std::int64_t columns = sizes.at("N");
  for (const ContainerPtr& argument : trial.program.arguments) {
    Random random(mixed(trial.seed + columns, argument->name));
    Array array(argument->type, shape_at(*argument, sizes));
    for (std::int64_t i = 0; i < array.size(); ++i)
      array.set(i, random_value(random, array.type(), trial.options.fp != FpMode::Exact));
    const std::int64_t inset = std::min(random.below(3), columns);
    if (argument->name == "first" || argument->name == "mode") array.set(0, Value::integer(inset));
    if (argument->name == "last") array.set(0, Value::integer(columns - inset));
    for (const auto& [role, scalar, symbol] : kExtremeInputs) {
      if (argument->name != scalar) continue;
      Dice dice(random.next() + static_cast<std::uint64_t>(sizes.at("CUT")) +
                static_cast<std::uint64_t>(sizes.at("FAR")));
      array.set(0, Value::integer(extreme_value(dice, role)));
    }
    inputs.arrays[argument->name] = std::move(array);
  }
  return inputs;
}

std::string to_string(const Trial& trial) {
  const Options& options = trial.options;
  std::string text =
      fmt::format("# seed {}: --target {} --fp {}", trial.seed, options.device == Device::Cpu ? "cpu" : "cuda-emu",
                  options.fp == FpMode::Exact     ? "exact"
                  : options.fp == FpMode::Precise ? "precise"
                                                  : "fast");
  for (const Rule rule : options.disabled) text += fmt::format(" --disable {}", name_of(rule));
  for (const auto& [name, value] : options.defines) text += fmt::format(" -D {}={}", name, value.as_int());
  for (const auto& [name, value] : options.hints) text += fmt::format(" --size {}={}", name, value);
  for (const std::string& flag : options.flags) text += " --flags=" + flag;
  if (!options.choices.empty()) {
    text += "\n# with these choices everywhere:";
    for (const auto& [name, values] : options.choices.begin()->second) text += fmt::format(" {}={}", name, values[0]);
  }
  if (options.cache_bytes == 0) text += "\n# scheduled for a CPU without a cache";
  for (const Sizes& sizes : trial.sizes) {
    text += "\n# run at";
    for (const auto& [name, value] : sizes) text += fmt::format(" {}={}", name, value);
  }
  return text + "\n" + to_text(trial.program);
}

}  // namespace sdfuse::core::fuzz
