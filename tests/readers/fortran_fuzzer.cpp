#include <cstddef>

#include "tests/readers/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  sdfuse::core::exercise_fortran({data, size});
  return 0;
}
