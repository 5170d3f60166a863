// log_softmax of each row, taken from its maximum so that no exponential overflows. A group of
// lanes takes a row.
#include "kernels/team.cuh"

// BEGIN hooks
typedef struct {
    const float *input;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 37 + at.col, value, at.lanes);
}
// END hooks

INLINE void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 1, COLUMNS = 37, GROUP = 32 };
    // END constants
    constexpr int LANES = LANES_FOR(COLUMNS), STRIDE = GROUP * LANES;
    for_each_task_in_groups<GROUP>(band, band.rows * ROWS, [&](unsigned row, Member member) {
        const float *x = a.input + row * COLUMNS;
        float peak = -INFINITY, total = 0;
        for (unsigned col = member.rank * LANES; col < COLUMNS; col += STRIDE)
            peak = fmaxf(peak, vec_largest(vec_load(x + col, LANES), LANES));
        peak = group_largest<GROUP>(peak);
        for (unsigned col = member.rank * LANES; col < COLUMNS; col += STRIDE)
            total += vec_sum(vec_exp(vec_load(x + col, LANES) - peak), LANES);
        float shift = logf(group_sum<GROUP>(total, 1)[0]);
        for (unsigned col = member.rank * LANES; col < COLUMNS && member.may_store; col += STRIDE)
            instance_store(a, Place{row, col, LANES}, vec_load(x + col, LANES) - peak - shift);
    });
}
