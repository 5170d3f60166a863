pkg_check_modules(driver_libraries REQUIRED IMPORTED_TARGET libarchive libcurl nettle zlib)

# The runtime is linked so that `run` reads arguments and finds data just as the program will.
gradcc_library(driver
  SOURCES *.c EXCEPT main.c
  LINKS gradcc_frontend gradcc_backend gradcc_inspect gradcc_target gradcc_resources gradcc_runtime
        PkgConfig::driver_libraries)
target_compile_definitions(gradcc_driver PUBLIC _GNU_SOURCE GRADCC_VERSION="${PROJECT_VERSION}")

add_executable(gradcc main.c)
target_link_libraries(gradcc PRIVATE gradcc_driver)
set_target_properties(gradcc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS gradcc RUNTIME DESTINATION bin)
