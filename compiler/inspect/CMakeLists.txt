pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
gradcc_library(inspect SOURCES *.c LINKS gradcc_ir PkgConfig::jansson unistring)
