# Makes the static library sdfuse_<name> from every source below the current folder, but for those in EXCLUDE.
function(sdfuse_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "EXCLUDE" "PUBLIC;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(layer_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX "^${layer_EXCLUDE}/")
  endif()
  add_library(sdfuse_${name} STATIC ${sources})
  target_link_libraries(sdfuse_${name} PUBLIC sdfuse_flags ${layer_PUBLIC} PRIVATE ${layer_PRIVATE})

  # Under CMAKE_UNITY_BUILD each folder is one unit, so names that are private to a file must differ within a folder.
  set_target_properties(sdfuse_${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    get_filename_component(folder ${name}/${source} DIRECTORY)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
