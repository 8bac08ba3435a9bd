# sdfuse's side of bench/algorithms.py, which loads it.
add_library(algorithms_bench MODULE algorithms_cases.cpp)
target_link_libraries(algorithms_bench PRIVATE sdfuse_api)
