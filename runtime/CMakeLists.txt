# gradcc compiles these sources into each training program. The libraries here serve the tests.
pkg_check_modules(runtime_formats REQUIRED IMPORTED_TARGET zlib jansson libjpeg libpng libzip)
find_library(csv_library csv REQUIRED)
find_package(Threads REQUIRED)

file(GLOB core_sources CONFIGURE_DEPENDS core/*.c)
add_library(gradcc_runtime_core STATIC ${core_sources})
target_include_directories(gradcc_runtime_core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(gradcc_runtime_core PUBLIC m)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS data/*.c io/*.c program/*.c)
list(FILTER sources EXCLUDE REGEX "program/main.c$")
add_library(gradcc_runtime STATIC ${sources})
target_link_libraries(gradcc_runtime PUBLIC gradcc_runtime_core PkgConfig::runtime_formats
  ${csv_library} unistring Threads::Threads)
target_compile_options(gradcc_runtime PRIVATE -ffp-contract=off)
file(GLOB pages CONFIGURE_DEPENDS pages/*)
set_source_files_properties(program/page.c PROPERTIES OBJECT_DEPENDS "${pages}")

add_library(gradcc_runtime_main OBJECT program/main.c)
target_link_libraries(gradcc_runtime_main PUBLIC gradcc_runtime)

# As in a training program's own build.
set_target_properties(gradcc_runtime_core gradcc_runtime gradcc_runtime_main
  PROPERTIES C_EXTENSIONS OFF)
