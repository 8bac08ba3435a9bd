#include "api/choices.h"

#include <algorithm>
#include <array>

#include "api/json.h"
#include "io/encoding.h"
#include "sdfuse/error.h"

namespace sdfuse {
namespace {

constexpr int kChoicesVersion = 1;
constexpr std::size_t kMostChoicesBytes = 1 << 24;
constexpr auto kChoiceNames = std::to_array<std::string_view>(
    {"accumulators", "batch",   "blocks", "innermost",  "jam",      "lanes",     "masks", "one_block",
     "row_threads",  "rows",    "split",  "spread",     "staging",  "strip",     "swap",  "sweep_tiles",
     "team",         "threads", "tiles",  "time_tiles", "triangle", "unwatched", "wave"});

std::int64_t integer_in(const Json& value, const std::string& what) {
  if (!value.is_number_integer()) throw Error("the choices: " + what + " is no integer");
  return value;
}

void read_kernel(const Json& kernel, core::Choices& choices) {
  const std::int64_t node = integer_in(kernel.at("node"), "a node");
  for (const auto& [name, values] : kernel.items()) {
    if (name == "node") continue;
    const std::string what = "'" + name + "' of node " + std::to_string(node);
    if (std::ranges::count(kChoiceNames, name) == 0) throw Error("the choices: " + what + " is no known choice");
    if (values.empty() || values.is_object()) throw Error("the choices: " + what + " has no value");
    for (const Json& value : values) choices[node][name].push_back(integer_in(value, what));
  }
}

}  // namespace

std::string choices_to_json(const core::Choices& choices, const core::Sizes& hints) {
  Json kernels = Json::array();
  for (const auto& [node, kernel] : choices) {
    kernels.push_back({{"node", node}});
    for (const auto& [name, values] : kernel)
      kernels.back()[name] = values.size() == 1 ? Json(values[0]) : Json(values);
  }
  return dump({{"version", kChoicesVersion}, {"sizes", hints}, {"kernels", std::move(kernels)}});
}

void read_choices(const std::string& json, core::Options& options) {
  try {
    const Json all = Json::parse(core::decode_document(json, "the choices", kMostChoicesBytes));
    if (all.at("version") != kChoicesVersion) throw Error("the choices have a version that this release does not know");
    for (const auto& [name, size] : all.at("sizes").items())
      options.hints.try_emplace(name, integer_in(size, "the size '" + name + "'"));
    for (const Json& kernel : all.at("kernels")) read_kernel(kernel, options.choices);
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    throw Error("the choices: " + std::string(cause.substr(cause.find(' ') + 1)));
  }
}

}  // namespace sdfuse
