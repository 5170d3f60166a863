gradcc_library(test_reference SOURCES ../support/reference.c LINKS gradcc_ir m)
target_include_directories(gradcc_test_reference PUBLIC ${PROJECT_SOURCE_DIR})

gradcc_library(test_rig SOURCES random_graph.c rig.c
  LINKS gradcc_passes gradcc_test_reference gradcc_test_support)

foreach(topic reference gradients rewrites optimizer pipeline)
  gradcc_test(passes_${topic} SOURCES test_${topic}.c LINKS gradcc_test_rig)
endforeach()
