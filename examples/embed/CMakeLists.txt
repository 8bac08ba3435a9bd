cmake_minimum_required(VERSION 3.25)
project(sdfuse_hosts LANGUAGES C CXX Fortran)

set(SDFUSE_SOURCE "" CACHE PATH "A checkout of sdfuse to build along, instead of using the installed package")
if(SDFUSE_SOURCE)
  include(FetchContent)
  FetchContent_Declare(sdfuse SOURCE_DIR ${SDFUSE_SOURCE})
  FetchContent_MakeAvailable(sdfuse)
else()
  find_package(sdfuse 0.1 REQUIRED)
endif()

add_executable(cpp_host host.cpp)
target_link_libraries(cpp_host PRIVATE sdfuse::sdfuse)

add_executable(c_host host.c)
target_link_libraries(c_host PRIVATE sdfuse::sdfuse)

add_executable(fortran_host host.f90)
target_link_libraries(fortran_host PRIVATE sdfuse::fortran)

# Ahead of time: this host holds the generated code, and needs neither sdfuse nor a compiler when it runs.
find_package(OpenMP REQUIRED COMPONENTS CXX)
set(program ${CMAKE_CURRENT_SOURCE_DIR}/fall.sfg)
add_custom_command(OUTPUT fall.cpp fall.h fall_interface.f90 DEPENDS ${program} sdfuse::command
                   COMMAND sdfuse::command emit ${program} --fortran -o .)
add_executable(emitted_host emitted.f90 fall.cpp fall_interface.f90)
target_compile_options(emitted_host PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O3 -ffp-contract=off>)
target_link_libraries(emitted_host PRIVATE OpenMP::OpenMP_CXX)

enable_testing()
foreach(host IN ITEMS cpp_host c_host fortran_host emitted_host)
  add_test(NAME ${host} COMMAND ${host} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endforeach()
