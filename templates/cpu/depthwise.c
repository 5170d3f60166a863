// A depthwise convolution, or its input gradient. A vector is neighbouring channels, and a tile
// a few pixels of a line. Groups that fit a vector run the same way, once for each diagonal of
// their weights, so no lane is idle.
#include "kernels/grouped.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *source, *packed;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 18 + at.col, value, at.lanes);
}

INLINE void instance_prefetch(instance_args a, Place at) {
    prefetch_to_write(a.output + at.row * 18 + at.col);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 18, OUT_HEIGHT = 6, OUT_WIDTH = 9 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { TRANSPOSED = 0, GROUP = 2, TILE = 5, RUN = 3, BLOCK = 16 };
    // END constants
    enum { LINES = TRANSPOSED ? HEIGHT : OUT_HEIGHT, PIXELS = TRANSPOSED ? WIDTH : OUT_WIDTH };
    Axis down = {TRANSPOSED ? OUT_HEIGHT : HEIGHT, STRIDE_H, PAD_H, DILATION_H, TRANSPOSED};
    Axis along = {TRANSPOSED ? OUT_WIDTH : WIDTH, STRIDE_W, PAD_W, DILATION_W, TRANSPOSED};
    enum { TILES = DIVIDE_UP(PIXELS, TILE), BLOCKS = DIVIDE_UP(CHANNELS, BLOCK) };
    // Rows of channels that are a power of two apart would compete for the same cache sets.
    enum {
        TAPS = KERNEL_H * KERNEL_W,
        TAP_STEP = GROUP == 1 ? CHANNELS : LANES,
        PITCH = BLOCK + LINE_FLOATS
    };
    int last_origin = tile_origin(along, (TILES - 1) * TILE);

    Range lines = share(band.team, band.rows * LINES);
    for (int line = lines.begin; line < lines.end; line++) {
        const float *sources[KERNEL_H], *weights[KERNEL_H];
        int count = 0;
        for (int kh = 0; kh < KERNEL_H; kh++) {
            int y = source_of(down, line % LINES, kh);
            if (!is_inside(down, y))
                continue;
            sources[count] =
                a.source + (size_t)(line / LINES * down.sources + y) * along.sources * CHANNELS;
            weights[count++] = a.packed + (size_t)kh * KERNEL_W * TAP_STEP;
        }

        for (int task = 0; task < TILES * BLOCKS; task++) {
            int left = task / BLOCKS * TILE, origin = tile_origin(along, left);
            int col = task % BLOCKS * BLOCK, width = panel_width(col, BLOCK, CHANNELS);
            _Alignas(64) float sums[TILE * PITCH];
            for (int c = 0; c < width; c += LANES) {
                for (int t = 0; t < TILE && c % LINE_FLOATS == 0; t++)
                    instance_prefetch(a, place((line + 1) * PIXELS + left + t, col + c, CHANNELS));
                for (int k = 0; k < GROUP; k++) {
                    size_t diagonal =
                        (size_t)((col + c) * GROUP + k * LANES) * (GROUP == 1 ? 1 : TAPS);
                    vec tile[TILE][1];
                    TILE_CLEAR(tile);
                    for (int i = 0; i < count; i++) {
                        const float *from = sources[i] + col + c, *w = weights[i] + diagonal;
                        for (int run = 0; run < KERNEL_W; run += RUN) {
                            UNROLL
                            for (int t = 0; t < TILE; t++) {
                                UNROLL
                                for (int tap = 0; tap < RUN; tap++) {
                                    int x = source_of(along, t, run + tap);
                                    if (is_inside_tile(along, origin, last_origin, x))
                                        tile[t][0] +=
                                            vec_load(from + ((ptrdiff_t)origin + x) * CHANNELS) *
                                            vec_load(w + (size_t)(run + tap) * TAP_STEP);
                                }
                            }
                        }
                    }
                    if (k == 0)
                        TILE_STORE(tile, sums + c, PITCH);
                    else
                        FOR_TILE (tile)
                            vec_add_to(IN_MATRIX(sums + c, PITCH),
                                       across_diagonal(IN_TILE(tile), k, GROUP));
                }
            }
            for (int t = 0; t < panel_width(left, TILE, PIXELS); t++)
                for (int c = 0; c < width; c += LANES)
                    instance_store(a, place(line * PIXELS + left + t, col + c, CHANNELS),
                                   vec_load(sums + t * PITCH + c));
        }
    }
}
