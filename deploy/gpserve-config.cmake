# Gives the target gpserve::core. It is a static library, so its dependencies are linked too.
include(CMakeFindDependencyMacro)
find_dependency(absl CONFIG)
find_dependency(Eigen3 CONFIG)
find_dependency(hwy CONFIG)
find_dependency(PkgConfig)
find_dependency(Threads)
pkg_check_modules(OpenBLAS REQUIRED IMPORTED_TARGET openblas)
pkg_check_modules(ICU_UC REQUIRED IMPORTED_TARGET icu-uc)

include(${CMAKE_CURRENT_LIST_DIR}/gpserve-targets.cmake)
