// A max-pool's gradient, made dense: each pixel gathers from the windows that it won.
#include "kernels/image.cuh"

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

template <class Riders = NoRiders>
INLINE void instance(instance_args a, Band band, Riders riders = {}) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 19, OUT_HEIGHT = 6, OUT_WIDTH = 5 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 2 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    // END constants
    constexpr int SPAN_H = (KERNEL_H - 1) * DILATION_H + 1,
                  SPAN_W = (KERNEL_W - 1) * DILATION_W + 1;
    for_each_place<CHANNELS>(band, band.rows * HEIGHT * WIDTH, riders, [&](Place at) {
        Pixel pixel = pixel_at(at.row, HEIGHT, WIDTH);
        unsigned y = pixel.y + PAD_H, x = pixel.x + PAD_W;
        vec sum = 0;
        // From the last window that starts at or before the pixel, backwards.
        for (unsigned up = 0; up < DIVIDE_UP(SPAN_H, STRIDE_H); up++) {
            for (unsigned back = 0; back < DIVIDE_UP(SPAN_W, STRIDE_W); back++) {
                Pixel out = {pixel.image, y / STRIDE_H - up, x / STRIDE_W - back};
                unsigned dy = y - out.y * STRIDE_H, dx = x - out.x * STRIDE_W;
                if (out.y >= OUT_HEIGHT || dy >= SPAN_H || dy % DILATION_H != 0 ||
                    out.x >= OUT_WIDTH || dx >= SPAN_W || dx % DILATION_W != 0)
                    continue;
                unsigned i = pixel_index(out, OUT_HEIGHT, OUT_WIDTH) * CHANNELS + at.col;
                ivec won = ivec_equals(ivec_load(a.winners + i, at.lanes),
                                       (int)(dy / DILATION_H * KERNEL_W + dx / DILATION_W));
                sum = sum + vec_select(won, vec_load(a.gradient + i, at.lanes), vec(0));
            }
        }
        instance_store(a, at, sum);
        riders.add(at);
    });
}
