add_executable(server_concurrency_test concurrency_test.cc)
target_link_libraries(server_concurrency_test PRIVATE gpserve_server_base GTest::gtest_main)
gtest_discover_tests(server_concurrency_test DISCOVERY_MODE PRE_TEST)

add_executable(s3_config_test s3_config_test.cc)
target_link_libraries(s3_config_test PRIVATE gpserve_server_base GTest::gtest_main)
gtest_discover_tests(s3_config_test DISCOVERY_MODE PRE_TEST)

add_library(disk_faults MODULE disk_faults.cc)
set_target_properties(disk_faults PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
# It is loaded ahead of any sanitizer's runtime.
target_compile_options(disk_faults PRIVATE -fno-sanitize=all)
target_link_options(disk_faults PRIVATE -fno-sanitize=all)
