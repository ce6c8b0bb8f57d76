# A project of its own, since all that it links must be compiled by clang with the sanitizers. `run` builds it.
cmake_minimum_required(VERSION 3.25)
project(voxray_fuzz LANGUAGES C CXX)
set(root ${CMAKE_CURRENT_SOURCE_DIR}/../..)

foreach(package fmt hwy TIFF PNG HDF5 tomlplusplus nlohmann_json pugixml PkgConfig)
  find_package(${package} REQUIRED)
endforeach()
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET inih libdeflate libzstd)

file(GLOB_RECURSE parsers CONFIGURE_DEPENDS
  ${root}/src/core/*.cpp ${root}/src/geometry/*.cpp ${root}/src/io/*.cpp ${root}/src/job/*.cpp)
list(FILTER parsers EXCLUDE REGEX "/src/io/pictures/")
list(FILTER parsers INCLUDE REGEX "/src/(core|geometry|io)/|/(choices|forms|notation|settings|settings_file)\\.cpp$")

# Readers copy and cache through these. The back end is not under test, and is quickest to compile as it is.
file(GLOB stream CONFIGURE_DEPENDS ${root}/src/stream/*.cpp)
file(GLOB backend CONFIGURE_DEPENDS ${root}/src/backend/*.cpp ${root}/src/backend/cpu/*.cpp)
set_source_files_properties(${backend} PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize=all")

add_executable(fuzz libfuzzer/main.cpp targets.cpp ${parsers} ${stream} ${backend})
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_features(fuzz PRIVATE cxx_std_20)
target_compile_options(fuzz PRIVATE -O1 -gline-tables-only ${sanitizers})
target_compile_definitions(fuzz PRIVATE _GLIBCXX_ASSERTIONS VOXRAY_VERSION="0" VOXRAY_TESTS_DIR="${root}/tests")
target_include_directories(fuzz PRIVATE ${root}/include ${root}/src ${root}/tests)
target_link_options(fuzz PRIVATE ${sanitizers})
target_link_libraries(fuzz PRIVATE fmt::fmt hwy::hwy TIFF::TIFF PNG::PNG HDF5::HDF5 PkgConfig::libraries
  tomlplusplus::tomlplusplus nlohmann_json::nlohmann_json pugixml::pugixml)
