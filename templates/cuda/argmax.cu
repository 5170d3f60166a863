// The index of each row's first maximum, or of its first NaN. A group of lanes takes a row.
#include "kernels/team.cuh"

// BEGIN hooks
typedef struct {
    const float *input;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row, value, at.lanes);
}
// END hooks

INLINE void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 1, COLUMNS = 37, GROUP = 32 };
    // END constants
    for_each_task_in_groups<GROUP>(band, band.rows * ROWS, [&](unsigned row, Member member) {
        float peak = -INFINITY;
        unsigned best = COLUMNS;
        auto consider = [&](float x, unsigned col) {
            bool is_nan = isnan(x), ties = (x == peak) | (is_nan & (bool)isnan(peak));
            bool wins = ties ? col < best : (x > peak) | is_nan;
            peak = wins ? x : peak;
            best = wins ? col : best;
        };
        for (unsigned col = member.rank; col < COLUMNS; col += GROUP)
            consider(a.input[row * COLUMNS + col], col);
        UNROLL
        for (int distance = GROUP / 2; distance > 0; distance /= 2) {
            float other = shuffle_xor(peak, distance);
            consider(other, shuffle_xor(best, distance));
        }
        if (member.may_store && member.rank == 0)
            instance_store(a, Place{row, 0, 1}, (float)best);
    });
}
