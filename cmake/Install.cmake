# The package holds no absolute path, so it may be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sdfuse)
set(fortran_folder ${CMAKE_INSTALL_DATADIR}/sdfuse/fortran)
file(RELATIVE_PATH pkgconfig_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})

install(TARGETS sdfuse_library sdfuse EXPORT sdfuseTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT sdfuseTargets NAMESPACE sdfuse:: DESTINATION ${package_folder})
install(DIRECTORY api/include/sdfuse TYPE INCLUDE)
install(DIRECTORY api/fortran/ DESTINATION ${fortran_folder})
install(FILES LICENSE docs/sdfuse.schema.json TYPE DOC)

configure_package_config_file(cmake/sdfuseConfig.cmake.in sdfuseConfig.cmake
                              INSTALL_DESTINATION ${package_folder} PATH_VARS fortran_folder)
write_basic_package_version_file(sdfuseConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/sdfuse.pc.in sdfuse.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/sdfuseConfig.cmake ${PROJECT_BINARY_DIR}/sdfuseConfigVersion.cmake
              cmake/sdfuseFortran.cmake cmake/sdfuseEmitReplacement.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/sdfuse.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
