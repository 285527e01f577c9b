# What `cmake --install` installs, and the .deb that `cpack` makes of it.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS gpserve gpserve-server)
install(FILES proto/gpserve/v1/gpserve.proto DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/gpserve/v1)
install(FILES deploy/gpserve.service DESTINATION lib/systemd/system)
install(FILES README.md LICENSE TYPE DOC)
install(FILES deploy/service-config.json DESTINATION ${CMAKE_INSTALL_DOCDIR}/deploy)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/docs)

# The core library, for find_package(gpserve).
set(include_dir ${CMAKE_INSTALL_INCLUDEDIR}/gpserve)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gpserve)
file(GLOB api_headers CONFIGURE_DEPENDS core/api/*.h)
install(FILES ${api_headers} DESTINATION ${include_dir}/core/api)
foreach(header IN ITEMS data/errors data/record data/table fit/backtest fit/fit model/model)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES core/${header}.h DESTINATION ${include_dir}/core/${folder})
endforeach()
set_target_properties(gpserve_core PROPERTIES EXPORT_NAME core)
install(TARGETS gpserve_core EXPORT gpserve-targets INCLUDES DESTINATION ${include_dir})
install(EXPORT gpserve-targets NAMESPACE gpserve:: DESTINATION ${package_dir})
write_basic_package_version_file(gpserve-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES deploy/gpserve-config.cmake ${PROJECT_BINARY_DIR}/gpserve-config-version.cmake
        DESTINATION ${package_dir})

# Debian's policy wants these two files under these names, and the second compressed.
install(FILES LICENSE TYPE DOC RENAME copyright)
execute_process(COMMAND gzip -9 --no-name --stdout ${PROJECT_SOURCE_DIR}/CHANGELOG.md
                OUTPUT_FILE ${PROJECT_BINARY_DIR}/changelog.gz COMMAND_ERROR_IS_FATAL ANY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS CHANGELOG.md)
install(FILES ${PROJECT_BINARY_DIR}/changelog.gz TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The gpserve authors"
    CACHE STRING "The .deb's maintainer, as NAME <ADDRESS>")
set(CPACK_PACKAGE_DESCRIPTION "A server, a command line and a C++ library that answer p(y|x).")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS gnuplot-nox)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libabsl-dev, libeigen3-dev, libhwy-dev, libicu-dev, libopenblas-dev")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA deploy/debian/*)
include(CPack)
