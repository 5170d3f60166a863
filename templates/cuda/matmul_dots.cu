// A few rows times a small matrix, inside a chain. Each weight is used once, so it goes straight
// to registers: a group of lanes shares the depth of one vector of results.
#include "kernels/team.cuh"
#include "kernels/warp_product.cuh"

// BEGIN hooks
typedef struct {
    const float *left, *right;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 37 + at.col, value, at.lanes);
}
// END hooks

INLINE void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 1, COLUMNS = 37, DEPTH = 300, RIGHT_TRANSPOSED = 1, GROUP = 4, PRECISION = TF32 };
    // END constants
    constexpr int WIDE = LANES_FOR(COLUMNS), VECTORS = COLUMNS / WIDE;
    constexpr int DEEP = LANES_FOR(DEPTH), STRIDE = GROUP * DEEP, WHOLE = DEPTH / STRIDE * STRIDE;
    for_each_task_in_groups<GROUP>(band, band.rows * ROWS * VECTORS, [&](unsigned task, Member me) {
        Place at = {task / VECTORS, task % VECTORS * WIDE, WIDE};
        vec sum = 0;
        auto add = [&](unsigned k) {
            vec x = rounded<PRECISION>(vec_load(a.left + at.row * DEPTH + k, DEEP));
            UNROLL
            for (int j = 0; j < (RIGHT_TRANSPOSED ? WIDE : DEEP); j++) {
                vec w = rounded<PRECISION>(
                    RIGHT_TRANSPOSED ? vec_load(a.right + (at.col + j) * DEPTH + k, DEEP)
                                     : vec_load(a.right + (k + j) * COLUMNS + at.col, WIDE));
                if (RIGHT_TRANSPOSED)
                    sum[j] += vec_sum(x * w, DEEP);
                else
                    sum = sum + x[j] * w;
            }
        };
        UNROLL_SOME
        for (int first = 0; first < WHOLE; first += STRIDE)
            add(first + me.rank * DEEP);
        if (WHOLE + me.rank * DEEP < DEPTH)
            add(WHOLE + me.rank * DEEP);
        sum = group_sum<GROUP>(sum, WIDE);
        if (me.may_store && me.rank == 0)
            instance_store(a, at, sum);
    });
}
