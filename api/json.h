#pragma once

#include <nlohmann/json.hpp>

#include "sdfuse/explain.h"

// What the reports and the queries share of their JSON.
namespace sdfuse {

using Json = nlohmann::ordered_json;

// Names and paths need not be valid UTF-8.
inline std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

inline Json json_of(const Place& place) {
  return {{"node", place.node}, {"file", place.file}, {"line", place.line}, {"column", place.column}};
}

inline Json json_of(const Refusal& refusal) {
  Json accesses = Json::array();
  for (const auto& [text, place] : refusal.accesses) accesses.push_back({{"text", text}, {"place", json_of(place)}});
  return {{"reason", refusal.reason},
          {"container", refusal.container},
          {"accesses", std::move(accesses)},
          {"witness", refusal.witness},
          {"remedy", refusal.remedy}};
}

}  // namespace sdfuse
