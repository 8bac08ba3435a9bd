if(NOT SDFUSE_SANITIZE)
  add_dependencies(api_test sdfuse_library)
  set_source_files_properties(fortran_test.cpp TARGET_DIRECTORY api_test PROPERTIES
                              COMPILE_DEFINITIONS SDFUSE_LIBRARY="$<TARGET_FILE:sdfuse_library>")
endif()
