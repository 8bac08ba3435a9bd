#include <nlohmann/json.hpp>

#include "sdfuse/sdfuse.h"

namespace sdfuse {
namespace {

using Json = nlohmann::ordered_json;

// Names and paths need not be valid UTF-8.
std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json json_of(const Place& place) {
  return {{"node", place.node}, {"file", place.file}, {"line", place.line}, {"column", place.column}};
}

Json json_of(const Figures& figures) {
  constexpr double kLargest = 0x1p62;
  return {{"kernels", figures.kernels},
          {"temporary_bytes", figures.temporary_bytes},
          {"traffic_bytes", static_cast<std::int64_t>(std::min(kLargest, figures.traffic_bytes))}};
}

Json json_of(const Remark& remark) {
  Json json = {{"rule", remark.rule},
               {"applied", !remark.refusal},
               {"message", remark.message},
               {"bytes", remark.bytes},
               {"places", Json::array()}};
  for (const Place& place : remark.places) json["places"].push_back(json_of(place));
  if (!remark.refusal) return json;
  const Refusal& refusal = *remark.refusal;
  json["reason"] = refusal.reason;
  json["container"] = refusal.container;
  json["accesses"] = Json::array();
  for (const auto& [text, place] : refusal.accesses)
    json["accesses"].push_back({{"text", text}, {"place", json_of(place)}});
  json["witness"] = refusal.witness;
  json["remedy"] = refusal.remedy;
  return json;
}

}  // namespace

std::string to_json(const Report& report) {
  Json remarks = Json::array();
  for (const Remark& remark : report.remarks) remarks.push_back(json_of(remark));
  return dump({{"program", report.program},
               {"sizes", report.sizes},
               {"before", json_of(report.before)},
               {"after", json_of(report.after)},
               {"remarks", std::move(remarks)}});
}

std::string to_json(const Verdict& verdict) {
  return dump({{"passed", verdict.passed},
               {"compared", verdict.compared},
               {"not_a_number", verdict.not_a_number},
               {"tolerance", verdict.tolerance},
               {"difference", verdict.difference},
               {"cause", verdict.cause}});
}

std::string to_json(const Code& code) {
  return dump({{"source", code.source_name},
               {"header", code.header_name},
               {"compile_flags", code.compile_flags},
               {"link_flags", code.link_flags}});
}

}  // namespace sdfuse
