// Each window's maximum, and which cell held it: the first of equals, the last NaN, never padding.
#include "kernels/image.h"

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
    Range lines = share(band.team, band.rows * OUT_HEIGHT);
    for (int pixel = lines.begin * OUT_WIDTH; pixel < lines.end * OUT_WIDTH; pixel++) {
        int image = pixel / (OUT_HEIGHT * OUT_WIDTH);
        int top = pixel / OUT_WIDTH % OUT_HEIGHT * STRIDE_H - PAD_H;
        int left = pixel % OUT_WIDTH * STRIDE_W - PAD_W;
        Range down = cells_inside(top, KERNEL_H, DILATION_H, PAD_H, HEIGHT);
        Range along = cells_inside(left, KERNEL_W, DILATION_W, PAD_W, WIDTH);
        ptrdiff_t corner = (((ptrdiff_t)image * HEIGHT + top) * WIDTH + left) * CHANNELS;
        for (int col = 0; col < CHANNELS; col += LANES) {
            vec best = vec_splat(-INFINITY);
            ivec winner = ivec_splat(down.begin * KERNEL_W + along.begin);
            for (int kh = down.begin; kh < down.end; kh++) {
                for (int kw = along.begin; kw < along.end; kw++) {
                    ptrdiff_t cell =
                        ((ptrdiff_t)kh * DILATION_H * WIDTH + kw * DILATION_W) * CHANNELS;
                    vec value = vec_load(a.image + (corner + cell + col));
                    ivec wins = (value > best) | vec_is_nan(value);
                    best = vec_select(wins, value, best);
                    winner = ivec_select(wins, ivec_splat(kh * KERNEL_W + kw), winner);
                }
            }
            instance_store(a, place(pixel, col, CHANNELS), best, winner);
        }
    }
}
