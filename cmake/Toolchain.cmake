# Language level, warnings and sanitizers, as the interface target sdfuse_flags.
if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

  find_program(SDFUSE_CCACHE ccache)
  if(SDFUSE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    # Relative paths let several checkouts share one cache.
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
                                    ${SDFUSE_CCACHE})
  endif()
  find_program(SDFUSE_MOLD mold)
  if(SDFUSE_MOLD)
    add_link_options(-fuse-ld=mold)
  endif()
endif()

# Compiling a folder at a time takes a third as long.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_library(sdfuse_flags INTERFACE)
target_compile_features(sdfuse_flags INTERFACE cxx_std_20)
target_include_directories(sdfuse_flags INTERFACE ${PROJECT_SOURCE_DIR})
# Constant folding and the interpreter must round each operation, as generated code does.
target_compile_options(sdfuse_flags INTERFACE -ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these inside std::string and std::optional on valid code.
  target_compile_options(sdfuse_flags INTERFACE -Wno-restrict -Wno-maybe-uninitialized)
  if(CMAKE_UNITY_BUILD) # GCC takes the included sources for headers.
    target_compile_options(sdfuse_flags INTERFACE -Wno-subobject-linkage)
  endif()
else()
  # Clang reports a deprecation inside libstdc++ 12's std::stable_sort.
  target_compile_options(sdfuse_flags INTERFACE -Wno-deprecated-declarations)
endif()
if(SDFUSE_WERROR)
  target_compile_options(sdfuse_flags INTERFACE -Werror)
endif()
if(SDFUSE_SANITIZE)
  target_compile_options(sdfuse_flags INTERFACE -fsanitize=${SDFUSE_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(sdfuse_flags INTERFACE -fsanitize=${SDFUSE_SANITIZE})
endif()
