// The first half of each column's sum or variance, for the stage that makes the values to carry.
#include "kernels/totals.cuh"

// BEGIN hooks
typedef struct {
    const float *input;
    float *subtotals;
} instance_args;

INLINE vec instance_load(instance_args a, Place at) {
    return vec_load(a.input + at.row * 37 + at.col, at.lanes);
}
// END hooks

template <class Others = NoRiders> INLINE auto instance(instance_args a, Others others = {}) {
    // BEGIN constants
    enum { COLUMNS = 37, VARIANCE = 1 };
    // END constants
    auto load = [=](Place at) { return instance_load(a, at); };
    return Rider<TotalFor<VARIANCE>, COLUMNS, decltype(load), Others>{load, {a.subtotals}, others};
}

// BEGIN sample
__global__ void sample(instance_args a, Band band) {
    auto riders = instance(a, instance(a));
    for_each_place<37>(band, band.rows, riders, [&](Place at) { riders.add(at); });
}
// END sample
