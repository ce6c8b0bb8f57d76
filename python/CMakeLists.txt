find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
find_package(fmt REQUIRED)

# The build tree holds a whole package: put its parent on PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/voxray)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(voxray_python NB_DOMAIN voxray NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(voxray_python PRIVATE voxray_internal fmt::fmt)
target_compile_definitions(voxray_python PRIVATE VOXRAY_VERSION="${PROJECT_VERSION}")
set_target_properties(voxray_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")

file(GLOB modules CONFIGURE_DEPENDS voxray/*.py voxray/*.pyi voxray/py.typed)
add_custom_target(voxray_python_modules COMMAND ${CMAKE_COMMAND} -E copy_if_different ${modules} ${package})
add_dependencies(voxray_python voxray_python_modules)

# Rewrites voxray/_core.pyi, after a change to the bindings.
add_custom_target(voxray_python_stub
  COMMAND ${Python_EXECUTABLE} -m nanobind.stubgen -q -i ${CMAKE_CURRENT_BINARY_DIR} -m voxray._core
          -o ${CMAKE_CURRENT_SOURCE_DIR}/voxray/_core.pyi
  DEPENDS voxray_python)

if(SKBUILD)
  install(TARGETS voxray_python DESTINATION . COMPONENT runtime)
endif()
