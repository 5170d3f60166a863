gradcc_library(passes
  SOURCES *.c
  LINKS gradcc_ir)
