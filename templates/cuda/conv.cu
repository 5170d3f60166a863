// Convolution as a matrix product: each output pixel's patch times the weight.
#include "kernels/image.cuh"

// BEGIN hooks
typedef struct {
    const float *image, *weight;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 20 + at.col, value, at.lanes);
}
// END hooks

template <class T, class Riders = NoRiders>
INLINE void instance(instance_args a, Band band, Split split = {}, Riders riders = {}) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 5, OUT_HEIGHT = 6, OUT_WIDTH = 9, OUTPUTS = 20 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { GROUPS = 1, BUNDLE = 1, PRECISION = TF32, AT_ONCE = 1 };
    // END constants
    using B = BUNDLES;
    unsigned pixels = band.rows * OUT_HEIGHT * OUT_WIDTH;
    Job job = job_of<T>(band, B::OUTPUTS, B::COUNT);
    auto patches = operand<DEPTH_IS_INNER, B::CHANNELS>(
        a.image + job.product * B::CHANNELS, pixels, [](unsigned row, unsigned k) {
            return PATCHES.find(pixel_at(row, OUT_HEIGHT, OUT_WIDTH), k);
        });
    auto weight = operand < B::OUT_LAST ? LINE_IS_INNER : DEPTH_IS_INNER,
         B::OUT_LAST ? B::GROUP_OUTPUTS : B::PATCH,
         false > (a.weight, B::OUTPUTS,
                  [=](unsigned col, unsigned k) { return B::weight(job.product, col, k); });
    Tile<T> tile = multiply<PRECISION, T>(job, patches, weight, B::PATCH, split);
    auto store = [&](Place at, vec value) {
        instance_store(a, at, value);
        riders.add(at);
    };
    for_each_result<B::OUTPUTS, AT_ONCE>(tile, job, pixels, store, riders,
                                         {job.product * B::OUTPUTS});
}

// BEGIN sample
__global__ void sample(instance_args a, Band band, Split split) {
    instance<Tiling<128, 32, 32, 32, 32, 3, 1, 3>>(a, band, split);
}
// END sample
