// Element-wise work with no anchor: the hook does all of it.
#include "kernels/totals.cuh"

// BEGIN hooks
typedef struct {
    const float *input;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at) {
    unsigned i = at.row * 301 + at.col;
    vec_store(a.output + i, vec_relu(vec_load(a.input + i, at.lanes)), at.lanes);
}
// END hooks

template <class Riders = NoRiders>
INLINE void instance(instance_args a, Band band, Riders riders = {}) {
    // BEGIN constants
    enum { ROWS = 3, COLUMNS = 301 };
    // END constants
    for_each_place<COLUMNS>(band, band.rows * ROWS, riders, [&](Place at) {
        instance_store(a, at);
        riders.add(at);
    });
}
