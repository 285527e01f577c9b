find_package(EXPAT REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(Unpacking REQUIRED IMPORTED_TARGET GLOBAL icu-uc libzip)
find_path(GPSERVE_UTFCPP_INCLUDE utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
find_path(GPSERVE_CSV_INCLUDE csv.h REQUIRED)
find_library(GPSERVE_CSV_LIBRARY csv REQUIRED)

# Tables as files, for both the command line and the server. Of core it takes only core/text.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(gpserve_files STATIC ${sources})
target_include_directories(gpserve_files SYSTEM PUBLIC ${GPSERVE_UTFCPP_INCLUDE} ${GPSERVE_CSV_INCLUDE})
target_link_libraries(gpserve_files
  PUBLIC gpserve::core gpserve_proto fmt::fmt PkgConfig::Unpacking ZLIB::ZLIB
  PRIVATE absl::strings EXPAT::EXPAT nlohmann_json::nlohmann_json ${GPSERVE_CSV_LIBRARY})

unite_each_folder(gpserve_files)
