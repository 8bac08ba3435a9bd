target_sources(fortran_test PRIVATE cases.cpp generator.cpp)
add_dependencies(fortran_test sdfuse)
target_link_libraries(fortran_test PRIVATE sdfuse_exercise)
