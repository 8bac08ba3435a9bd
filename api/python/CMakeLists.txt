find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS native/module.cpp native/calls.cpp native/algorithms.cpp)
target_link_libraries(_native PRIVATE sdfuse_flags sdfuse_api)
target_link_options(_native PRIVATE LINKER:--exclude-libs=ALL)
install(TARGETS _native LIBRARY DESTINATION sdfuse)
