cmake_minimum_required(VERSION 3.25)
project(sdfuse VERSION 0.1.0 LANGUAGES C CXX)

option(SDFUSE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SDFUSE_INSTALL "Make the rules that install the package" ${PROJECT_IS_TOP_LEVEL})
option(SDFUSE_WERROR "Treat compiler warnings as errors" OFF)
set(SDFUSE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layer.cmake)
include(cmake/Embed.cmake)

foreach(layer IN ITEMS graph analysis passes codegen io runtime api cli)
  add_subdirectory(${layer})
endforeach()
add_executable(sdfuse::command ALIAS sdfuse)
set_target_properties(sdfuse PROPERTIES EXPORT_NAME command)

if(SDFUSE_INSTALL)
  include(cmake/Install.cmake)
endif()

if(SDFUSE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
