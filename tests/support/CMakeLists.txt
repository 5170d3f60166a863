pkg_check_modules(test_zlib REQUIRED IMPORTED_TARGET zlib)
gradcc_library(test_support SOURCES support.c
  LINKS gradcc_support PkgConfig::cmocka PkgConfig::test_zlib)
