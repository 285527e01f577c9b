find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(ZLIB REQUIRED)

# All that threads share. It links neither gRPC nor Protobuf, so ThreadSanitizer can check it.
add_library(gpserve_server_base STATIC
  base/budget.cc base/failure.cc
  store/files.cc store/names.cc store/store.cc
  runtime/catalog.cc runtime/fit_queue.cc)
target_link_libraries(gpserve_server_base
  PUBLIC gpserve::core absl::cleanup absl::cord absl::str_format absl::strings Threads::Threads)

# The handlers, and all that is below them.
file(GLOB handlers CONFIGURE_DEPENDS report/*.cc rpc/replies*.cc rpc/requests.cc rpc/service*.cc
     watch/*.cc)
add_library(gpserve_service STATIC
  base/decode.cc base/log.cc
  store/model_file.cc
  runtime/loader.cc runtime/registry.cc
  ${handlers})
target_link_libraries(gpserve_service
  PUBLIC gpserve_server_base gpserve_storage_proto
  PRIVATE fmt::fmt spdlog::spdlog ZLIB::ZLIB)

add_executable(gpserve-server
  flags.cc machine.cc main.cc settings.cc signals.cc
  rpc/access.cc rpc/address.cc rpc/error_details.cc rpc/health.cc rpc/listener.cc rpc/metrics.cc)
set_source_files_properties(flags.cc PROPERTIES
  COMPILE_DEFINITIONS GPSERVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpserve-server
  PRIVATE gpserve_service gpserve_standard_protos
          CLI11::CLI11 OpenSSL::Crypto prometheus-cpp::pull gpserve_reflection)
