# Debian's Protobuf has no CONFIG package; current releases need theirs.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf REQUIRED)
endif()
find_package(gRPC CONFIG REQUIRED)

# Compiles the given files, named relative to `import_dir`, into a library.
function(gpserve_proto_library target import_dir)
  set(out ${CMAKE_CURRENT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  add_library(${target} STATIC)
  foreach(proto IN LISTS ARGN)
    string(REGEX REPLACE "\\.proto$" "" stem ${out}/${proto})
    set(generated ${stem}.pb.h ${stem}.pb.cc ${stem}.grpc.pb.h ${stem}.grpc.pb.cc)
    add_custom_command(
      OUTPUT ${generated}
      COMMAND protobuf::protoc -I${import_dir} -I${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${out}
              --grpc_out=${out} --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>
              ${import_dir}/${proto}
      DEPENDS ${import_dir}/${proto})
    target_sources(${target} PRIVATE ${generated})
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC ${out})
  target_compile_options(${target} PRIVATE -w)
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf gRPC::grpc++)
endfunction()

gpserve_proto_library(gpserve_proto ${CMAKE_CURRENT_SOURCE_DIR} gpserve/v1/gpserve.proto)

# The API's descriptors with their comments, which generated code leaves out: "gpserve/commented_api.h".
set(commented ${CMAKE_CURRENT_BINARY_DIR}/generated/gpserve/commented_api)
add_custom_command(
  OUTPUT ${commented}.h ${commented}.cc
  COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR} --include_imports --include_source_info
          --descriptor_set_out=commented_api.pb gpserve/v1/gpserve.proto
  COMMAND ${CMAKE_COMMAND} -DINPUT=commented_api.pb -DSTEM=${commented}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS gpserve/v1/gpserve.proto embed.cmake)
add_library(gpserve_commented_api STATIC ${commented}.cc)
target_include_directories(gpserve_commented_api SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/generated)

# Standard messages, from the packages grpc-proto and golang-github-gogo-googleapis-dev:
# "grpc/health/v1/health.grpc.pb.h", "google/rpc/status.pb.h", "google/rpc/error_details.pb.h".
find_path(GPSERVE_GRPC_PROTOS grpc/health/v1/health.proto PATHS /usr/share/grpc-proto REQUIRED)
find_path(GPSERVE_GOOGLE_PROTOS google/rpc/error_details.proto
          PATHS /usr/share/gocode/src/github.com/gogo/googleapis REQUIRED)
gpserve_proto_library(gpserve_health_proto ${GPSERVE_GRPC_PROTOS} grpc/health/v1/health.proto)
gpserve_proto_library(gpserve_error_protos ${GPSERVE_GOOGLE_PROTOS}
                      google/rpc/status.proto google/rpc/error_details.proto)
add_library(gpserve_standard_protos INTERFACE)
target_link_libraries(gpserve_standard_protos INTERFACE gpserve_health_proto gpserve_error_protos)

gpserve_proto_library(gpserve_storage_proto ${CMAKE_CURRENT_SOURCE_DIR}
                      gpserve/storage/v1/model_file.proto)
target_link_libraries(gpserve_storage_proto PUBLIC gpserve_proto)

add_library(gpserve_reflection INTERFACE)
target_link_libraries(gpserve_reflection INTERFACE gRPC::grpc++_reflection)
