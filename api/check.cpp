#include "sdfuse/check.h"

#include "api/internals.h"
#include "runtime/check.h"
#include "runtime/fortran/original.h"
#include "runtime/inputs.h"

namespace sdfuse {
namespace {

Verdict check_on(const Program& program, std::span<const core::Arguments> inputs, const Options& options) {
  const core::Program& graph = Internals::graph(program);
  const core::fortran::Routine* routine = Internals::routine(program);
  const core::Options settings = settings_for(options, program);
  const auto [result, was_declined] =
      routine != nullptr
          ? check_against_original(*routine, graph, inputs, settings, backend_of(options.target))
          : core::fortran::OriginalCheck{check_optimization(graph, inputs, settings, backend_of(options.target))};
  return {result.difference.empty(), result.compared, result.not_a_number, result.tolerance,
          result.difference,         result.cause,    routine != nullptr,  was_declined};
}

}  // namespace

Verdict check(const Program& program, const Arguments& inputs, const Options& options) {
  return at_boundary(Internals::file(program), [&] {
    const core::Program& graph = Internals::graph(program);
    const core::Arguments given = copy_of(graph, inputs, options);
    return check_on(program, {&given, 1}, options);
  });
}

Verdict check(const Program& program, const Options& options) {
  return at_boundary(Internals::file(program), [&] {
    const core::Program& graph = Internals::graph(program);
    const core::Arguments given = before_random_values(program, options);
    const std::array inputs = {suitable_arguments(graph, given, {.seed = 1, .low = 0, .high = 1}),
                               suitable_arguments(graph, given, {.seed = 2, .low = -1, .high = 1})};
    return check_on(program, inputs, options);
  });
}

}  // namespace sdfuse
