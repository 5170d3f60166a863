// A max-pool's gradient, made dense: each pixel gathers from the windows that it won.
#include "kernels/image.h"

// BEGIN hooks
typedef struct {
    const float *gradient;
    const uint8_t *winners;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 19 + at.col, value, at.lanes);
}
// END hooks

KERNEL void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 19, OUT_HEIGHT = 6, OUT_WIDTH = 5 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 2 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    // END constants
    Range lines = share(band.team, band.rows * HEIGHT);
    for (int pixel = lines.begin * WIDTH; pixel < lines.end * WIDTH; pixel++) {
        int image = pixel / (HEIGHT * WIDTH);
        int y = pixel / WIDTH % HEIGHT + PAD_H, x = pixel % WIDTH + PAD_W;
        Range down = windows_over(y, (KERNEL_H - 1) * DILATION_H + 1, STRIDE_H, OUT_HEIGHT);
        Range along = windows_over(x, (KERNEL_W - 1) * DILATION_W + 1, STRIDE_W, OUT_WIDTH);
        for (int col = 0; col < CHANNELS; col += LANES) {
            vec sum = {0};
            for (int oy = down.begin; oy < down.end; oy++) {
                for (int ox = along.begin; ox < along.end; ox++) {
                    int dy = y - oy * STRIDE_H, dx = x - ox * STRIDE_W;
                    if (dy % DILATION_H != 0 || dx % DILATION_W != 0)
                        continue;
                    size_t i =
                        ((size_t)(image * OUT_HEIGHT + oy) * OUT_WIDTH + ox) * CHANNELS + col;
                    ivec won =
                        ivec_load(a.winners + i) == dy / DILATION_H * KERNEL_W + dx / DILATION_W;
                    sum += vec_select(won, vec_load(a.gradient + i), vec_splat(0));
                }
            }
            instance_store(a, place(pixel, col, CHANNELS), sum);
        }
    }
}
