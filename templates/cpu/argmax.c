// The index of each row's first maximum, or of its first NaN.
#include "kernels/team.h"

// BEGIN hooks
typedef struct {
    const float *input;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 1, COLUMNS = 37 };
    // END constants
    Range rows = share(band.team, band.rows * ROWS);
    for (int row = rows.begin; row < rows.end; row++) {
        const float *x = a.input + (size_t)row * COLUMNS;
        vec peaks = vec_splat(-INFINITY);
        ivec nans = {0};
        for (int col = 0; col < COLUMNS; col += LANES) {
            vec values = vec_first(vec_load(x + col), lanes_at(col, COLUMNS), -INFINITY);
            peaks = vec_max(values, peaks);
            nans |= vec_is_nan(values);
        }
        float peak = lane_bits(nans) ? NAN : vec_largest(peaks);
        int best = 0;
        for (int col = (COLUMNS - 1) / LANES * LANES; col >= 0; col -= LANES) {
            vec values = vec_load(x + col);
            uint64_t hits = lane_bits((values == peak) | vec_is_nan(values));
            hits &= (UINT64_C(1) << lanes_at(col, COLUMNS)) - 1;
            best = hits ? col + __builtin_ctzll(hits) : best;
        }
        instance_store(a, place(row, 0, 1), vec_splat((float)best));
    }
}
