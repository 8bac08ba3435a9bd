# Makes the static library sdfuse_<name> from every source below the current folder.
function(sdfuse_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "PUBLIC;PRIVATE")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(sdfuse_${name} STATIC ${sources})
  target_link_libraries(sdfuse_${name} PUBLIC sdfuse_flags ${layer_PUBLIC} PRIVATE ${layer_PRIVATE})
endfunction()
