gradcc_test(runtime_core SOURCES core_test.c LINKS gradcc_runtime_core gradcc_test_support)
foreach(name data weights threads)
  gradcc_test(runtime_${name} SOURCES ${name}_test.c LINKS gradcc_runtime gradcc_test_support)
endforeach()

add_executable(toy_program toy.c)
target_link_libraries(toy_program PRIVATE gradcc_runtime)

gradcc_library(toy_harness SOURCES harness.c LINKS gradcc_runtime gradcc_test_support)
target_compile_definitions(gradcc_toy_harness PUBLIC TOY_PROGRAM="$<TARGET_FILE:toy_program>")
add_dependencies(gradcc_toy_harness toy_program)
foreach(name program resume survival recipe gpu)
  gradcc_test(runtime_${name} SOURCES ${name}_test.c LINKS gradcc_toy_harness)
endforeach()
target_compile_definitions(test_runtime_survival PRIVATE $<$<BOOL:${GRADCC_SANITIZE}>:SANITIZED>)

file(GLOB host_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/templates/cuda/host/*.cpp)
gradcc_simulated(gpu_objects toy_plan.cpp ${host_sources})
add_executable(gpu_toy_program toy.c ${gpu_objects})
target_compile_definitions(gpu_toy_program PRIVATE TOY_ON_GPU)
target_link_libraries(gpu_toy_program PRIVATE gradcc_runtime gradcc_test_simulator)
target_link_options(gpu_toy_program PRIVATE
  LINKER:--wrap=sim_get_attributes,--wrap=cudaDriverGetVersion)
target_compile_definitions(test_runtime_gpu PRIVATE
  GPU_TOY_PROGRAM="$<TARGET_FILE:gpu_toy_program>")
add_dependencies(test_runtime_gpu gpu_toy_program)
