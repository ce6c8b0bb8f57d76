if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 90-real 100-real 120)
endif()
enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.25.2) # Debian 12's does not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
find_package(CUDAToolkit 12.8 REQUIRED)

# The back end tells which GPUs it has code for without starting them, so it needs the architectures as numbers.
set(architectures ${CMAKE_CUDA_ARCHITECTURES})
if(architectures STREQUAL "native")
  set(architectures ${CMAKE_CUDA_ARCHITECTURES_NATIVE})
endif()
set(machine_code ${architectures})
set(portable_code ${architectures})
list(FILTER machine_code EXCLUDE REGEX "-virtual$")
list(FILTER portable_code EXCLUDE REGEX "-real$")
foreach(list machine_code portable_code)
  list(TRANSFORM ${list} REPLACE "^([0-9]+).*" "\\1")
  list(JOIN ${list} "," ${list})
endforeach()
set_source_files_properties(survey.cpp PROPERTIES
  COMPILE_DEFINITIONS "VOXRAY_MACHINE_CODE=${machine_code};VOXRAY_PORTABLE_CODE=${portable_code}")

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu)
add_library(voxray_cuda MODULE ${sources})
set_target_properties(voxray_cuda PROPERTIES OUTPUT_NAME voxray-cuda CUDA_STANDARD 20 CUDA_RUNTIME_LIBRARY Static)
# stacked.cu computes with subnormal floats, whatever flags the user adds.
target_compile_options(voxray_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr --ftz=false>)
target_link_libraries(voxray_cuda PRIVATE voxray_internal CUDA::cudart_static CUDA::cufft)
