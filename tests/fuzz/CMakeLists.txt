# The parts that fuzz_test shares with sdfuse_fuzz, which runs any range of seeds.
add_library(sdfuse_fuzzing STATIC check.cpp columns.cpp extremes.cpp generator.cpp program_writer.cpp shrink.cpp
                                  trial.cpp values.cpp)
target_link_libraries(sdfuse_fuzzing PUBLIC sdfuse_runtime sdfuse_io sdfuse_passes)
target_link_libraries(fuzz_test PRIVATE sdfuse_fuzzing)

add_executable(sdfuse_fuzz main.cpp)
target_link_libraries(sdfuse_fuzz PRIVATE sdfuse_fuzzing)
