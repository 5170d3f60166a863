// Transforms a weight for Winograd's convolution, once a step: [panel][point][piece][DEPTH][PANEL].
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
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 1, STRIDE_W = 1 };
    // END constants
    enum { PIECES_W = WINOGRAD_PIECES(KERNEL_W, STRIDE_W) };
    enum { PIECES = WINOGRAD_PIECES(KERNEL_H, STRIDE_H) * PIECES_W };
    enum { PANEL = TILE_VECTORS * LANES, SLICE = 16, SLICES = DIVIDE_UP(DEPTH, SLICE) };
    enum { POINT_STEP = PIECES * DEPTH * TILE_VECTORS };
    Range tasks = share(band.team, DIVIDE_UP(COLUMNS, PANEL) * PIECES * SLICES);
    for (int task = tasks.begin; task < tasks.end; task++) {
        int col = task / (PIECES * SLICES) * PANEL, piece = task / SLICES % PIECES;
        int k = task % SLICES * SLICE, count = min_int(SLICE, DEPTH - k);
        const float *from = a.weight + (size_t)k * DEPTH_STRIDE + (size_t)col * COLUMN_STRIDE;
        vec taps[9][SLICE * TILE_VECTORS] = {{{0}}};
        for (int t = 0; t < 9; t++) {
            int y = piece_tap(piece / PIECES_W, STRIDE_H, t / 3);
            int x = piece_tap(piece % PIECES_W, STRIDE_W, t % 3);
            size_t tap = FLIPPED ? (KERNEL_H - y) * KERNEL_W - 1 - x : y * KERNEL_W + x;
            if (y < KERNEL_H && x < KERNEL_W)
                pack_panels((float *)taps[t], PANEL, 0,
                            (Matrix){from + tap * TAP_STRIDE, count,
                                     panel_width(col, PANEL, COLUMNS), DEPTH_STRIDE,
                                     COLUMN_STRIDE});
        }

        vec *to = (vec *)(a.packed + (size_t)col * WINOGRAD_POINTS * PIECES * DEPTH) +
                  (size_t)(piece * DEPTH + k) * TILE_VECTORS;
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
