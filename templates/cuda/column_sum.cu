// Each column's sum or variance over runs of DEPTH rows; with OVER_BATCH, over all the batch's
// rows. A block takes a strip of ACROSS vectors, and SPLITS blocks share a long one.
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

INLINE void instance(instance_args a, Band band, Split split = {}) {
    // BEGIN constants
    enum { ROWS = 1, COLUMNS = 37, DEPTH = 500, OVER_BATCH = 1 };
    enum { VARIANCE = 0, ACROSS = 8, SPLITS = 3, LOADS = 4 };
    // END constants
    total_columns<COLUMNS, ACROSS, SPLITS, LOADS>(
        band, split, OVER_BATCH ? 1 : band.rows * ROWS, DEPTH * (OVER_BATCH ? band.rows : 1),
        [&](Place at) { return TotalFor<VARIANCE>::of(instance_load(a, at)); },
        [&](Place at, auto... values) { instance_store(a, at, values...); });
}
