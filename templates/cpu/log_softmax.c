// log_softmax of each row, taken from its maximum so that no exponential overflows.
#include "kernels/team.h"

// BEGIN hooks
typedef struct {
    const float *input;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 37 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 1, COLUMNS = 37 };
    // END constants
    enum { GROUP = LANES }; // rows whose long chains of latency overlap, and share a logarithm
    Range rows = share(band.team, band.rows * ROWS);
    for (int first = rows.begin; first < rows.end; first += GROUP) {
        int count = min_int(GROUP, rows.end - first);
        const float *x = a.input + (size_t)first * COLUMNS;
        float peak[GROUP];
        vec totals[GROUP] = {0};
        for (int r = 0; r < count; r++) {
            vec peaks = vec_splat(-INFINITY);
            for (int col = 0; col < COLUMNS; col += LANES) {
                vec values = vec_load(x + r * COLUMNS + col);
                peaks = vec_max(vec_first(values, lanes_at(col, COLUMNS), -INFINITY), peaks);
            }
            peak[r] = vec_largest(peaks);
        }
        for (int r = 0; r < count; r++) {
            vec sums = {0};
            for (int col = 0; col < COLUMNS; col += LANES) {
                vec powers = vec_exp(vec_load(x + r * COLUMNS + col) - peak[r]);
                sums += vec_first(powers, lanes_at(col, COLUMNS), 0);
            }
            totals[r] = sums;
        }
        vec shifts = vec_log(vec_sum_each(totals));
        for (int r = 0; r < count; r++)
            for (int col = 0; col < COLUMNS; col += LANES)
                instance_store(a, place(first + r, col, COLUMNS),
                               vec_load(x + r * COLUMNS + col) - peak[r] - shifts[r]);
    }
}
