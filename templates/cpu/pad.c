// Spreads an axis out, STEP apart from START on, among zeros. Its items are runs of INNER elements.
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
    enum { ROWS = 14, COLUMNS = 19 };
    enum { LENGTH = 7, INPUT_LENGTH = 3, INNER = 19, START = 1, STEP = 2 };
    // END constants
    enum { AXIS_ROWS = LENGTH * INNER / COLUMNS, INPUT_RUN = INPUT_LENGTH * INNER };
    Range rows = share(band.team, band.rows * ROWS);
    for (int row = rows.begin; row < rows.end; row++) {
        const float *run = a.input + (size_t)row / AXIS_ROWS * INPUT_RUN;
        int at = row % AXIS_ROWS * COLUMNS, item = at / INNER - START;
        int first = item % STEP ? -COLUMNS : item / STEP * INNER + at % INNER;
        for (int col = 0; col < COLUMNS; col += LANES)
            instance_store(a, place(row, col, COLUMNS),
                           vec_load_within(run, first + col, INPUT_RUN));
    }
}
