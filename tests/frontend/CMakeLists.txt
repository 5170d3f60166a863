gradcc_library(test_reading SOURCES reading.c LINKS gradcc_frontend gradcc_test_support)
target_include_directories(gradcc_test_reading PRIVATE ${PROJECT_SOURCE_DIR})

foreach(topic python errors recipes models projects supported)
  gradcc_test(frontend_${topic} SOURCES test_${topic}.c
    LINKS gradcc_test_reading gradcc_test_reference)
endforeach()
