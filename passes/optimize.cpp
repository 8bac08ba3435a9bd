#include "passes/optimize.h"

#include "graph/names.h"
#include "passes/normalize/bind.h"

namespace sdfuse::core {

Optimized optimize(const Program& program, const Options& options) {
  return {with_unique_names(bind_defines(program, options.defines)), {}};
}

}  // namespace sdfuse::core
