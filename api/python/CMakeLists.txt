find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

set(CMAKE_UNITY_BUILD OFF) # The lint step takes each command from this build.
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS native/module.cpp native/arrays.cpp native/calls.cpp
                    native/devices.cpp native/algorithms.cpp)
target_link_libraries(_native PRIVATE sdfuse_flags sdfuse_api)
target_link_options(_native PRIVATE LINKER:--exclude-libs=ALL)
install(TARGETS _native LIBRARY DESTINATION sdfuse)
