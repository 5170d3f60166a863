// A convolution's gradient by its input. The input pixels fall into one phase for each position in
// the stride, and each phase is a dense convolution of the output gradient with the taps that
// reach it, so a stride wastes no work.
#include "kernels/image.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *gradient, *packed;
    float *padded, *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 5 + at.col, value, at.lanes);
}

INLINE void instance_prefetch(instance_args a, Place at) {
    prefetch(a.output + at.row * 5 + at.col);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 5, OUT_HEIGHT = 6, OUT_WIDTH = 9, OUTPUTS = 19 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { TOP = 0, LEFT = 1, PADDED_H = 6, PADDED_W = 11 };
    enum { TILE_ROWS = 6, TILE_VECTORS = 1, BLOCK_PIXELS = 48 };
    // END constants
    enum { PANEL = TILE_VECTORS * LANES };
    Border border = {OUT_HEIGHT, OUT_WIDTH, OUTPUTS, TOP, LEFT, PADDED_H, PADDED_W};
    const float *gradient = pad_images(a.gradient, border, a.padded, band);

    for (int phase = 0; phase < STRIDE_H * STRIDE_W; phase++) {
        int y = phase / STRIDE_W, x = phase % STRIDE_W;
        int height = DIVIDE_UP(HEIGHT - y, STRIDE_H), width = DIVIDE_UP(WIDTH - x, STRIDE_W);
        Grid sources = {height, width, (size_t)PADDED_H * PADDED_W * OUTPUTS,
                        (size_t)PADDED_W * OUTPUTS, OUTPUTS};
        Grid targets = {height, width, (size_t)HEIGHT * WIDTH, (size_t)STRIDE_H * WIDTH, STRIDE_W};
        Patch mine =
            share_matrix(band.team, band.rows * height * width, TILE_ROWS, CHANNELS, PANEL);

        for (int top = mine.rows.begin; top < mine.rows.end; top += BLOCK_PIXELS) {
            int count = min_int(BLOCK_PIXELS, mine.rows.end - top);
            size_t corners[BLOCK_PIXELS], pixels[BLOCK_PIXELS];
            list_offsets(corners, sources, top, count, TILE_ROWS);
            list_offsets(pixels, targets, top, count, 1);

            for (int col = mine.columns.begin; col < mine.columns.end; col += PANEL) {
                const float *weights = a.packed + (size_t)col * KERNEL_H * KERNEL_W * OUTPUTS;
                for (int row = 0; row < count; row += TILE_ROWS) {
                    for (int r = 0; r < min_int(TILE_ROWS, count - row); r++)
 for (int c = 0; c < panel_width(col, PANEL, CHANNELS); c += LINE_FLOATS)
 instance_prefetch(a, place((int)pixels[row + r] + y * WIDTH + x, col + c, CHANNELS));
 vec tile[TILE_ROWS][TILE_VECTORS];
                    TILE_CLEAR(tile);
                    for (int tap = 0; tap < KERNEL_H * KERNEL_W; tap++) {
                        int down = TOP * STRIDE_H + y + PAD_H - tap / KERNEL_W * DILATION_H;
                        int along = LEFT * STRIDE_W + x + PAD_W - tap % KERNEL_W * DILATION_W;
                        if (down % STRIDE_H != 0 || along % STRIDE_W != 0)
                            continue;
                        size_t shift = (size_t)(down / STRIDE_H) * PADDED_W + along / STRIDE_W;
                        TILE_MULTIPLY(tile, gradient + shift * OUTPUTS, corners + row, 1,
                                      weights + (size_t)tap * OUTPUTS * PANEL, PANEL, OUTPUTS);
                    }
                    _Alignas(64) float sums[TILE_ROWS * PANEL];
                    TILE_STORE(tile, sums, PANEL);
                    for (int r = 0; r < min_int(TILE_ROWS, count - row); r++) {
                        int pixel = (int)pixels[row + r] + y * WIDTH + x;
                        for (int c = 0; c < panel_width(col, PANEL, CHANNELS); c += LANES)
                            instance_store(a, place(pixel, col + c, CHANNELS),
                                           vec_load(sums + r * PANEL + c));
                    }
                }
            }
        }
    }
}
