find_package(GTest REQUIRED)

# One test program per folder, so that a change relinks little. Test code itself needs no optimization.
file(GLOB folders CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)

add_library(sdfuse_test_base INTERFACE)
target_compile_options(sdfuse_test_base INTERFACE -O0)
target_link_libraries(sdfuse_test_base INTERFACE GTest::gmock GTest::gtest)
foreach(layer IN ITEMS api runtime io codegen passes analysis graph)
  if(TARGET sdfuse_${layer})
    target_link_libraries(sdfuse_test_base INTERFACE sdfuse_${layer})
  endif()
endforeach()
if(support_sources)
  add_library(sdfuse_test_support STATIC ${support_sources})
  target_link_libraries(sdfuse_test_support PUBLIC sdfuse_test_base)
endif()

foreach(folder IN LISTS folders)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  if(sources)
    add_executable(${folder}_test ${sources})
    target_link_libraries(${folder}_test PRIVATE $<TARGET_NAME_IF_EXISTS:sdfuse_test_support> sdfuse_test_base
                                                 GTest::gtest_main)
    add_test(NAME ${folder} COMMAND ${folder}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endforeach()
