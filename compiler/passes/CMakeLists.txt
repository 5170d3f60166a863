gradcc_library(passes
  SOURCES batch_sums.c differentiate.c layout.c metrics.c optimizer.c pipeline.c simplify.c
  LINKS gradcc_ir)
