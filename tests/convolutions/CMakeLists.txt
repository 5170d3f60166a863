gradcc_test(convolutions SOURCES test_convolutions.c LINKS gradcc_test_networks)
gradcc_test(normalised SOURCES test_normalised.c LINKS gradcc_test_networks)
