find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(pugixml CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(Unpacking REQUIRED IMPORTED_TARGET icu-uc libzip)
find_path(GPSERVE_UTFCPP_INCLUDE utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
find_path(GPSERVE_CSV_INCLUDE csv.h REQUIRED)
find_library(GPSERVE_CSV_LIBRARY csv REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc bench/*.cc cli/*.cc commands/*.cc input/*.cc output/*.cc
     plot/*.cc rpc/*.cc)
add_executable(gpserve ${sources})
set_source_files_properties(cli/main.cc PROPERTIES
                            COMPILE_DEFINITIONS GPSERVE_VERSION="${PROJECT_VERSION}")
target_include_directories(gpserve PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(gpserve SYSTEM PRIVATE ${GPSERVE_UTFCPP_INCLUDE} ${GPSERVE_CSV_INCLUDE})
target_link_libraries(gpserve PRIVATE
  gpserve_proto gpserve_standard_protos absl::status absl::strings absl::synchronization absl::time
  CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json ${GPSERVE_CSV_LIBRARY} OpenSSL::SSL
  PkgConfig::Unpacking pugixml::pugixml Threads::Threads ZLIB::ZLIB)

unite_each_folder(gpserve)
