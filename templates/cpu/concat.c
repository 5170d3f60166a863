// Takes runs of LEFT and RIGHT elements from two tensors in turn.
#include "kernels/team.h"

// BEGIN hooks
typedef struct {
    const float *left, *right;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 24 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 6, COLUMNS = 24 };
    enum { LEFT = 19, RIGHT = 5 };
    // END constants
    enum { AXIS_ROWS = (LEFT + RIGHT) / COLUMNS };
    Range rows = share(band.team, band.rows * ROWS);
    for (int row = rows.begin; row < rows.end; row++) {
        const float *left = a.left + (size_t)row / AXIS_ROWS * LEFT;
        const float *right = a.right + (size_t)row / AXIS_ROWS * RIGHT;
        for (int col = 0; col < COLUMNS; col += LANES) {
            int at = row % AXIS_ROWS * COLUMNS + col;
            vec value = vec_load(at < LEFT ? left + at : right + (at - LEFT));
            if ((LEFT % LANES != 0 || COLUMNS % LANES != 0) && at < LEFT && at + LANES > LEFT)
                value = vec_select(ivec_count((size_t)at) < (int)LEFT, value,
                                   vec_load_within(right, at - LEFT, RIGHT));
            instance_store(a, place(row, col, COLUMNS), value);
        }
    }
}
