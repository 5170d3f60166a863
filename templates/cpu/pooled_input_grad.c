// A convolution's gradient by its input, straight from the gradient of the max-pool after it.
// Unpooled, that gradient would be mostly zeros. Instead, each output pixel has a word of bits for
// the channels that won there and are not zero, and adds only those channels' weights to its patch.
#include "kernels/sparse.h"
#include "kernels/team.h"

// BEGIN hooks
typedef struct {
    const float *gradient, *packed;
    const uint8_t *winners;

    float *sums, *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 5 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 5, OUTPUTS = 19 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 1, STRIDE_W = 1, PAD_H = 1, PAD_W = 1 };
    enum { POOLED_H = 5, POOLED_W = 4, POOL_H = 2, POOL_W = 2 };
    enum { POOL_STRIDE_H = 2, POOL_STRIDE_W = 2, POOL_PAD_H = 0, POOL_PAD_W = 0 };
    enum { TILE_ROWS = 3, TILE_VECTORS = 4, STRIP_LINES = 2 };
    // END constants
    enum { PADDED_H = HEIGHT + 2 * PAD_H, PITCH = (WIDTH + 2 * PAD_W) * CHANNELS };
    enum { PANEL = TILE_VECTORS * LANES, PANELS = DIVIDE_UP(KERNEL_W * CHANNELS, PANEL) };
    enum { TILE = TILE_ROWS * PANEL, CELLS = POOL_H * POOL_W };

    Range images = share(band.team, band.rows);
    for (int image = images.begin; image < images.end; image++) {
        memset(a.sums, 0, sizeof(float) * ((size_t)PADDED_H * PITCH + PANEL));
        for (int top = 0; top < POOLED_H; top += STRIP_LINES) {
            int lines = min_int(STRIP_LINES, POOLED_H - top);
            for (int channel = 0; channel < OUTPUTS; channel += WORD_BITS) {
                size_t start = (size_t)(image * POOLED_H + top) * POOLED_W * OUTPUTS + channel;
                uint64_t won[STRIP_LINES * POOLED_W][CELLS];
                for (size_t window = 0; window < (size_t)lines * POOLED_W; window++)
                    find_winners(won[window], CELLS, a.gradient + start + window * OUTPUTS,
                                 a.winners + start + window * OUTPUTS,
                                 panel_width(channel, WORD_BITS, OUTPUTS));

                for (int pass = 0; pass < KERNEL_H / TILE_ROWS * PANELS; pass++) {
                    const float *weights = a.packed + ((size_t)pass * OUTPUTS + channel) * TILE;
                    float *sums =
                        a.sums + pass / PANELS * TILE_ROWS * PITCH + pass % PANELS * PANEL;
                    for (int window = 0; window < lines * POOLED_W; window++) {
                        const float *gradient = a.gradient + start + (size_t)window * OUTPUTS;
                        int y = (top + window / POOLED_W) * POOL_STRIDE_H - POOL_PAD_H;
                        int x = window % POOLED_W * POOL_STRIDE_W - POOL_PAD_W;
                        for (int cell = 0; cell < CELLS; cell++) {
                            uint64_t bits = won[window][cell];
                            if (!bits)
                                continue;
                            vec tile[TILE_ROWS][TILE_VECTORS];
                            TILE_CLEAR(tile);
                            while (bits) {
                                size_t k = take_bit(&bits);
                                TILE_ADD_MULTIPLE(tile, gradient[k], weights + k * TILE, PANEL);
                            }
                            int corner = (y + cell / POOL_W) * STRIDE_H * PITCH +
                                         (x + cell % POOL_W) * STRIDE_W * CHANNELS;
                            TILE_ADD_TO(tile, sums + corner, PITCH);
                        }
                    }
                }
            }
        }
        for (int y = 0; y < HEIGHT; y++) {
            const float *sums = a.sums + (size_t)(y + PAD_H) * PITCH + PAD_W * CHANNELS;
            for (int x = 0; x < WIDTH; x++)
                for (int col = 0; col < CHANNELS; col += LANES)
                    instance_store(a, place((image * HEIGHT + y) * WIDTH + x, col, CHANNELS),
                                   vec_load(sums + x * CHANNELS + col));
        }
    }
}
