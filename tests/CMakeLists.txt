find_package(GTest CONFIG REQUIRED)
include(GoogleTest)
add_subdirectory(server)
add_subdirectory(fuzz)

add_library(gpserve_synthetic STATIC core/synthetic.cc core/messy_tables.cc)
target_link_libraries(gpserve_synthetic PUBLIC gpserve::core)
add_subdirectory(core)
add_subdirectory(benchmarks)
