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
    for_each_task_in_groups<GROUP>(band, band.rows * ROWS, [&](unsigned row, Member member) {
        float sum =
            sum_of_row<COLUMNS, GROUP>(row, member, [&](Place at) { return instance_load(a, at); });
        if (member.may_store && member.rank == 0)
            instance_store(a, Place{row, 0, 1}, sum);
    });
}
