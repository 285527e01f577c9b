file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
add_executable(core_tests ${sources})
# The tests reach into the mathematics, so they see what core itself sees.
target_compile_definitions(core_tests PRIVATE $<TARGET_PROPERTY:gpserve_core,COMPILE_DEFINITIONS>)
target_compile_options(core_tests PRIVATE -O1)
find_package(Eigen3 CONFIG REQUIRED)
target_link_libraries(core_tests PRIVATE gpserve_synthetic Eigen3::Eigen GTest::gmock GTest::gtest_main)
gtest_discover_tests(core_tests DISCOVERY_MODE PRE_TEST)
