// A convolution's gradient by its weight: a matrix product whose depth is the output pixels.
#include "kernels/image.cuh"

// BEGIN hooks
typedef struct {
    const float *gradient, *image;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 45 + at.col, value, at.lanes);
}
// END hooks

template <class T> INLINE void instance(instance_args a, Band band, Split split = {}) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 5, OUT_HEIGHT = 6, OUT_WIDTH = 9, OUTPUTS = 20 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { GROUPS = 1, BUNDLE = 1, PRECISION = BF16 };
    // END constants
    constexpr int PATCH = KERNEL_H * KERNEL_W * CHANNELS;
    unsigned pixels = band.rows * OUT_HEIGHT * OUT_WIDTH;
    auto gradient = matrix<LINE_IS_INNER, OUTPUTS, 0>(a.gradient, OUTPUTS);
    auto patches = operand<LINE_IS_INNER, CHANNELS>(a.image, PATCH, [](unsigned col, unsigned k) {
        return PATCHES.find(pixel_at(k, OUT_HEIGHT, OUT_WIDTH), col);
    });
    Job job = job_of<T>(band, PATCH);
    Tile<T> tile = multiply<PRECISION, T>(job, gradient, patches, pixels, split);
    for_each_result<PATCH>(tile, job, OUTPUTS, [&](Place at, vec x) { instance_store(a, at, x); });
}

// BEGIN sample
__global__ void sample(instance_args a, Band band, Split split) {
    instance<Tiling<32, 64, 64, 32, 32, 3, 4, 4>>(a, band, split);
}
// END sample
