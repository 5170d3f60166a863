foreach(topic kernels plan)
  gradcc_test(cuda_${topic} SOURCES test_${topic}.c residual.c LINKS gradcc_test_networks)
endforeach()
