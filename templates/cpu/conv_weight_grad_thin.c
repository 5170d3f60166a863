// The weight gradient of a convolution whose patch has rows too short for a vector. The vectors run
// along the output channels, and each factor is read where it lies in the image.
#include "kernels/image.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *gradient, *image;
    float *padded, *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 19 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 5, OUT_HEIGHT = 6, OUT_WIDTH = 9, OUTPUTS = 19 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { TILE_ROWS = 6, TILE_VECTORS = 2, BLOCK_ROWS = 12, BLOCK_LINES = 4 };
    // END constants
    enum { PADDED_H = HEIGHT + 2 * PAD_H, PADDED_W = WIDTH + 2 * PAD_W };
    enum { PANEL = TILE_VECTORS * LANES, PANELS = DIVIDE_UP(OUTPUTS, PANEL) };
    enum { ROWS = KERNEL_H * KERNEL_W * CHANNELS };
    Border border = {HEIGHT, WIDTH, CHANNELS, PAD_H, PAD_W, PADDED_H, PADDED_W};
    const float *image = pad_images(a.image, border, a.padded, band);
    Grid patch = {KERNEL_W, CHANNELS, (size_t)DILATION_H * PADDED_W * CHANNELS,
                  (size_t)DILATION_W * CHANNELS, 1};
    Grid lines = {OUT_HEIGHT, 1, (size_t)PADDED_H * PADDED_W * CHANNELS,
                  (size_t)STRIDE_H * PADDED_W * CHANNELS, 0};

    Range tasks = share(band.team, DIVIDE_UP(ROWS, BLOCK_ROWS) * PANELS);
    for (int task = tasks.begin; task < tasks.end; task++) {
        int top = task / PANELS * BLOCK_ROWS, count = min_int(BLOCK_ROWS, ROWS - top);
        int col = task % PANELS * PANEL;
        size_t offsets[BLOCK_ROWS] = {0};
        list_offsets(offsets, patch, top, count, TILE_ROWS);

        _Alignas(64) float sums[BLOCK_ROWS * PANEL] = {0};

        for (int first = 0; first < band.rows * OUT_HEIGHT; first += BLOCK_LINES) {
            int line_count = min_int(BLOCK_LINES, band.rows * OUT_HEIGHT - first);
            size_t starts[BLOCK_LINES];
            list_offsets(starts, lines, first, line_count, 1);
            for (int row = 0; row < count; row += TILE_ROWS) {
                vec tile[TILE_ROWS][TILE_VECTORS];
                TILE_CLEAR(tile);
                for (int line = 0; line < line_count; line++) {
                    const float *g = a.gradient + (size_t)(first + line) * OUT_WIDTH * OUTPUTS;
                    const float *x = image + starts[line];
                    TILE_MULTIPLY(tile, x, offsets + row, (size_t)STRIDE_W * CHANNELS, g + col,
                                  OUTPUTS, OUT_WIDTH);
                }
                TILE_ADD_TO(tile, sums + row * PANEL, PANEL);
            }
        }
        for (int r = 0; r < count; r++)
            for (int c = 0; c < panel_width(col, PANEL, OUTPUTS); c += LANES)
                instance_store(a, place(top + r, col + c, OUTPUTS), vec_load(sums + r * PANEL + c));
    }
}
