#include "codegen/generate.h"

#include "codegen/cpu/generate.h"
#include "codegen/cuda/generate.h"

namespace sdfuse::core {

GeneratedCode generate(const Program& scheduled, const Options& options) {
  return options.device == Device::Cuda ? generate_cuda(scheduled, options) : generate_cpu(scheduled, options);
}

}  // namespace sdfuse::core
