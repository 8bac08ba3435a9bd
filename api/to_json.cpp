#include "api/json.h"
#include "sdfuse/sdfuse.h"

namespace sdfuse {
namespace {

using sdfuse::json_of;

std::int64_t whole_bytes(double bytes) { return static_cast<std::int64_t>(std::min(0x1p62, bytes)); }

Json json_of(const Figures& figures) {
  return {{"kernels", figures.kernels},
          {"temporary_bytes", figures.temporary_bytes},
          {"traffic_bytes", whole_bytes(figures.traffic_bytes)}};
}

Json json_of(const GpuReport& gpu) {
  Json json = {{"launches", Json::array()},
               {"waits", gpu.waits},
               {"library_calls", gpu.library_calls},
               {"warnings", Json::array()}};
  for (const KernelLaunch& launch : gpu.launches) {
    json["launches"].push_back({{"kernel", launch.kernel},
                                {"blocks", launch.blocks},
                                {"threads", launch.threads},
                                {"times", launch.times},
                                {"bytes", whole_bytes(launch.bytes)},
                                {"guessed", launch.guessed},
                                {"place", json_of(launch.place)}});
    if (launch.max_registers) json["launches"].back()["max_registers"] = *launch.max_registers;
  }
  for (const GpuWarning& warning : gpu.warnings) {
    json["warnings"].push_back({{"kind", warning.kind},
                                {"kernel", warning.kernel},
                                {"message", warning.message},
                                {"cause", warning.cause},
                                {"place", json_of(warning.place)}});
  }
  return json;
}

Json json_of(const Remark& remark) {
  Json json = {{"rule", remark.rule},
               {"applied", !remark.refusal},
               {"message", remark.message},
               {"bytes", remark.bytes},
               {"places", Json::array()}};
  for (const Place& place : remark.places) json["places"].push_back(json_of(place));
  if (remark.refusal) json.update(json_of(*remark.refusal));
  return json;
}

Json json_of(const Kernel::Range& range) { return {{"offset", range.offset}, {"size", range.size}}; }

Json json_of(const Kernel& kernel) {
  Json json = {{"name", kernel.name},         {"registers", kernel.registers}, {"static_shared", kernel.static_shared},
               {"stack", kernel.stack},       {"barriers", kernel.barriers},   {"code", json_of(kernel.code)},
               {"parameters", Json::array()}, {"banks", Json::array()}};
  for (const Kernel::Range& parameter : kernel.parameters) json["parameters"].push_back(json_of(parameter));
  for (const auto& [index, contents] : kernel.banks) {
    json["banks"].push_back({{"index", index}, {"offset", contents.offset}, {"size", contents.size}});
  }
  if (kernel.refusal.empty()) {
    json["local_bytes"] = kernel.local_bytes;
    json["dynamic_shared"] = kernel.dynamic_shared;
    json["max_threads"] = kernel.max_threads;
  } else {
    json["refusal"] = kernel.refusal;
  }
  return json;
}

}  // namespace

std::string to_json(const Report& report) {
  Json remarks = Json::array();
  for (const Remark& remark : report.remarks) remarks.push_back(json_of(remark));
  Json after = json_of(report.after);
  if (report.gpu) after.update(json_of(*report.gpu));
  return dump({{"program", report.program},
               {"sizes", report.sizes},
               {"guessed_sizes", report.guessed_sizes},
               {"guessed_loops", report.guessed_loops},
               {"before", json_of(report.before)},
               {"after", std::move(after)},
               {"remarks", std::move(remarks)},
               {"determinism", Json::parse(to_json(report.determinism))}});
}

std::string to_json(const Verdict& verdict) {
  return dump({{"passed", verdict.passed},
               {"compared", verdict.compared},
               {"not_a_number", verdict.not_a_number},
               {"tolerance", verdict.tolerance},
               {"difference", verdict.difference},
               {"cause", verdict.cause},
               {"against_original", verdict.against_original},
               {"declined", verdict.was_declined}});
}

std::string to_json(const Code& code) {
  Json names = {{"source", code.source_name},
                {"header", code.header_name},
                {"compile_flags", code.compile_flags},
                {"link_flags", code.link_flags}};
  if (!code.replacement_name.empty()) names.update({{"fortran", code.replacement_name}, {"reads", code.reads}});
  return dump(names);
}

std::string to_json(const Cubin& cubin) {
  Json kernels = Json::array();
  for (const Kernel& kernel : cubin.kernels()) kernels.push_back(json_of(kernel));
  return dump({{"arch", cubin.arch()},
               {"compute_class", cubin.compute_class()},
               {"descriptor_version", cubin.descriptor_version()},
               {"kernels", std::move(kernels)}});
}

}  // namespace sdfuse
