# The library's and MPI's sources compile as they stand, so the compiler and the linter check them.
# tests/parity runs them.
file(GLOB library_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/templates/library/*.c)
add_library(gradcc_library_templates OBJECT ${library_sources})
target_link_libraries(gradcc_library_templates PRIVATE gradcc_runtime)

pkg_check_modules(mpi IMPORTED_TARGET mpi-c)
if(mpi_FOUND)
  file(GLOB mpi_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/templates/mpi/*.c)
  add_library(gradcc_mpi_templates OBJECT ${mpi_sources})
  target_link_libraries(gradcc_mpi_templates PRIVATE gradcc_runtime PkgConfig::mpi)
endif()
