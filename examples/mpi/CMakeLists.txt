cmake_minimum_required(VERSION 3.25)
project(sdfuse_mpi LANGUAGES CXX)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED)
find_package(sdfuse 0.1 REQUIRED)

add_executable(model model.cpp)
target_link_libraries(model PRIVATE sdfuse::sdfuse MPI::MPI_CXX)

enable_testing()
add_test(NAME same_bits COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compare-ranks $<TARGET_FILE:model>)
