find_package(GTest CONFIG REQUIRED)
include(GoogleTest)
add_subdirectory(server)

option(GPSERVE_FUZZERS "Build the libFuzzer targets, which need Clang" OFF)
if(GPSERVE_FUZZERS)
  add_subdirectory(fuzz)
endif()
