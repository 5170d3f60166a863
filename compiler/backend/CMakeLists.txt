gradcc_library(backend
  SOURCES access.c hooks.c model_file.c names.c routine.c template.c
          cpu/compile.c cpu/geometry.c cpu/lower.c cpu/lower_conv.c cpu/lower_matmul.c
          cpu/lower_pooled_conv.c cpu/lower_winograd.c cpu/rules.c cpu/step_file.c cpu/tiles.c
  LINKS gradcc_passes gradcc_resources gradcc_target)
target_compile_definitions(gradcc_backend PRIVATE GRADCC_VERSION="${PROJECT_VERSION}")
