gradcc_library(passes
  SOURCES batch_sums.c differentiate.c kernels.c layout.c memory.c metrics.c optimizer.c pipeline.c
          simplify.c sparsity.c stages.c
  LINKS gradcc_ir)
