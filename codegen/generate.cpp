#include "codegen/generate.h"

#include "codegen/cpu/generate.h"
#if __has_include("codegen/cuda/generate.h")
#include "codegen/cuda/generate.h"
#endif

namespace sdfuse::core {

GeneratedCode generate(const Program& scheduled, const Options& options) {
#if __has_include("codegen/cuda/generate.h")
  if (options.device == Device::Cuda) return generate_cuda(scheduled, options);
#endif
  return generate_cpu(scheduled, options);
}

}  // namespace sdfuse::core
