// Finishes each column's sum or variance from the subtotals that its rider left.
#include "kernels/totals.cuh"

// BEGIN hooks
typedef struct {
    float *subtotals, *variance, *mean;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value, vec mean) {
    vec_store(a.variance + at.col, value, at.lanes);
    vec_store(a.mean + at.col, mean, at.lanes);
}
// END hooks

INLINE void instance(instance_args a, Band band, Split split = {}) {
    // BEGIN constants
    enum { COLUMNS = 37, VARIANCE = 1, ACROSS = 8, SPLITS = 3, LOADS = 4 };
    // END constants
    using Total = TotalFor<VARIANCE>;
    Subtotals<Total, COLUMNS> subtotals = {a.subtotals};
    auto load = [&](Place at) {
        return total_from<Total>(
            [&](int i) { return vec_load(subtotals.at(at) + i * COLUMNS, at.lanes); });
    };
    total_columns<COLUMNS, ACROSS, SPLITS, LOADS>(
        band, split, 1, subtotals.count(), load,
        [&](Place at, auto... values) { instance_store(a, at, values...); });
}
