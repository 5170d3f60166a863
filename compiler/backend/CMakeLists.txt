gradcc_library(backend
  SOURCES *.c cpu/*.c cuda/*.c EXCEPT cpu/target.c
  LINKS gradcc_passes gradcc_resources gradcc_target)
target_compile_definitions(gradcc_backend PRIVATE GRADCC_VERSION="${PROJECT_VERSION}")
