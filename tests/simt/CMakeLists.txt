set(cuda ${PROJECT_SOURCE_DIR}/templates/cuda)
file(GLOB simulator_sources CONFIGURE_DEPENDS ${cuda}/sim/*.c)
file(GLOB simulator_headers CONFIGURE_DEPENDS ${cuda}/sim/*.h ${cuda}/sim/*.cuh)
gradcc_library(test_simulator SOURCES ${simulator_sources} LINKS m)

# The C compiler takes the .cu files as C++, as it does in an emitted folder.
get_directory_property(flags COMPILE_OPTIONS)
list(FILTER flags EXCLUDE REGEX "prototypes")
if(CMAKE_C_COMPILER_ID STREQUAL Clang)
  list(APPEND flags -fno-sanitize=function) # it needs the C++ library
endif()
foreach(program probes kernel_faults host_faults)
  add_custom_command(OUTPUT ${program}.o
    COMMAND ${CMAKE_C_COMPILER} -x c++ -std=c++17 -fno-exceptions -fno-rtti -fno-strict-aliasing
            -O1 ${flags} -I${cuda} -I${cuda}/sim
            -c -o ${program}.o ${CMAKE_CURRENT_SOURCE_DIR}/${program}.cu
    DEPENDS ${program}.cu harness.cuh ${cuda}/kernels/ptx.cuh ${simulator_headers}
    VERBATIM)
  add_executable(simt_${program} ${program}.o)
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
