set(cuda ${PROJECT_SOURCE_DIR}/templates/cuda)
file(GLOB simulator_sources CONFIGURE_DEPENDS ${cuda}/sim/*.c)
gradcc_library(test_simulator SOURCES ${simulator_sources} LINKS m)

foreach(program probes kernel_faults host_faults)
  gradcc_simulated(object ${program}.cu)
  add_executable(simt_${program} ${object})
  set_target_properties(simt_${program} PROPERTIES LINKER_LANGUAGE C)
  target_link_libraries(simt_${program} PRIVATE gradcc_test_simulator)
endforeach()

gradcc_test(simt_wrappers SOURCES test_wrappers.c LINKS gradcc_test_support m)
target_compile_definitions(test_simt_wrappers PRIVATE PROBES="$<TARGET_FILE:simt_probes>")
add_dependencies(test_simt_wrappers simt_probes)

gradcc_test(simt_faults SOURCES test_faults.c LINKS gradcc_test_support)
target_compile_definitions(test_simt_faults PRIVATE
  KERNEL_FAULTS="$<TARGET_FILE:simt_kernel_faults>" HOST_FAULTS="$<TARGET_FILE:simt_host_faults>"
  $<$<BOOL:${GRADCC_SANITIZE}>:SANITIZED>)
add_dependencies(test_simt_faults simt_kernel_faults simt_host_faults)
