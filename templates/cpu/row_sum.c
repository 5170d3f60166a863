// Sums each row.
#include "kernels/team.h"

// BEGIN hooks
typedef struct {
    const float *input;
    float *output;
} instance_args;

INLINE vec instance_load(instance_args a, Place at) {
    return vec_load(a.input + at.row * 37 + at.col);
}

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 3, COLUMNS = 37 };
    // END constants
    enum { PIECE = 64 * LANES }; // summed apart, to keep the rounding of a long row small
    Range rows = share(band.team, band.rows * ROWS);
    for (int row = rows.begin; row < rows.end; row++) {
        vec total = {0};
        for (int first = 0; first < COLUMNS; first += PIECE) {
            vec sum = {0};
            for (int col = first; col < min_int(first + PIECE, COLUMNS); col += LANES) {
                Place at = place(row, col, COLUMNS);
                sum += vec_first(instance_load(a, at), at.lanes, 0);
            }
            total += sum;
        }
        instance_store(a, place(row, 0, 1), vec_splat(vec_sum(total)));
    }
}
