// Packs a weight for the input gradient of a pooled convolution, once a step:
// [pass][output channel][TILE_ROWS][TILE_VECTORS], with zeros past the end of a patch's row.
#include "kernels/team.h"

// BEGIN hooks
typedef struct {
    const float *weight;
    float *packed;
} instance_args;
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { OUTPUTS = 19, KERNEL_H = 3, RUN = 15, OUTPUT_STRIDE = 45, RUN_STRIDE = 1 };
    enum { TILE_ROWS = 3, TILE_VECTORS = 4 };
    // END constants
    enum { PANEL = TILE_VECTORS * LANES, PANELS = DIVIDE_UP(RUN, PANEL) };
    Range tasks = share(band.team, KERNEL_H / TILE_ROWS * PANELS * OUTPUTS * TILE_ROWS);
    for (int task = tasks.begin; task < tasks.end; task++) {
        int pass = task / (OUTPUTS * TILE_ROWS), col = pass % PANELS * PANEL;
        size_t output = (size_t)task / TILE_ROWS % OUTPUTS;
        size_t kh = (size_t)pass / PANELS * TILE_ROWS + (size_t)task % TILE_ROWS;
        const float *from = a.weight + output * OUTPUT_STRIDE + (kh * RUN + col) * RUN_STRIDE;
        for (int c = 0; c < PANEL; c++)
            a.packed[(size_t)task * PANEL + c] = col + c < RUN ? from[(size_t)c * RUN_STRIDE] : 0;
    }
}
