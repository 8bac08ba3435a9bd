#include "api/choices.h"
#include "api/internals.h"
#include "codegen/fortran/interface.h"
#include "codegen/fortran/replacement.h"
#include "io/file.h"
#include "passes/schedule/schedule.h"
#include "runtime/foreign_source.h"
#include "sdfuse/compile.h"

namespace sdfuse {

Code emit(const Program& program, const Options& options) {
  if (options.target == Target::Interpreter) throw Error("the interpreter has no code to emit");
  return at_boundary(Internals::file(program), [&] {
    const core::Options settings = settings_for(options, program);
    require_source_allowed(Internals::graph(program), settings);
    const core::Program& source = Internals::graph(program);
    const auto [scheduled, remarks, choices, alternatives] =
        schedule_within(source, core::optimize(source, settings).program, settings);
    core::GeneratedCode code = generate(scheduled, settings);
    std::string fortran_name = std::filesystem::path(code.header_name).stem().string() + "_interface.f90";
    Code result{std::move(code.source_name),
                std::move(code.source),
                std::move(code.header_name),
                std::move(code.header),
                std::move(code.flags),
                std::move(code.libraries),
                std::move(fortran_name),
                fortran_interface(scheduled, settings.device),
                choices_to_json(choices, settings.hints)};
    if (const core::fortran::Routine* routine = Internals::routine(program)) {
      const core::fortran::SourceFile& home = routine->files[routine->home];
      const std::string head =
          head_of(*routine, source, core::fortran::entry_name(scheduled, settings.device), settings.device);
      result.source += bridge_of(*routine, source, scheduled, settings);
      result.replacement_name = home.path.stem().string() + "_sdfuse" + home.path.extension().string();
      result.reads.assign(routine->reads.begin(), routine->reads.end());
      result.replacement = with_insertions(home, {{routine->head, head}});
    }
    return result;
  });
}

void save(const Code& code, const std::filesystem::path& folder, bool with_fortran) {
  make_folder(folder);
  at_boundary(folder, [&] {
    core::FileBatch files;
    files.add(folder / code.source_name, code.source);
    files.add(folder / code.header_name, code.header);
    if (with_fortran) files.add(folder / code.fortran_name, code.fortran);
    if (!code.replacement_name.empty()) files.add(folder / code.replacement_name, code.replacement);
    files.commit();
  });
}

}  // namespace sdfuse
