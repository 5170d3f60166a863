// Every STEPth item from START on, along an axis whose items are runs of INNER elements.
#include "kernels/team.h"

// BEGIN hooks
typedef struct {
    const float *input;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 19 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 6, COLUMNS = 19 };
    enum { LENGTH = 3, INPUT_LENGTH = 7, INNER = 19, START = 1, STEP = 2 };
    // END constants
    enum { AXIS_ROWS = LENGTH * INNER / COLUMNS };
    Range rows = share(band.team, band.rows * ROWS);
    for (int row = rows.begin; row < rows.end; row++) {
        size_t outer = (size_t)row / AXIS_ROWS, at = (size_t)row % AXIS_ROWS * COLUMNS;
        const float *from =
            a.input + (outer * INPUT_LENGTH + START + at / INNER * STEP) * INNER + at % INNER;
        for (int col = 0; col < COLUMNS; col += LANES)
            instance_store(a, place(row, col, COLUMNS), vec_load(from + col));
    }
}
