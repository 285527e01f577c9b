# What `cmake --install` installs, and the .deb that `cpack` makes of it.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS gpserve gpserve-server)
install(FILES proto/gpserve/v1/gpserve.proto DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gpserve/v1)
install(FILES deploy/gpserve.service DESTINATION lib/systemd/system)
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/docs)

# The core library, for find_package(gpserve).
set(include_dir ${CMAKE_INSTALL_INCLUDEDIR}/gpserve)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gpserve)
foreach(header IN ITEMS data/errors data/limits data/nearest_name data/record data/table fit/fit
                        fit/options fit/summary model/evaluation model/model model/queries)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES core/${header}.h DESTINATION ${include_dir}/core/${folder})
endforeach()
set_target_properties(gpserve_core PROPERTIES EXPORT_NAME core)
install(TARGETS gpserve_core EXPORT gpserve-targets INCLUDES DESTINATION ${include_dir})
install(EXPORT gpserve-targets NAMESPACE gpserve:: DESTINATION ${package_dir})
write_basic_package_version_file(gpserve-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES deploy/gpserve-config.cmake ${PROJECT_BINARY_DIR}/gpserve-config-version.cmake
        DESTINATION ${package_dir})

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The gpserve authors")
set(CPACK_PACKAGE_DESCRIPTION "A server, a command line and a C++ library that answer p(y|x).")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS gnuplot-nox)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libabsl-dev, libeigen3-dev, libhwy-dev, libopenblas-dev")
include(CPack)
