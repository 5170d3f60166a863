// Transforms a 3x3 weight for Winograd's convolution, once a step: [panel][point][DEPTH][PANEL].
// The gradient by the input takes the taps FLIPPED.
#include "kernels/team.h"
#include "kernels/tile.h"
#include "kernels/winograd.h"

// BEGIN hooks
typedef struct {
    const float *weight;
    float *packed;
} instance_args;
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { DEPTH = 21, COLUMNS = 19, TILE_VECTORS = 2, FLIPPED = 0 };
    enum { TAP_STRIDE = 21, DEPTH_STRIDE = 1, COLUMN_STRIDE = 189 };
    // END constants
    enum { PANEL = TILE_VECTORS * LANES, PIECE = 16, PIECES = DIVIDE_UP(DEPTH, PIECE) };
    enum { POINT_STEP = DEPTH * TILE_VECTORS };
    Range tasks = share(band.team, DIVIDE_UP(COLUMNS, PANEL) * PIECES);
    for (int task = tasks.begin; task < tasks.end; task++) {
        int col = task / PIECES * PANEL, k = task % PIECES * PIECE;
        int count = min_int(PIECE, DEPTH - k);
        const float *from = a.weight + (size_t)k * DEPTH_STRIDE + (size_t)col * COLUMN_STRIDE;
        vec taps[9][PIECE * TILE_VECTORS] = {{{0}}};
        for (size_t tap = 0; tap < 9; tap++)
            pack_panels((float *)taps[FLIPPED ? 8 - tap : tap], PANEL, 0,
                        (Matrix){from + tap * TAP_STRIDE, count, panel_width(col, PANEL, COLUMNS),
                                 DEPTH_STRIDE, COLUMN_STRIDE});

        vec *to = (vec *)(a.packed + (size_t)col * WINOGRAD_POINTS * DEPTH + (size_t)k * PANEL);
        for (int i = 0; i < count * TILE_VECTORS; i++) {
            vec half[WINOGRAD_IN * 3];
            for (int x = 0; x < 3; x++)
                winograd_weight(half + x, 3, taps[x][i], taps[3 + x][i], taps[6 + x][i]);
            for (size_t y = 0; y < WINOGRAD_IN; y++)
                winograd_weight(to + y * WINOGRAD_IN * POINT_STEP + i, POINT_STEP, half[3 * y],
                                half[3 * y + 1], half[3 * y + 2]);
        }
    }
}
