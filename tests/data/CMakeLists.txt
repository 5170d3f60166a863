foreach(topic tables passes model_files)
  gradcc_test(data_${topic} SOURCES test_${topic}.c LINKS gradcc_test_reading)
endforeach()
