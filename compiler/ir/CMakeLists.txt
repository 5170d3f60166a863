gradcc_library(ir SOURCES *.c LINKS gradcc_support m)
