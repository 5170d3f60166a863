// cmocka's assert_float_equal lets a NaN pass.
#ifndef GRADCC_TESTS_RUNTIME_NEAR_H
#define GRADCC_TESTS_RUNTIME_NEAR_H

#include "tests/support/support.h"

#include <math.h>

#define assert_near(found, wanted, bound) check_near(found, wanted, bound, __FILE__, __LINE__)

static inline void check_near(double found, double wanted, double bound, const char *file,
                              int line) {
    if (fabs(found - wanted) <= bound)
        return;
    fprintf(stderr, "%.9g is not within %g of %.9g\n", found, bound, wanted);
    _fail(file, line);
}

#endif
