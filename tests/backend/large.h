// Networks that are large enough for the CPU algorithms that small ones never reach.
#ifndef GRADCC_TESTS_BACKEND_LARGE_H
#define GRADCC_TESTS_BACKEND_LARGE_H

#include "tests/backend/network.h"

extern const NetworkSpec heavy, wide, broad, deep;

#endif
