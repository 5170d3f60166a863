gradcc_library(support SOURCES *.c EXCEPT resources.c)
