// Every STEP-th element along an axis, from START on. With PADS, the reverse: the input goes to
// those places, and the rest are zero.
#include "kernels/image.cuh"

// BEGIN hooks
typedef struct {
    const float *source;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 12 + at.col, value, at.lanes);
}
// END hooks

template <class Riders = NoRiders>
INLINE void instance(instance_args a, Band band, Riders riders = {}) {
    // BEGIN constants
    enum { ROWS = 6, COLUMNS = 12, LENGTH = 3, FROM_LENGTH = 7, INNER = 12, RUN = 12 };
    enum { START = 1, STEP = 2, PADS = 0 };
    // END constants
    for_each_place<COLUMNS, RUN>(band, band.rows * ROWS, riders, [&](Place at) {
        Pixel to = pixel_at(at.row * COLUMNS + at.col, LENGTH, INNER), from = to;
        from.y = PADS ? (to.y - START) / STEP : START + to.y * STEP;
        vec value = 0;
        if (!PADS || (from.y < FROM_LENGTH && START + from.y * STEP == to.y))
            value = vec_load(a.source + pixel_index(from, FROM_LENGTH, INNER), at.lanes);
        instance_store(a, at, value);
        riders.add(at);
    });
}
