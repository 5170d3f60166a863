gradcc_library(test_parsing SOURCES dump.c parsing.c LINKS gradcc_syntax gradcc_test_support)
target_include_directories(gradcc_test_parsing PRIVATE ${PROJECT_SOURCE_DIR})

foreach(topic tokens grammar limits library)
  gradcc_test(syntax_${topic} SOURCES test_${topic}.c LINKS gradcc_test_parsing)
endforeach()
