find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(TIFF REQUIRED)
find_package(PNG REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(tomlplusplus REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(inih REQUIRED IMPORTED_TARGET inih)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/src/backend/cuda/")

add_library(voxray SHARED ${sources})
add_library(voxray::voxray ALIAS voxray)
target_compile_features(voxray PUBLIC cxx_std_20)
target_compile_options(voxray PRIVATE -fno-math-errno -fno-trapping-math -fno-semantic-interposition)
target_compile_definitions(voxray PRIVATE VOXRAY_VERSION="${PROJECT_VERSION}")
target_include_directories(voxray PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE .)
target_link_libraries(voxray PRIVATE
  Threads::Threads ${CMAKE_DL_LIBS} fmt::fmt hwy::hwy
  TIFF::TIFF PNG::PNG HDF5::HDF5 PkgConfig::deflate PkgConfig::zstd
  tomlplusplus::tomlplusplus nlohmann_json::nlohmann_json pugixml::pugixml PkgConfig::inih)

# What the modules, the faces and the tests link: the library with its internal headers.
add_library(voxray_internal INTERFACE)
target_include_directories(voxray_internal INTERFACE .)
target_link_libraries(voxray_internal INTERFACE voxray)
