foreach(topic commands emit build fetch cuda)
  gradcc_test(driver_${topic} SOURCES test_${topic}.c fixture.c
    LINKS gradcc_driver gradcc_test_support)
  add_dependencies(test_driver_${topic} gradcc)
  target_compile_definitions(test_driver_${topic} PRIVATE
    GRADCC_PROGRAM="$<TARGET_FILE:gradcc>" GRADCC_BUILD_DIR="${PROJECT_BINARY_DIR}"
    CMAKE_PROGRAM="${CMAKE_COMMAND}")
endforeach()
target_sources(test_driver_fetch PRIVATE server.c)
