// A grouped convolution's gradient by its weight, [KH,KW,C/GROUPS,OUTPUTS]: for each bundle, the
// blocks along the diagonal of a product whose depth is the output pixels.
#include "kernels/image.cuh"

// BEGIN hooks
typedef struct {
    const float *gradient, *image;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 24 + at.col, value, at.lanes);
}
// END hooks

template <class T> INLINE void instance(instance_args a, Band band, Split split = {}) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 12, OUT_HEIGHT = 6, OUT_WIDTH = 9, OUTPUTS = 24 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { GROUPS = 6, BUNDLE = 3, PRECISION = TF32 };
    // END constants
    using B = BUNDLES;
    unsigned pixels = band.rows * OUT_HEIGHT * OUT_WIDTH;
    Job job = job_of<T>(band, B::OUTPUTS, B::COUNT);
    unsigned first = job.product * B::OUTPUTS;
    auto patches = operand<LINE_IS_INNER, B::CHANNELS>(
        a.image + job.product * B::CHANNELS, B::PATCH, [](unsigned row, unsigned k) {
            return PATCHES.find(pixel_at(k, OUT_HEIGHT, OUT_WIDTH), row);
        });
    auto gradient = operand<LINE_IS_INNER, B::OUTPUTS, false>(
        a.gradient + first, B::OUTPUTS, [](unsigned col, unsigned k) {
            return Element{k * OUTPUTS + col, true};
        });
    Tile<T> tile = multiply<PRECISION, T>(job, patches, gradient, pixels, split);
    for_each_result<B::OUTPUTS, 1, B::GROUP_OUTPUTS>(tile, job, B::PATCH, [&](Place at, vec value) {
        Element row = B::weight_row(at.col, at.row);
        if (row.exists)
            instance_store(a, Place{row.offset, first + at.col, at.lanes}, value);
    });
}

// BEGIN sample
__global__ void sample(instance_args a, Band band, Split split) {
    instance<Tiling<64, 32, 64, 32, 32, 3, 4, 8, 2>>(a, band, split);
}
// END sample
