find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc bench/*.cc cli/*.cc commands/*.cc input/*.cc output/*.cc
     plot/*.cc rpc/*.cc)
add_executable(gpserve ${sources})
set_source_files_properties(cli/main.cc PROPERTIES
                            COMPILE_DEFINITIONS GPSERVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpserve PRIVATE
  gpserve_files gpserve_standard_protos absl::status absl::strings absl::synchronization absl::time
  CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json OpenSSL::SSL Threads::Threads)

unite_each_folder(gpserve)
