// Turns the weights of small groups from [tap][input][CHANNELS] into [vector][diagonal][tap], once
// a step. Each weight takes the lane of the source that it multiplies.
#include "kernels/grouped.h"

// BEGIN hooks
typedef struct {
    const float *weight;
    float *packed;
} instance_args;
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { TAPS = 9, CHANNELS = 18, TRANSPOSED = 0, GROUP = 2 };
    // END constants
    Range tasks = share(band.team, DIVIDE_UP(CHANNELS, LANES) * GROUP * TAPS);
    for (int task = tasks.begin; task < tasks.end; task++) {
        int col = task / TAPS / GROUP * LANES, k = task / TAPS % GROUP;
        const float *rows = a.weight + (size_t)task % TAPS * GROUP * CHANNELS + col;
        vec diagonal = cross_rows(rows, CHANNELS, k, GROUP);
        vec_store(a.packed + (size_t)task * LANES,
                  TRANSPOSED ? diagonal : across_diagonal(diagonal, k, GROUP), LANES);
    }
}
