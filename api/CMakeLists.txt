sdfuse_layer(api PRIVATE sdfuse_runtime sdfuse_viz sdfuse_io Boost::headers EXCLUDE python)
target_include_directories(sdfuse_api PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/include)
target_compile_definitions(sdfuse_api PRIVATE SDFUSE_VERSION="${PROJECT_VERSION}")

# What hosts link: the same objects, with nothing but the interface in view.
add_library(sdfuse_library SHARED $<TARGET_OBJECTS:sdfuse_api>)
add_library(sdfuse::sdfuse ALIAS sdfuse_library)
target_link_libraries(sdfuse_library PRIVATE sdfuse_runtime sdfuse_viz sdfuse_io)
target_link_options(sdfuse_library PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(sdfuse_library INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
# A host in C or Fortran alone has no C++ compiler to ask for this.
target_compile_features(sdfuse_library INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
set_target_properties(sdfuse_library PROPERTIES
  OUTPUT_NAME sdfuse EXPORT_NAME sdfuse LINKER_LANGUAGE CXX LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

include(${PROJECT_SOURCE_DIR}/cmake/sdfuseFortran.cmake)
sdfuse_add_fortran_module(${CMAKE_CURRENT_SOURCE_DIR}/fortran)

if(SKBUILD)
  add_subdirectory(python)
endif()
