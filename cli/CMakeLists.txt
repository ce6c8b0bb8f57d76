find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(MPI COMPONENTS C)

add_executable(voxray_cli main.cpp arguments.cpp terminal.cpp)
set_target_properties(voxray_cli PROPERTIES OUTPUT_NAME voxray)
target_compile_definitions(voxray_cli PRIVATE VOXRAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(voxray_cli PRIVATE voxray_internal CLI11::CLI11 fmt::fmt)

# It lies beside the library, and is loaded only when a launcher starts several ranks.
if(MPI_C_FOUND)
  add_library(voxray_mpi MODULE mpi/ranks.cpp)
  set_target_properties(voxray_mpi PROPERTIES OUTPUT_NAME voxray-mpi)
  target_compile_definitions(voxray_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  target_link_libraries(voxray_mpi PRIVATE voxray_internal MPI::MPI_C)
  add_dependencies(voxray_cli voxray_mpi)
endif()
