// Two tensors, one after the other along an axis.
#include "kernels/totals.cuh"

// BEGIN hooks
typedef struct {
    const float *head, *tail;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 12 + at.col, value, at.lanes);
}
// END hooks

template <class Riders = NoRiders>
INLINE void instance(instance_args a, Band band, Riders riders = {}) {
    // BEGIN constants
    enum { ROWS = 6, COLUMNS = 12, HEAD = 8, TAIL = 4, RUN = 4 };
    // END constants
    // HEAD elements of the one and TAIL of the other take turns.
    for_each_place<COLUMNS, RUN>(band, band.rows * ROWS, riders, [&](Place at) {
        unsigned i = at.row * COLUMNS + at.col, turn = i / (HEAD + TAIL), k = i % (HEAD + TAIL);
        instance_store(a, at,
                       k < HEAD ? vec_load(a.head + (turn * HEAD + k), at.lanes)
                                : vec_load(a.tail + (turn * TAIL + k - HEAD), at.lanes));
        riders.add(at);
    });
}
