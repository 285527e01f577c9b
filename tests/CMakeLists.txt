find_package(GTest CONFIG REQUIRED)
include(GoogleTest)
add_subdirectory(server)
add_subdirectory(fuzz)
