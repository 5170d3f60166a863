// Packs a grouped convolution's weight, once a step: [group][panel][tap][DEPTH][PANEL].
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
    enum { TRANSPOSED = 0, GROUPS = 3, DEPTH = 6, COLUMNS = 5 };
    enum { TAPS = 9, TILE_VECTORS = 1 };
    // END constants
    enum { PANEL = TILE_VECTORS * LANES, PANELS = DIVIDE_UP(COLUMNS, PANEL) };
    enum { GROUP_OUTPUTS = TRANSPOSED ? DEPTH : COLUMNS, OUTPUTS = GROUPS * GROUP_OUTPUTS };
    Range tasks = share(band.team, GROUPS * PANELS * TAPS);
    for (int task = tasks.begin; task < tasks.end; task++) {
        size_t group = (size_t)task / (PANELS * TAPS), tap = (size_t)task % TAPS;
        Matrix weights = {a.weight + tap * GROUPS * DEPTH * COLUMNS + group * GROUP_OUTPUTS, DEPTH,
                          COLUMNS, TRANSPOSED ? 1 : OUTPUTS, TRANSPOSED ? OUTPUTS : 1};
        pack_panels(a.packed + (size_t)task * DEPTH * PANEL, PANEL, 0,
                    part_of(weights, 0, DEPTH, task / TAPS % PANELS * PANEL, PANEL));
    }
}
