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
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 1, STRIDE_W = 1, TAPS_H = 3, TAPS_W = 3 };
    // END constants
    enum { PIECES_W = WINOGRAD_PIECES(KERNEL_W, STRIDE_W, TAPS_W) };
    enum { PIECES = WINOGRAD_PIECES(KERNEL_H, STRIDE_H, TAPS_H) * PIECES_W };
    enum { IN_W = TILE_IN(TAPS_W), POINTS = TILE_IN(TAPS_H) * IN_W };
    enum { PANEL = TILE_VECTORS * LANES, SLICE = 16, SLICES = DIVIDE_UP(DEPTH, SLICE) };
    enum { POINT_STEP = PIECES * DEPTH * TILE_VECTORS, TAP_STEP = SLICE * TILE_VECTORS };
    Tiling down = {.kernel = KERNEL_H, .stride = STRIDE_H, .taps = TAPS_H};
    Tiling across = {.kernel = KERNEL_W, .stride = STRIDE_W, .taps = TAPS_W};
    Range tasks = share(band.team, DIVIDE_UP(COLUMNS, PANEL) * PIECES * SLICES);
    for (int task = tasks.begin; task < tasks.end; task++) {
        int col = task / (PIECES * SLICES) * PANEL, piece = task / SLICES % PIECES;
        int k = task % SLICES * SLICE, count = min_int(SLICE, DEPTH - k);
        const float *from = a.weight + (size_t)k * DEPTH_STRIDE + (size_t)col * COLUMN_STRIDE;
        vec taps[TAPS_H * TAPS_W * TAP_STEP] = {{0}};
        for (int t = 0; t < TAPS_H * TAPS_W; t++) {
            int y = piece_tap(down, piece / PIECES_W, t / TAPS_W);
            int x = piece_tap(across, piece % PIECES_W, t % TAPS_W);
            size_t tap = FLIPPED ? (KERNEL_H - y) * KERNEL_W - 1 - x : y * KERNEL_W + x;
            if (y < KERNEL_H && x < KERNEL_W)
                pack_panels((float *)(taps + t * TAP_STEP), PANEL, 0,
                            (Matrix){from + tap * TAP_STRIDE, count,
                                     panel_width(col, PANEL, COLUMNS), DEPTH_STRIDE,
                                     COLUMN_STRIDE});
        }

        vec *to = (vec *)(a.packed + (size_t)col * POINTS * PIECES * DEPTH) +
                  (size_t)(piece * DEPTH + k) * TILE_VECTORS;
        for (int i = 0; i < count * TILE_VECTORS; i++) {
            vec half[WINOGRAD_IN * WINOGRAD_TAPS];
            for (size_t x = 0; x < TAPS_W; x++)
                ALONG(TAPS_H, winograd_weight, half + x, TAPS_W, taps + x * TAP_STEP + i,
                      TAPS_W * TAP_STEP);
            for (size_t y = 0; y < TILE_IN(TAPS_H); y++)
                ALONG(TAPS_W, winograd_weight, to + y * IN_W * POINT_STEP + i, POINT_STEP,
                      half + TAPS_W * y, 1);
        }
    }
}
