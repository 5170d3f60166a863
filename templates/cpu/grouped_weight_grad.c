// A grouped convolution's gradient by its weight. A group's channels lie far apart from pixel to
// pixel, so a few images of them are first copied together, with a border. A task is a bundle of
// groups whose outputs make whole vectors.
#include "kernels/team.h"
#include "kernels/tile.h"

// BEGIN hooks
typedef struct {
    const float *gradient, *image;
    float *padded, *panel, *sums, *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 15 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 18, OUT_HEIGHT = 6, OUT_WIDTH = 9, OUTPUTS = 15 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { GROUPS = 3, BUNDLE = 3, TILE_ROWS = 6, TILE_VECTORS = 1, IMAGES = 2, PITCH = 32 };
    // END constants
    enum { INPUTS = CHANNELS / GROUPS, COLUMNS = OUTPUTS / GROUPS, PANEL = TILE_VECTORS * LANES };
    enum { PADDED_H = HEIGHT + 2 * PAD_H, PADDED_W = WIDTH + 2 * PAD_W, LINE = PADDED_W * INPUTS };
    enum { ROWS = KERNEL_H * KERNEL_W * INPUTS, PIXELS = OUT_HEIGHT * OUT_WIDTH };
    memset(a.padded, 0, sizeof(float) * IMAGES * PADDED_H * LINE);

    Range groups = share_units(band.team, GROUPS, BUNDLE);
    for (int group = groups.begin; group < groups.end; group++) {
        int first_col = group / BUNDLE * BUNDLE * COLUMNS, end_col = (group + 1) * COLUMNS;
        for (int first = 0; first < band.rows; first += IMAGES) {
            int images = min_int(IMAGES, band.rows - first);
            const float *from =
                a.image + (size_t)first * HEIGHT * WIDTH * CHANNELS + group * INPUTS;
            for (size_t line = 0; line < (size_t)images * HEIGHT; line++) {
                float *to = a.padded + (line / HEIGHT * PADDED_H + line % HEIGHT + PAD_H) * LINE;
                for (size_t x = 0; x < WIDTH; x++)
                    memcpy(to + (PAD_W + x) * INPUTS, from + (line * WIDTH + x) * CHANNELS,
                           sizeof(float) * INPUTS);
            }

            for (int col = group * COLUMNS; col < end_col; col += PANEL) {
                pack_panels(a.panel, PANEL, 0,
                            (Matrix){a.gradient + (size_t)first * PIXELS * OUTPUTS + col,
                                     images * PIXELS, PANEL, OUTPUTS, 1});
                for (int row = 0; row < ROWS; row += TILE_ROWS) {
                    size_t offsets[TILE_ROWS];
                    for (int r = 0; r < TILE_ROWS; r++) {
                        size_t element = (size_t)min_int(row + r, ROWS - 1), tap = element / INPUTS;
                        offsets[r] = tap / KERNEL_W * DILATION_H * LINE +
                                     tap % KERNEL_W * DILATION_W * INPUTS + element % INPUTS;
                    }
                    vec tile[TILE_ROWS][TILE_VECTORS];
                    TILE_CLEAR(tile);
                    for (size_t line = 0; line < (size_t)images * OUT_HEIGHT; line++) {
                        size_t y = line / OUT_HEIGHT * PADDED_H + line % OUT_HEIGHT * STRIDE_H;
                        TILE_MULTIPLY(tile, a.padded + y * LINE, offsets, (size_t)STRIDE_W * INPUTS,
                                      a.panel + line * OUT_WIDTH * PANEL, PANEL, OUT_WIDTH);
                    }
                    // Spare lanes fall on the next group's sums, which start afresh.
                    float *sums = a.sums + (size_t)row * PITCH + (col - first_col);
                    if (first == 0)
                        TILE_STORE(tile, sums, PITCH);
                    else
                        TILE_ADD_TO(tile, sums, PITCH);
                }
            }
        }
        for (int row = 0; row < ROWS && ((group + 1) % BUNDLE == 0 || group + 1 == GROUPS); row++)
            for (int col = first_col; col < end_col; col += LANES)
                instance_store(a, place(row, col, OUTPUTS),
                               vec_load(a.sums + (size_t)row * PITCH + (col - first_col)));
    }
}
