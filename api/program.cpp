#include <algorithm>
#include <cctype>
#include <utility>

#include "api/internals.h"
#include "graph/print.h"
#include "graph/validate.h"
#include "io/dace/export/export.h"
#include "io/file.h"
#include "io/json/json.h"
#include "io/load.h"
#include "io/text/text.h"
#include "passes/normalize/independent.h"
#include "passes/optimize.h"
#include "sdfuse/fortran.h"

namespace sdfuse {

static_assert(static_cast<int>(Type::U8) == static_cast<int>(core::Type::U8) &&
              static_cast<int>(Type::F64) == static_cast<int>(core::Type::F64));
static_assert(static_cast<int>(Role::Out) == static_cast<int>(core::Role::Out) &&
              static_cast<int>(Role::InOut) == static_cast<int>(core::Role::InOut));

Program::Program(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

Program Internals::wrap(core::Program graph, std::string file, std::vector<std::string> warnings,
                        std::shared_ptr<const core::fortran::Routine> routine) {
  return Program(std::make_shared<const Program::Data>(
      Program::Data{std::move(graph), std::move(file), std::move(warnings), std::move(routine)}));
}

namespace {

Program loaded(const std::string& name, SourceLanguage language,
               const std::function<core::Program(const core::LoadOptions&)>& load) {
  std::vector<std::string> warnings;
  core::LoadOptions options{.warn = [&](const std::string& warning) {
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  }};
  if (language == SourceLanguage::Python) options.source_language = core::SourceLanguage::Python;
  if (language == SourceLanguage::Fortran) options.source_language = core::SourceLanguage::Fortran;
  core::Program graph = at_boundary(name, [&] { return load(options); });
  return Internals::wrap(std::move(graph), name, std::move(warnings));
}

}  // namespace

Program Program::load(const std::filesystem::path& file) { return load_as(file, SourceLanguage::AsTheFileShows); }

Program Program::parse(std::string bytes, const std::string& name) {
  return parse_as(std::move(bytes), name, SourceLanguage::AsTheFileShows);
}

Program Program::load_as(const std::filesystem::path& file, SourceLanguage language) {
  if (is_fortran_file(file)) return load_fortran({.files = {file}});
  return loaded(core::display_name(file), language,
                [&](const core::LoadOptions& options) { return core::load_program(file, options); });
}

Program Program::parse_as(std::string bytes, const std::string& name, SourceLanguage language) {
  return loaded(name, language, [&](const core::LoadOptions& options) {
    return core::load_program_from(std::move(bytes), name, options);
  });
}

const std::vector<std::string>& Program::warnings() const { return data_->warnings; }
const std::string& Program::name() const { return data_->graph.name; }
const std::vector<std::string>& Program::symbols() const { return data_->graph.symbols; }

std::vector<Parameter> Program::parameters() const {
  std::vector<Parameter> list;
  for (const core::ContainerPtr& argument : data_->graph.arguments) {
    list.push_back({argument->name, static_cast<Type>(argument->type), {}, static_cast<Role>(argument->role)});
    list.back().is_complex = argument->is_complex;
    for (const core::Expr& extent : argument->shape) list.back().shape.push_back(to_string(extent));
    for (const core::Expr& stride : argument->strides) list.back().strides.push_back(to_string(stride));
  }
  return list;
}

std::string Program::to_text() const { return core::to_text(data_->graph); }

std::string Program::to_json() const {
  return at_boundary(data_->file, [&] { return core::to_json(data_->graph); });
}

void Program::save(const std::filesystem::path& file) const {
  std::string extension = file.extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (extension != ".sfg" && extension != ".json" && extension != ".sdfg") {
    throw Error(file.string() +
                ": a program is saved as .sfg (text), .json or .sdfg (DaCe), and this name ends in none");
  }
  const std::string content = at_boundary(data_->file, [&] {
    validate(data_->graph);  // Optimizing can take a program past a limit, and its file could then not be read.
    return extension == ".sfg" ? to_text() : extension == ".json" ? to_json() : export_dace(data_->graph);
  });
  at_boundary(file, [&] { core::replace_file(file, content); });
}

Program optimize(const Program& program, const Options& options) {
  const std::string& file = Internals::file(program);
  return at_boundary(file, [&] {
    const core::Options settings = settings_for(options, program);
    // The pipeline would still renumber indices, and a mere conversion must give back what it was given.
    const bool only_converts =
        !options.optimize && options.fp != FpMode::Exact && options.defines.empty() && options.assumptions.empty();
    if (only_converts && !options.independent.empty())
      return Internals::wrap(with_loops_marked(Internals::graph(program), options.independent), file);
    return only_converts ? program : Internals::wrap(core::optimize(Internals::graph(program), settings).program, file);
  });
}

}  // namespace sdfuse
