// Each window's maximum, and which cell held it: the first of equals, the last NaN, never padding.
#include "kernels/pool.h"

// BEGIN hooks
typedef struct {
    const float *image;
    float *output;
    uint8_t *winners;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value, ivec winner) {
    size_t i = at.row * 19 + at.col;
    vec_store(a.output + i, value, at.lanes);
    ivec_store(a.winners + i, winner, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 19, OUT_HEIGHT = 6, OUT_WIDTH = 5 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 2 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    // END constants
    enum { EXTENT_H = (KERNEL_H - 1) * DILATION_H + 1, EXTENT_W = (KERNEL_W - 1) * DILATION_W + 1 };
    enum { OVERHANGS_H = PAD_H > 0 || (OUT_HEIGHT - 1) * STRIDE_H + EXTENT_H > HEIGHT };
    enum { OVERHANGS_W = PAD_W > 0 || (OUT_WIDTH - 1) * STRIDE_W + EXTENT_W > WIDTH };
    Cells cells = {KERNEL_W, (ptrdiff_t)DILATION_H * WIDTH * CHANNELS,
                   (ptrdiff_t)DILATION_W * CHANNELS};
    Range lines = share(band.team, band.rows * OUT_HEIGHT);
    for (int line = lines.begin; line < lines.end; line++) {
        int top = line % OUT_HEIGHT * STRIDE_H - PAD_H;
        Range down = cells_inside(top, KERNEL_H, DILATION_H, OVERHANGS_H, HEIGHT);
        for (int x = 0; x < OUT_WIDTH; x++) {
            int left = x * STRIDE_W - PAD_W;
            Range along = cells_inside(left, KERNEL_W, DILATION_W, OVERHANGS_W, WIDTH);
            bool is_whole =
                down.end - down.begin == KERNEL_H && along.end - along.begin == KERNEL_W;
            ptrdiff_t corner =
                (((ptrdiff_t)line / OUT_HEIGHT * HEIGHT + top) * WIDTH + left) * CHANNELS;
            for (int col = 0; col < CHANNELS; col += LANES) {
                // With constant bounds, the loops over most windows unroll.
                Maximum best = is_whole ? window_maximum(a.image, corner + col, cells,
                                                         (Range){0, KERNEL_H}, (Range){0, KERNEL_W})
                                        : window_maximum(a.image, corner + col, cells, down, along);
                instance_store(a, place(line * OUT_WIDTH + x, col, CHANNELS), best.value,
                               best.winner);
            }
        }
    }
}
