gradcc_test(runtime_core SOURCES core_test.c LINKS gradcc_runtime_core gradcc_test_support)
foreach(name data weights threads)
  gradcc_test(runtime_${name} SOURCES ${name}_test.c LINKS gradcc_runtime gradcc_test_support)
endforeach()

add_executable(toy_program toy.c)
target_link_libraries(toy_program PRIVATE gradcc_runtime)

gradcc_library(toy_harness SOURCES harness.c LINKS gradcc_runtime gradcc_test_support)
target_compile_definitions(gradcc_toy_harness PUBLIC TOY_PROGRAM="$<TARGET_FILE:toy_program>")
add_dependencies(gradcc_toy_harness toy_program)
foreach(name program resume)
  gradcc_test(runtime_${name} SOURCES ${name}_test.c LINKS gradcc_toy_harness)
endforeach()
