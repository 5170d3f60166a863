// A convolution's gradient by its weight, straight from the gradient of the max-pool after it.
// For a strip of pool windows, each output channel has a word of bits for the windows whose
// gradient is not zero, and adds up only the winners' patches. The sums last through the team's
// bands, and go to the hook after the last.
#include "kernels/image.h"
#include "kernels/sparse.h"

// BEGIN hooks
typedef struct {
    const float *gradient, *image;
    const uint8_t *winners;
    float *padded, *sums, *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 15 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 5, OUTPUTS = 19 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 1, STRIDE_W = 1, PAD_H = 1, PAD_W = 1 };
    enum { POOLED_H = 5, POOLED_W = 4, POOL_H = 2, POOL_W = 2 };
    enum { POOL_STRIDE_H = 2, POOL_STRIDE_W = 2, POOL_PAD_H = 0, POOL_PAD_W = 0 };
    enum { OUT_LAST = 0, TILE_ROWS = 3, TILE_VECTORS = 4, STRIP_WINDOWS = 20 };
    // END constants
    enum {
        PADDED_H = HEIGHT + 2 * PAD_H,
        PADDED_W = WIDTH + 2 * PAD_W,
        PITCH = PADDED_W * CHANNELS
    };
    enum {
        RUN = KERNEL_W * CHANNELS,
        PANEL = TILE_VECTORS * LANES,
        PANELS = DIVIDE_UP(RUN, PANEL)
    };
    enum { SUMS_ROW = PANELS * PANEL, SUMS_OUTPUT = KERNEL_H * SUMS_ROW, GROUP = 64 };
    enum { Y_STEP = STRIDE_H * PITCH, X_STEP = STRIDE_W * CHANNELS };
    Border border = {HEIGHT, WIDTH, CHANNELS, PAD_H, PAD_W, PADDED_H, PADDED_W};
    const float *image = pad_images(a.image, border, a.padded, band);
    Grid windows = {POOLED_H, POOLED_W, (size_t)PADDED_H * PITCH, (size_t)POOL_STRIDE_H * Y_STEP,
                    (size_t)POOL_STRIDE_W * X_STEP};
    Range mine = share_units(band.team, OUTPUTS, LANES);
    if (band.is_first && mine.begin < mine.end)
        memset(a.sums + (size_t)mine.begin * SUMS_OUTPUT, 0,
               sizeof(float) * SUMS_OUTPUT * (size_t)(mine.end - mine.begin));

    for (int first = 0; first < band.rows * POOLED_H * POOLED_W; first += STRIP_WINDOWS) {
        int count = min_int(STRIP_WINDOWS, band.rows * POOLED_H * POOLED_W - first);
        size_t corners[STRIP_WINDOWS];
        list_offsets(corners, windows, first, count, 1);
        for (int group = mine.begin; group < mine.end; group += GROUP) {
            int outputs = min_int(GROUP, mine.end - group);
            const float *gradient = a.gradient + (size_t)first * OUTPUTS + group;
            const uint8_t *winners = a.winners + (size_t)first * OUTPUTS + group;
            uint64_t nonzero[GROUP];
            _Alignas(64) int32_t patches[STRIP_WINDOWS][GROUP + 16]; // the winners' offsets
            for (int c = 0; c < outputs; c += LANES) {
                nonzero_column_bits(nonzero + c, gradient + c, OUTPUTS, count);
                for (int i = 0; i < count; i++) {
                    uvec cell = (uvec)ivec_load(winners + (size_t)i * OUTPUTS + c);
                    uvec offset = (cell / POOL_W - POOL_PAD_H) * Y_STEP +
                                  (cell % POOL_W - POOL_PAD_W) * X_STEP + (uint32_t)corners[i];
                    ivec_store(patches[i] + c, (ivec)offset, LANES);
                }
            }

            for (int pass = 0; pass < KERNEL_H / TILE_ROWS * PANELS; pass++) {
                int kh = pass / PANELS * TILE_ROWS, col = pass % PANELS * PANEL;
                const float *part = image + (size_t)kh * PITCH + col;
                for (int c = 0; c < outputs; c++) {
                    uint64_t bits = nonzero[c];
                    if (!bits)
                        continue;
                    vec tile[TILE_ROWS][TILE_VECTORS];
                    TILE_CLEAR(tile);
                    while (bits) {
                        size_t i = take_bit(&bits);
                        const float *patch = part + patches[i][c];
                        TILE_ADD_MULTIPLE(tile, gradient[i * OUTPUTS + c], patch, PITCH);
                    }
                    float *sums = a.sums + (size_t)(group + c) * SUMS_OUTPUT + kh * SUMS_ROW + col;
                    TILE_ADD_TO(tile, sums, SUMS_ROW);
                }
            }
        }
    }
    if (!band.is_last)
        return;

    if (OUT_LAST) {
        for (int k = 0; k < KERNEL_H * RUN; k++) {
            for (int col = mine.begin; col < mine.end; col += LANES) {
                vec sum = {0};
                for (int lane = 0; lane < lanes_at(col, OUTPUTS); lane++)
                    sum[lane] =
                        a.sums[(size_t)(col + lane) * SUMS_OUTPUT + k / RUN * SUMS_ROW + k % RUN];
                instance_store(a, place(k, col, OUTPUTS), sum);
            }
        }
    } else {
        for (int row = mine.begin * KERNEL_H; row < mine.end * KERNEL_H; row++)
            for (int col = 0; col < RUN; col += LANES)
                instance_store(a, place(row, col, RUN),
                               vec_load(a.sums + (size_t)row * SUMS_ROW + col));
    }
}
