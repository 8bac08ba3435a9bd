#include "sdfuse/determinism.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "analysis/determinism.h"
#include "api/internals.h"
#include "graph/names.h"
#include "passes/optimize.h"

namespace sdfuse {
namespace {

constexpr std::size_t kPlacesShown = 3;

void bound_library(const core::Liberty& liberty, core::Type type, FpMode mode, Variation& row) {
  const core::LibraryError error = library_error(liberty.op, type);
  const int vector = mode == FpMode::Exact ? 0 : error.glibc_vector;
  std::array errors{error.cuda, error.glibc, vector};
  std::ranges::sort(errors);
  // The two worst libraries may err in opposite directions.
  row.ulps = errors[1] + errors[2];
  row.bound = fmt::format("{} ULP between targets (CUDA errs by up to {}, glibc by {})", *row.ulps, error.cuda,
                          std::max(error.glibc, vector));
}

Variation row_of(const core::Liberty& liberty, FpMode mode) {
  Variation row{.operation = liberty.spelling, .count = std::ssize(liberty.occurrences)};
  const core::Type type = liberty.type.value_or(core::Type::F64);
  if (liberty.type) row.type = static_cast<Type>(type);
  const std::string_view epsilon = type == core::Type::F32 ? "2^-23" : "2^-52";
  switch (liberty.freedom) {
    case core::Freedom::Library:
      row.kind = "library";
      bound_library(liberty, type, mode, row);
      break;
    case core::Freedom::Order:
      row.kind = "order";
      row.bound = fmt::format("for n terms, about n * {} of {}", epsilon,
                              liberty.op == core::Op::Mul ? "the product" : "the sum of their magnitudes");
      break;
    case core::Freedom::Contraction:
      row.kind = "contraction";
      row.bound = "a product that it takes may skip its rounding, of half an ULP";
      break;
    case core::Freedom::Foreign:
      row.kind = "foreign";
      row.bound = "unknown";
      break;
  }
  for (const core::Origin& origin : liberty.occurrences) {
    std::string place = origin.location.known() ? to_string(origin.location) : fmt::format("#{}", origin.id);
    if (std::ranges::find(row.places, place) == row.places.end()) row.places.push_back(std::move(place));
  }
  return row;
}

std::string_view type_name(const Variation& row) { return row.type ? name_of(static_cast<core::Type>(*row.type)) : ""; }

}  // namespace

Determinism determinism(const Program& program, const Options& options) {
  return at_boundary(Internals::file(program), [&] {
    const core::Program& graph = Internals::graph(program);
    // Without optimization this binds the defines, and under `exact` fixes the order of sums.
    const core::Options settings = to_core({.optimize = false, .fp = options.fp, .defines = options.defines}, graph);
    const core::Program pinned = core::with_unique_names(core::optimize(graph, settings).program);
    Determinism report;
    for (const core::Liberty& liberty : find_liberties(pinned, options.fp == FpMode::Fast)) {
      report.variations.push_back(row_of(liberty, options.fp));
    }
    return report;
  });
}

std::string to_text(const Determinism& report) {
  if (report.variations.empty()) return "The same bits on every target\n";
  std::string text = "Bits that may differ between targets\n";
  for (const Variation& row : report.variations) {
    text += fmt::format("  {}{}{} ({}) [{}]: {}\n", row.operation, row.type ? " on " : "", type_name(row), row.count,
                        row.kind, row.bound);
    const std::span shown(row.places.data(), std::min(row.places.size(), kPlacesShown));
    const std::size_t hidden = row.places.size() - shown.size();
    text += fmt::format("    at {}{}\n", fmt::join(shown, ", "), hidden > 0 ? fmt::format(" and {} more", hidden) : "");
  }
  return text;
}

std::string to_json(const Determinism& report) {
  using Json = nlohmann::ordered_json;
  Json rows = Json::array();
  for (const Variation& row : report.variations) {
    rows.push_back({{"operation", row.operation},
                    {"type", row.type ? Json(type_name(row)) : Json()},
                    {"kind", row.kind},
                    {"ulps", row.ulps ? Json(*row.ulps) : Json()},
                    {"bound", row.bound},
                    {"count", row.count},
                    {"places", row.places}});
  }
  return Json{{"variations", rows}}.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace sdfuse
