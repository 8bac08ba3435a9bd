#include "tests/launch/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    sdfuse::core::exercise_cubin({data, size});
  } catch (const sdfuse::core::Error&) {
    return 0;
  }
  return 0;
}
