// A depthwise convolution or, BACKWARD, its gradient by its input. The weight is [KH,KW,CHANNELS].
#include "kernels/depthwise.cuh"

// BEGIN hooks
typedef struct {
    const float *image, *weight;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 20 + at.col, value, at.lanes);
}
// END hooks

template <class Riders = NoRiders>
INLINE void instance(instance_args a, Band band, Riders riders = {}) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 20, OUT_HEIGHT = 6, OUT_WIDTH = 9 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { RUN = 4, BACKWARD = 0 };
    // END constants
    constexpr unsigned TO_H = BACKWARD ? +HEIGHT : +OUT_HEIGHT,
                       TO_W = BACKWARD ? +WIDTH : +OUT_WIDTH;
    constexpr unsigned FROM_H = HEIGHT + OUT_HEIGHT - TO_H, FROM_W = WIDTH + OUT_WIDTH - TO_W;
    constexpr unsigned RUNS = DIVIDE_UP(TO_W, RUN);
    using S = Sweep<RUN, KERNEL_W, STRIDE_W, PAD_W, DILATION_W, BACKWARD>;
    for_each_place<CHANNELS>(band, band.rows * TO_H * RUNS, riders, [&](Place at) {
        Pixel run = pixel_at(at.row, TO_H, RUNS);
        Sum sums[RUN];
        NO_UNROLL
        for (int ky = 0; ky < KERNEL_H; ky++) {
            int shift = ky * DILATION_H - PAD_H, from = (int)run.y - shift;
            unsigned y = BACKWARD ? from / STRIDE_H : run.y * STRIDE_H + shift;
            if (y >= FROM_H || (BACKWARD && from % STRIDE_H != 0))
                continue;
            auto row =
                a.image + (pixel_index({run.image, y, 0}, FROM_H, FROM_W) * CHANNELS + at.col);
            auto weights = a.weight + (ky * KERNEL_W * CHANNELS + at.col);
            S::template along<FROM_W, CHANNELS>(
                row, run.x, at.lanes, [&](int pixel, int kx, vec x) {
                    sums[pixel].merge(Sum::of(x * vec_load(weights + kx * CHANNELS, at.lanes)));
                });
        }
        UNROLL
        for (int pixel = 0; pixel < RUN; pixel++) {
            unsigned x = run.x * RUN + pixel;
            if (TO_W % RUN != 0 && x >= TO_W)
                continue;
            Place to = {pixel_index({run.image, run.y, x}, TO_H, TO_W), at.col, at.lanes};
            instance_store(a, to, sums[pixel].fields[0]);
            riders.add(to);
        }
    });
}
