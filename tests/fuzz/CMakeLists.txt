# They need Clang: tests/sanitize builds and runs them.
foreach(target model_fuzzer request_fuzzer)
  add_executable(${target} EXCLUDE_FROM_ALL ${target}.cc)
  target_link_libraries(${target} PRIVATE gpserve_service)
  target_link_options(${target} PRIVATE -fsanitize=fuzzer)
endforeach()
