// A depthwise convolution's gradient by its weight, [KH,KW,CHANNELS]. A block sums a row of taps
// for a strip of ACROSS vectors, and SPLITS blocks share the batch.
#include "kernels/depthwise.cuh"

// BEGIN hooks
typedef struct {
    const float *gradient, *image;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 20 + at.col, value, at.lanes);
}
// END hooks

INLINE void instance(instance_args a, Band band, Split split = {}) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 20, OUT_HEIGHT = 6, OUT_WIDTH = 9 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { RUN = 4, ACROSS = 8, SPLITS = 3 };
    // END constants
    constexpr unsigned RUNS = DIVIDE_UP(OUT_WIDTH, RUN);
    using S = Strip<CHANNELS, ACROSS>;
    S strip(band, SPLITS);
    unsigned ky = strip.result, tasks = strip.col < CHANNELS ? band.rows * OUT_HEIGHT * RUNS : 0;
    Sum taps[KERNEL_W];
    NO_UNROLL
    for (unsigned task = strip.share * S::DOWN + strip.down; task < tasks;
         task += SPLITS * S::DOWN) {
        Pixel run = pixel_at(task, OUT_HEIGHT, RUNS);
        unsigned y = run.y * STRIDE_H + ky * DILATION_H - PAD_H;
        if (y >= HEIGHT)
            continue;
        auto gradients = a.gradient + (task / RUNS * OUT_WIDTH * CHANNELS + strip.col);
        auto row = a.image + (pixel_index({run.image, y, 0}, HEIGHT, WIDTH) * CHANNELS + strip.col);
        Sweep<RUN, KERNEL_W, STRIDE_W, PAD_W, DILATION_W, false>::along<WIDTH, CHANNELS>(
            row, run.x, S::LANES, [&](int pixel, int kx, vec x) {
                vec g = load_or_zero<OUT_WIDTH, CHANNELS>(gradients, run.x * RUN + pixel, S::LANES);
                taps[kx].merge(Sum::of(x * g));
            });
    }
    if (finish_strip<SPLITS>(strip, taps, split) && strip.col < CHANNELS) {
        UNROLL
        for (int kx = 0; kx < KERNEL_W; kx++)
            instance_store(a, Place{ky * KERNEL_W + kx, strip.col, S::LANES}, taps[kx].fields[0]);
    }
}
