gradcc_library(backend
  SOURCES access.c geometry.c hooks.c model_file.c names.c printer.c routine.c template.c
          cpu/compile.c cpu/lower.c cpu/lower_conv.c cpu/lower_matmul.c
          cpu/lower_pooled_conv.c cpu/lower_winograd.c cpu/rules.c cpu/step_file.c cpu/tiles.c
          cuda/compile.c cuda/lower.c cuda/lower_product.c cuda/rules.c cuda/step_file.c
          cuda/tiles.c
  LINKS gradcc_passes gradcc_resources gradcc_target)
target_compile_definitions(gradcc_backend PRIVATE GRADCC_VERSION="${PROJECT_VERSION}")
