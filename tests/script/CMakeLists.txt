foreach(topic loops refusals arguments)
  gradcc_test(script_${topic} SOURCES test_${topic}.c LINKS gradcc_test_reading)
endforeach()
