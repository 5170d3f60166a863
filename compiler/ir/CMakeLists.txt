gradcc_library(ir SOURCES build.c graph.c print.c scalar.c shape.c verify.c LINKS gradcc_support m)
