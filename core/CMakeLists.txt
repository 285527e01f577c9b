find_package(Eigen3 CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(OpenBLAS REQUIRED IMPORTED_TARGET openblas)
pkg_check_modules(ICU_UC REQUIRED IMPORTED_TARGET icu-uc)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(gpserve_core STATIC ${sources})
add_library(gpserve::core ALIAS gpserve_core)
target_compile_features(gpserve_core PUBLIC cxx_std_20)
target_include_directories(gpserve_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
# The vector loops are up to 1.6 times as fast on matrices that start on a cache line. With a
# namespace of its own, this Eigen cannot be confused with that of a program that links core.
target_compile_definitions(gpserve_core PRIVATE
  EIGEN_USE_BLAS EIGEN_DONT_PARALLELIZE EIGEN_MAX_ALIGN_BYTES=64 Eigen=GpserveEigen)
target_link_libraries(gpserve_core
  PUBLIC absl::status absl::statusor
  PRIVATE absl::cord absl::strings absl::str_format absl::flat_hash_map absl::flat_hash_set
          Eigen3::Eigen hwy::hwy PkgConfig::ICU_UC PkgConfig::OpenBLAS Threads::Threads)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # The tiles and the kernels keep vectors in arrays and structs, which SVE's cannot be. NEON serves.
  target_compile_definitions(gpserve_core PRIVATE
    "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
  # GCC would fuse products and sums here and there, and one formula could round in two ways.
  target_compile_options(gpserve_core PRIVATE -ffp-contract=off)
endif()

# The loops of boosting and of curves are plain ones over short rows, which the compiler can vectorise.
set_source_files_properties(trees/booster.cc trees/cut_search.cc trees/tree_loss.cc
  distribution/curve.cc distribution/output_warp.cc models/logistic_gp/logistic_gp.cc
  PROPERTIES COMPILE_OPTIONS -O3)

unite_each_folder(gpserve_core)
