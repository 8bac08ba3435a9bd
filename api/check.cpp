#include "sdfuse/check.h"

#include "api/internals.h"
#include "runtime/check.h"
#include "runtime/inputs.h"

namespace sdfuse {
namespace {

Verdict check_on(const core::Program& program, std::span<const core::Arguments> inputs, const Options& options) {
  const core::CheckResult result =
      check_optimization(program, inputs, to_core(options, program), backend_of(options.target));
  return {result.difference.empty(), result.compared,   result.not_a_number,
          result.tolerance,          result.difference, result.cause};
}

}  // namespace

Verdict check(const Program& program, const Arguments& inputs, const Options& options) {
  return at_boundary(Internals::file(program), [&] {
    const core::Program& graph = Internals::graph(program);
    const core::Arguments given = copy_of(graph, inputs, options);
    return check_on(graph, {&given, 1}, options);
  });
}

Verdict check(const Program& program, const Options& options) {
  return at_boundary(Internals::file(program), [&] {
    const core::Program& graph = Internals::graph(program);
    core::Arguments given;
    supply(graph, options, given);
    const std::array inputs = {suitable_arguments(graph, given, {.seed = 1, .low = 0, .high = 1}),
                               suitable_arguments(graph, given, {.seed = 2, .low = -1, .high = 1})};
    return check_on(graph, inputs, options);
  });
}

}  // namespace sdfuse
