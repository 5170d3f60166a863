gradcc_library(frontend
  SOURCES *.c python/*.c script/*.c torch/*.c
  LINKS gradcc_ir gradcc_resources gradcc_runtime gradcc_syntax)
