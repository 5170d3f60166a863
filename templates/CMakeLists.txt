# Each template compiles as it stands, so the compilers and the linter check it like any other file.
add_compile_options(-I${CMAKE_CURRENT_SOURCE_DIR}/common)
file(GLOB cpu_templates CONFIGURE_DEPENDS cpu/*.c)
add_library(gradcc_templates OBJECT ${cpu_templates})

file(GLOB cuda_templates CONFIGURE_DEPENDS cuda/*.cu)
gradcc_simulated(cuda_objects ${cuda_templates})
add_custom_target(gradcc_cuda_templates ALL DEPENDS ${cuda_objects})
