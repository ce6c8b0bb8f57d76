find_package(GTest REQUIRED)
find_package(fmt REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support INTERFACE VOXRAY_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC voxray_internal GTest::gmock fmt::fmt)

# Each folder with files named *_test.cpp is one program.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM folders REPLACE "/.*" "")
list(REMOVE_DUPLICATES folders)
foreach(folder IN LISTS folders)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_compile_options(${folder}_tests PRIVATE -O1)
  target_link_libraries(${folder}_tests PRIVATE test_support GTest::gtest_main)
  add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
endforeach()

# The CPU kernels again, as older processors run them.
foreach(simd avx2 none)
  add_test(NAME backend_simd_${simd} COMMAND backend_tests --gtest_brief=1 --gtest_filter=*cpu:-*Bricks*)
  set_tests_properties(backend_simd_${simd} PROPERTIES ENVIRONMENT VOXRAY_SIMD=${simd})
endforeach()
