// Direct convolution. A tile is a few output pixels by a panel of output channels, and the
// microkernel reads each pixel's patch where it lies: with channels last, a row of the patch is
// one run of memory.
#include "kernels/image.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *image, *packed;
    float *padded, *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 19 + at.col, vec_relu(value), at.lanes);
}

INLINE void instance_prefetch(instance_args a, Place at) {
    prefetch(a.output + at.row * 19 + at.col);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 5, OUT_HEIGHT = 6, OUT_WIDTH = 9, OUTPUTS = 19 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { TILE_ROWS = 6, TILE_VECTORS = 2, BLOCK_PIXELS = 48 };
    // END constants
    enum { PADDED_H = HEIGHT + 2 * PAD_H, PADDED_W = WIDTH + 2 * PAD_W };
    enum { PANEL = TILE_VECTORS * LANES };
    enum { RUN_TAPS = DILATION_W == 1 ? KERNEL_W : 1, RUN = RUN_TAPS * CHANNELS };
    Border border = {HEIGHT, WIDTH, CHANNELS, PAD_H, PAD_W, PADDED_H, PADDED_W};
    const float *image = pad_images(a.image, border, a.padded, band);
    int pixels = band.rows * OUT_HEIGHT * OUT_WIDTH;
    Patch mine = share_matrix(band.team, pixels, TILE_ROWS, OUTPUTS, PANEL);

    for (int top = mine.rows.begin; top < mine.rows.end; top += BLOCK_PIXELS) {
        int count = min_int(BLOCK_PIXELS, mine.rows.end - top);
        size_t corners[BLOCK_PIXELS];
        Grid outputs = {OUT_HEIGHT, OUT_WIDTH, (size_t)PADDED_H * PADDED_W * CHANNELS,
                        (size_t)STRIDE_H * PADDED_W * CHANNELS, (size_t)STRIDE_W * CHANNELS};
        list_offsets(corners, outputs, top, count, TILE_ROWS);

        for (int col = mine.columns.begin; col < mine.columns.end; col += PANEL) {
            for (int row = 0; row < count; row += TILE_ROWS) {
                const float *weights = a.packed + (size_t)col * KERNEL_H * KERNEL_W * CHANNELS;
                for (int r = 0; r < min_int(TILE_ROWS, count - row); r++)
 for (int c = 0; c < panel_width(col, PANEL, OUTPUTS); c += LINE_FLOATS)
 instance_prefetch(a, place(top + row + r, col + c, OUTPUTS));
 vec tile[TILE_ROWS][TILE_VECTORS];
                TILE_CLEAR(tile);
                for (size_t kh = 0; kh < KERNEL_H; kh++) {
                    for (size_t kw = 0; kw < KERNEL_W; kw += RUN_TAPS, weights += RUN * PANEL) {
                        size_t tap = (kh * DILATION_H * PADDED_W + kw * DILATION_W) * CHANNELS;
                        TILE_MULTIPLY(tile, image + tap, corners + row, 1, weights, PANEL, RUN);
                    }
                }
                _Alignas(64) float sums[TILE_ROWS * PANEL];
                TILE_STORE(tile, sums, PANEL);
                for (int r = 0; r < min_int(TILE_ROWS, count - row); r++)
                    for (int c = 0; c < panel_width(col, PANEL, OUTPUTS); c += LANES)
                        instance_store(a, place(top + row + r, col + c, OUTPUTS),
                                       vec_load(sums + r * PANEL + c));
            }
        }
    }
}
