cmake_minimum_required(VERSION 3.25)
project(gpserve VERSION 0.3.0 LANGUAGES C CXX
        DESCRIPTION "Gaussian-process classifiers and conditional densities over gRPC")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# The hot loops are in OpenBLAS and Highway, so -O3 would only lengthen the build.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

option(GPSERVE_TESTS "Build the tests and the benchmarks" OFF)

add_compile_options(-Wall -Wextra -Wshadow -Wnon-virtual-dtor)

find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)

# The files of a folder compile as one in under half the time, so their private names must differ.
function(unite_each_folder)
  foreach(target IN LISTS ARGN)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME group)
      file(STRINGS ${source} includes_itself REGEX "hwy/foreach_target.h")
      if(NOT includes_itself)
        set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
      endif()
    endforeach()
  endforeach()
endfunction()

add_subdirectory(core)
add_subdirectory(proto)
add_subdirectory(files)
add_subdirectory(server)
add_subdirectory(client)
include(deploy/packaging.cmake)

if(GPSERVE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
