gradcc_test(limits SOURCES test_limits.c LINKS gradcc_test_reading)
