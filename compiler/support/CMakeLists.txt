gradcc_library(support SOURCES arena.c session.c text.c)
