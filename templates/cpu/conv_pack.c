// Packs a convolution's weight for the microkernel, once a step: [panel][tap][DEPTH][PANEL].
#include "kernels/team.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *weight;
    float *packed;
} instance_args;
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { TAPS = 9, DEPTH = 19, COLUMNS = 5, TILE_VECTORS = 1 };
    enum { TAP_STRIDE = 5, DEPTH_STRIDE = 45, COLUMN_STRIDE = 1 };
    // END constants
    enum { PANEL = TILE_VECTORS * LANES };
    Range tasks = share(band.team, DIVIDE_UP(COLUMNS, PANEL) * TAPS);
    for (int task = tasks.begin; task < tasks.end; task++) {
        int col = task / TAPS * PANEL, tap = task % TAPS;
        const float *from = a.weight + (size_t)tap * TAP_STRIDE + (size_t)col * COLUMN_STRIDE;
        pack_panels(
            a.packed + (size_t)task * DEPTH * PANEL, PANEL, 0,
            (Matrix){from, DEPTH, min_int(PANEL, COLUMNS - col), DEPTH_STRIDE, COLUMN_STRIDE});
    }
}
