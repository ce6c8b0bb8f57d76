# The component `runtime` is all that a wheel takes. The library loads its modules from its own folder.
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(voxray_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${lib_from_bin}")
install(TARGETS voxray EXPORT voxray COMPONENT runtime INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS voxray_cli COMPONENT runtime)

if(TARGET voxray_cuda)
  # cuFFT comes from the extras `cuda13` or `cuda12`, or else from the toolkit of the build.
  set_target_properties(voxray_cuda PROPERTIES INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)
  if(SKBUILD)
    set_property(TARGET voxray_cuda APPEND PROPERTY
      INSTALL_RPATH "$ORIGIN/../../nvidia/cu13/lib" "$ORIGIN/../../nvidia/cufft/lib")
  endif()
  install(TARGETS voxray_cuda DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
endif()

if(TARGET voxray_mpi)
  set_target_properties(voxray_mpi PROPERTIES INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS voxray_mpi DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT mpi)
endif()

# The library's dependencies are all private, so the exported target is the whole package file.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/voxray)
write_basic_package_version_file(voxray-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT voxray NAMESPACE voxray:: FILE voxray-config.cmake DESTINATION ${package_dir} COMPONENT development)
install(FILES ${PROJECT_BINARY_DIR}/voxray-config-version.cmake DESTINATION ${package_dir} COMPONENT development)
install(DIRECTORY include/voxray TYPE INCLUDE COMPONENT development)
