gradcc_test(inspect_parts SOURCES test_parts.c LINKS gradcc_inspect gradcc_test_support)

foreach(topic commands usage)
  gradcc_test(inspect_${topic} SOURCES test_${topic}.c ../driver/fixture.c
    LINKS gradcc_driver gradcc_test_support)
  add_dependencies(test_inspect_${topic} gradcc)
  target_compile_definitions(test_inspect_${topic} PRIVATE
    GRADCC_PROGRAM="$<TARGET_FILE:gradcc>" GRADCC_BUILD_DIR="${PROJECT_BINARY_DIR}"
    CMAKE_PROGRAM="${CMAKE_COMMAND}")
endforeach()
