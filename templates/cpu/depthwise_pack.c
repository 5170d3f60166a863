// Turns the weights of small groups from [tap][input][CHANNELS] into diagonals, once a step. Each
// weight takes the lane of the source that it multiplies.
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
    Range rows = share(band.team, TAPS * GROUP);
    for (int row = rows.begin; row < rows.end; row++) {
        int k = row % GROUP;
        for (int col = 0; col < CHANNELS; col += LANES) {
            vec diagonal =
                cross_rows(a.weight + (size_t)(row - k) * CHANNELS + col, CHANNELS, k, GROUP);
            vec_store(a.packed + (size_t)row * CHANNELS + col,
                      TRANSPOSED ? diagonal : across_diagonal(diagonal, k, GROUP),
                      lanes_at(col, CHANNELS));
        }
    }
}
