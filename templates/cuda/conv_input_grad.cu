// A convolution's gradient by its input: each pixel gathers from the outputs whose windows hold it.
// With a stride, each phase of pixels is a product of its own, over just the taps that reach it.
#include "kernels/image.cuh"

// BEGIN hooks
typedef struct {
    const float *gradient, *weight;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 5 + at.col, value, at.lanes);
}
// END hooks

template <class T, class Riders = NoRiders>
INLINE void instance(instance_args a, Band band, Split split = {}, Riders riders = {}) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 5, OUT_HEIGHT = 6, OUT_WIDTH = 9, OUTPUTS = 20 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { PHASES_H = 2, PHASES_W = 1, TAP_STEP_H = 2, TAP_STEP_W = 1 };
    enum { GROUPS = 1, BUNDLE = 1, PRECISION = TF32, AT_ONCE = 1 };
    // END constants
    constexpr unsigned DOWN = DIVIDE_UP(HEIGHT, STRIDE_H), ACROSS = DIVIDE_UP(WIDTH, STRIDE_W);
    constexpr unsigned PHASES = PHASES_H * PHASES_W;
    using B = BUNDLES;
    Job job = job_of<T>(band, B::CHANNELS, PHASES * B::COUNT);
    unsigned phase = job.product / B::COUNT, bundle = job.product % B::COUNT;
    unsigned pixels = band.rows * DOWN * ACROSS;
    Phase y =
        phase_of<KERNEL_H, STRIDE_H, PAD_H, DILATION_H, TAP_STEP_H>(phase / PHASES_W % PHASES_H);
    Phase x = phase_of<KERNEL_W, STRIDE_W, PAD_W, DILATION_W, TAP_STEP_W>(phase % PHASES_W);

    // Phases differ by one tap at most, so both divisors are constants.
    auto tap_at = [=](unsigned k) {
        constexpr unsigned MOST = DIVIDE_UP(KERNEL_W, TAP_STEP_W), FEWER = MOST > 1 ? MOST - 1 : 1;
        unsigned tap = k / B::OUTPUTS, down = x.taps == MOST ? tap / MOST : tap / FEWER;
        return Pixel{0, down, tap - down * x.taps};
    };
    auto gradient = operand<DEPTH_IS_INNER, B::OUTPUTS>(
        a.gradient + bundle * B::OUTPUTS, pixels, [=](unsigned row, unsigned k) {
            Pixel out = pixel_at(row, DOWN, ACROSS), tap = tap_at(k);
            out.y += y.first_output - tap.y * (TAP_STEP_H * DILATION_H / STRIDE_H);
            out.x += x.first_output - tap.x * (TAP_STEP_W * DILATION_W / STRIDE_W);
            return Element{pixel_index(out, OUT_HEIGHT, OUT_WIDTH) * OUTPUTS + k % B::OUTPUTS,
                           out.y < OUT_HEIGHT && out.x < OUT_WIDTH};
        });
    auto weight = operand < B::OUT_LAST ? DEPTH_IS_INNER : LINE_IS_INNER,
         B::OUT_LAST ? B::GROUP_OUTPUTS : CHANNELS,
         false > (a.weight, B::CHANNELS, [=](unsigned col, unsigned k) {
             Pixel tap = tap_at(k);
             tap = {0, y.first_tap + tap.y * TAP_STEP_H, x.first_tap + tap.x * TAP_STEP_W};
             return B::weight(bundle, k % B::OUTPUTS,
                              pixel_index(tap, KERNEL_H, KERNEL_W) * B::CHANNELS + col);
         });
    Tile<T> tile =
        multiply<PRECISION, T>(job, gradient, weight, y.taps * x.taps * B::OUTPUTS, split);
    auto store = [&](Place at, vec value) {
        Pixel pixel = pixel_at(at.row, DOWN, ACROSS);
        pixel = {pixel.image, pixel.y * STRIDE_H + y.first_pixel,
                 pixel.x * STRIDE_W + x.first_pixel};
        if ((HEIGHT % STRIDE_H != 0 && pixel.y >= HEIGHT) ||
            (WIDTH % STRIDE_W != 0 && pixel.x >= WIDTH))
            return;
        at.row = pixel_index(pixel, HEIGHT, WIDTH);
        instance_store(a, at, value);
        riders.add(at);
    };
    for_each_result<B::CHANNELS, AT_ONCE>(tile, job, pixels, store, riders,
                                          {bundle * B::CHANNELS, phase, PHASES});
}

// BEGIN sample
__global__ void sample(instance_args a, Band band, Split split) {
    instance<Tiling<64, 32, 64, 32, 32, 3, 1, 6>>(a, band, split);
}
// END sample
