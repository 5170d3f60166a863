// Each column's sum or variance over runs of a few rows, as in an average pool. A thread takes one.
#include "kernels/totals.cuh"

// BEGIN hooks
typedef struct {
    const float *input;
    float *output;
} instance_args;

INLINE vec instance_load(instance_args a, Place at) {
    return vec_load(a.input + at.row * 37 + at.col, at.lanes);
}

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 37 + at.col, value, at.lanes);
}
// END hooks

INLINE void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 3, COLUMNS = 37, DEPTH = 16, VARIANCE = 0 };
    // END constants
    for_each_place<COLUMNS>(band, band.rows * ROWS, NoRiders{}, [&](Place at) {
        TotalFor<VARIANCE> total;
        UNROLL_SOME
        for (unsigned k = 0; k < DEPTH; k++)
            total.merge(total.of(instance_load(a, Place{at.row * DEPTH + k, at.col, at.lanes})));
        total.report([&](auto... values) { instance_store(a, at, values...); });
    });
}
