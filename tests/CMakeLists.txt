find_package(GTest CONFIG REQUIRED)
include(GoogleTest)
