cmake_minimum_required(VERSION 3.25)
project(showers LANGUAGES Fortran CXX)
find_package(sdfuse 0.1 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS Fortran)

# One model, built twice from the same sources.
foreach(model IN ITEMS original fused)
  add_executable(${model} physics.f90 showers.F90 model.f90)
  set_target_properties(${model} PROPERTIES Fortran_MODULE_DIRECTORY ${model}_modules)
  target_compile_options(${model} PRIVATE -O3 -march=native)
  target_link_libraries(${model} PRIVATE OpenMP::OpenMP_Fortran)
endforeach()

sdfuse_replace_fortran(fused SOURCE showers.F90 ENTRY showers_run USES physics.f90 OPTIONS --size ncol=64 --size nlev=90)

enable_testing()
add_test(NAME original COMMAND original)
add_test(NAME fused COMMAND fused state)
set_tests_properties(fused PROPERTIES DEPENDS original)
