// Each row's mean, and then its variance, from the row in cache. A group of lanes takes a row.
#include "kernels/team.cuh"

// BEGIN hooks
typedef struct {
    const float *input;
    float *variance, *mean;
} instance_args;

INLINE vec instance_load(instance_args a, Place at) {
    return vec_load(a.input + at.row * 37 + at.col, at.lanes);
}

INLINE void instance_store(instance_args a, Place at, vec value, vec mean) {
    vec_store(a.variance + at.row, value, at.lanes);
    vec_store(a.mean + at.row, mean, at.lanes);
}
// END hooks

INLINE void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { ROWS = 3, COLUMNS = 37, GROUP = 32 };
    // END constants
    for_each_task_in_groups<GROUP>(band, band.rows * ROWS, [&](unsigned row, Member member) {
        auto average = [&](auto term) {
            auto load = [&](Place at) { return term(instance_load(a, at)); };
            return sum_of_row<COLUMNS, GROUP>(row, member, load) / (float)COLUMNS;
        };
        // From the first element, so that a large mean costs the sum no accuracy.
        float first = instance_load(a, Place{row, 0, 1})[0];
        float mean = first + average([&](vec x) { return x - first; });
        float variance = average([&](vec x) { return (x - mean) * (x - mean); });
        if (member.may_store && member.rank == 0)
            instance_store(a, Place{row, 0, 1}, variance, mean);
    });
}
