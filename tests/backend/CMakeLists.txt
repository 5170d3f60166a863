gradcc_library(test_networks SOURCES blocks.c compiled.c network.c large.c zoo.c
  LINKS gradcc_backend gradcc_test_reference gradcc_test_support)
if(GRADCC_SANITIZE)
  set(sanitizers "-fsanitize=address,undefined -fno-sanitize-recover=all")
  # Unrolled tiles with a check on every access take minutes to optimise.
  set(emitted_code_flags "-O0 ${sanitizers}")
  # The checks left out would double the time to compile CUDA kernels; alignment is still checked.
  string(JOIN " " simulator_flags -O1 ${sanitizers}
    -fno-sanitize=function,pointer-overflow,null,object-size
    -fsanitize-address-outline-instrumentation -fno-sanitize-address-use-after-scope)
endif()
target_compile_definitions(gradcc_test_networks
  PUBLIC EMITTED_CODE_FLAGS="${emitted_code_flags}"
  PRIVATE GRADCC_SOURCE_DIR="${PROJECT_SOURCE_DIR}" SIMULATOR_FLAGS="${simulator_flags}")
include_directories(${PROJECT_SOURCE_DIR}/templates/common)
add_subdirectory(cuda)

# The tests compile it with each model. This is for the linter.
add_library(gradcc_test_probe OBJECT probe.c)
target_include_directories(gradcc_test_probe PRIVATE ${PROJECT_SOURCE_DIR})

foreach(topic kernels plan)
  gradcc_test(backend_${topic} SOURCES test_${topic}.c LINKS gradcc_test_networks)
endforeach()
gradcc_test(backend_vectors SOURCES test_vectors.c LINKS gradcc_test_support m)
target_include_directories(test_backend_vectors PRIVATE ${PROJECT_SOURCE_DIR}/templates/cpu)
