# Every build compiles the libFuzzer targets, so that they stay in step with the readers.
add_library(sdfuse_exercise OBJECT exercise.cpp)
target_link_libraries(sdfuse_exercise PUBLIC sdfuse_flags)
target_link_libraries(readers_test PRIVATE sdfuse_exercise)

set(readers text json fortran npy cubin)
foreach(reader IN LISTS readers)
  add_library(${reader}_fuzz_target OBJECT ${reader}_fuzzer.cpp)
  target_link_libraries(${reader}_fuzz_target PUBLIC sdfuse_flags nlohmann_json::nlohmann_json)
endforeach()

# scripts/fuzz-readers sets this, and has Clang instrument the library.
if(NOT SDFUSE_LINK_FUZZERS)
  return()
endif()

# Of the layers above analysis/, only the readers and writers: the rest would take most of the build's time.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/io/*.cpp ${PROJECT_SOURCE_DIR}/codegen/cuda/launch/*.cpp)
list(FILTER sources EXCLUDE REGEX "/io/dace/export/")
add_library(sdfuse_readers STATIC ${sources})
target_link_libraries(sdfuse_readers PUBLIC sdfuse_analysis nlohmann_json::nlohmann_json ZLIB::ZLIB)
target_compile_options(sdfuse_graph PUBLIC -fsanitize=fuzzer-no-link)

foreach(reader IN LISTS readers)
  add_executable(${reader}_fuzzer)
  target_link_libraries(${reader}_fuzzer PRIVATE ${reader}_fuzz_target sdfuse_exercise sdfuse_readers)
  target_link_options(${reader}_fuzzer PRIVATE -fsanitize=fuzzer)
endforeach()
