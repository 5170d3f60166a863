# gradcc compiles these sources into each training program. The libraries here serve the tests.
pkg_check_modules(runtime_formats REQUIRED IMPORTED_TARGET zlib jansson)

add_library(gradcc_runtime_core STATIC core/context.c core/error.c core/random.c core/tensor.c)
target_include_directories(gradcc_runtime_core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(gradcc_runtime_core PUBLIC m)

add_library(gradcc_runtime STATIC
  io/dataset.c io/files.c io/idx.c io/locate.c io/safetensors.c io/weights.c
  program/checkpoint.c program/evaluate.c program/folder.c program/gpu.c program/loop.c
  program/options.c program/program.c program/report.c program/threads.c program/train.c)
target_link_libraries(gradcc_runtime PUBLIC gradcc_runtime_core PkgConfig::runtime_formats)

add_library(gradcc_runtime_main OBJECT program/main.c)
target_link_libraries(gradcc_runtime_main PUBLIC gradcc_runtime)

# As in a training program's own build.
set_target_properties(gradcc_runtime_core gradcc_runtime gradcc_runtime_main
  PROPERTIES C_EXTENSIONS OFF)
