find_package(GTest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(sdfuse_test_support STATIC ${support_sources})
target_compile_options(sdfuse_test_support PUBLIC -O0) # Test code itself needs no optimization.
target_link_libraries(sdfuse_test_support PUBLIC GTest::gmock GTest::gtest sdfuse_api sdfuse_runtime sdfuse_viz
                                                 sdfuse_io sdfuse_codegen sdfuse_passes sdfuse_analysis sdfuse_graph)

# One test program per folder, so that a change relinks little. A folder's own CMakeLists.txt may add to it.
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(folder IN LISTS folders)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(sources)
    add_executable(${folder}_test ${sources})
    target_link_libraries(${folder}_test PRIVATE sdfuse_test_support GTest::gtest_main)
    add_test(NAME ${folder} COMMAND ${folder}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
target_link_libraries(io_test PRIVATE ZLIB::ZLIB)
target_link_libraries(cli_test PRIVATE ZLIB::ZLIB)
add_dependencies(cli_test sdfuse)
