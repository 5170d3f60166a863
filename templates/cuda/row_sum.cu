// Sums each row. A group of lanes takes a row.
#include "kernels/team.cuh"

// BEGIN hooks
typedef struct {
    const float *input;
    float *output;
} instance_args;

INLINE vec instance_load(instance_args a, Place at) {
    return vec_load(a.input + at.row * 37 + at.col, at.lanes);
}

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row, value, at.lanes);
}
// END hooks

INLINE void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 3, COLUMNS = 37, GROUP = 32 };
    // END constants
    constexpr int LANES = LANES_FOR(COLUMNS);
    for_each_task_in_groups<GROUP>(band, band.rows * ROWS, [&](unsigned row, Member member) {
        vec sum = 0;
        for (unsigned col = member.rank * LANES; col < COLUMNS; col += GROUP * LANES)
            sum = sum + instance_load(a, Place{row, col, LANES});
        sum = group_sum<GROUP>(vec_sum(sum, LANES), 1);
        if (member.may_store && member.rank == 0)
            instance_store(a, Place{row, 0, 1}, sum);
    });
}
