find_package(CLI11 CONFIG REQUIRED)
find_package(CURL 7.88 REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(ZLIB REQUIRED)

# All that threads share. It links neither gRPC nor Protobuf, so ThreadSanitizer can check it.
add_library(gpserve_server_base STATIC
  base/budget.cc base/failure.cc base/secret.cc
  store/bucket.cc store/bucket_editor.cc store/editor.cc store/files.cc store/folder.cc
  store/inventory.cc store/manifest.cc store/names.cc store/store.cc store/volume.cc
  store/s3/client.cc store/s3/config.cc store/s3/credentials.cc store/s3/http.cc
  runtime/adviser.cc runtime/catalog.cc runtime/fit_queue.cc)
target_link_libraries(gpserve_server_base
  PUBLIC gpserve::core absl::cleanup absl::cord absl::str_format absl::strings Threads::Threads
  PRIVATE absl::time CURL::libcurl nlohmann_json::nlohmann_json OpenSSL::Crypto)

# The handlers, and all that is below them.
file(GLOB handlers CONFIGURE_DEPENDS report/*.cc rpc/redaction.cc rpc/replies*.cc rpc/requests.cc
     rpc/service*.cc watch/*.cc)
add_library(gpserve_service STATIC
  base/decode.cc base/log.cc
  store/copy.cc store/description.cc store/model_file.cc
  runtime/loader.cc runtime/registry.cc
  ${handlers})
target_link_libraries(gpserve_service
  PUBLIC gpserve_files gpserve_server_base gpserve_storage_proto
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json spdlog::spdlog ZLIB::ZLIB)

# The ports, and all that they share.
file(GLOB http CONFIGURE_DEPENDS http/*.cc)
add_library(gpserve_ports STATIC
  version.cc
  rpc/access.cc rpc/address.cc rpc/certificates.cc rpc/error_details.cc rpc/gate.cc rpc/grpc_call.cc
  rpc/health.cc rpc/health_watch.cc rpc/listener.cc rpc/metrics.cc rpc/pollers.cc
  ${http})
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS GPSERVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpserve_ports
  PUBLIC gpserve_service gpserve_standard_protos
  PRIVATE gpserve_commented_api gpserve_reflection fmt::fmt nlohmann_json::nlohmann_json
          OpenSSL::SSL prometheus-cpp::pull)

add_executable(gpserve-server
  blas_kernels.cc descriptors.cc flags.cc machine.cc main.cc server.cc settings.cc signals.cc)
target_link_libraries(gpserve-server PRIVATE gpserve_ports CLI11::CLI11)

# Its private overloads of ToProto would hide the public ones.
set_source_files_properties(rpc/replies.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
unite_each_folder(gpserve_server_base gpserve_service gpserve_ports gpserve-server)
