# One libFuzzer program for each fuzz_NAME.c. `run` configures a build for them and runs them.
option(GRADCC_FUZZ "Build the fuzzers; needs clang and -fsanitize=fuzzer-no-link in the flags" OFF)
if(NOT GRADCC_FUZZ)
  return()
endif()

file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source} input.c)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE gradcc_frontend)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
