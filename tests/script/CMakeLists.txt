foreach(topic loops refusals arguments setup)
  gradcc_test(script_${topic} SOURCES test_${topic}.c LINKS gradcc_test_reading)
endforeach()
