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

template <class T> INLINE void instance(instance_args a, Band band, Split split = {}) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 5, OUT_HEIGHT = 6, OUT_WIDTH = 9, OUTPUTS = 20 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { PRECISION = TF32 };
    // END constants
    constexpr int PATCH = KERNEL_H * KERNEL_W * CHANNELS;
    unsigned pixels = band.rows * OUT_HEIGHT * OUT_WIDTH;
    auto patches = operand<DEPTH_IS_INNER, CHANNELS>(a.image, pixels, [](unsigned row, unsigned k) {
        return PATCHES.find(pixel_at(row, OUT_HEIGHT, OUT_WIDTH), k);
    });
    auto weight = matrix<DEPTH_IS_INNER, OUTPUTS, PATCH>(a.weight, OUTPUTS);
    Job job = job_of<T>(band, OUTPUTS);
    Tile<T> tile = multiply<PRECISION, T>(job, patches, weight, PATCH, split);
    for_each_result<OUTPUTS>(tile, job, pixels, [&](Place at, vec x) { instance_store(a, at, x); });
}

// BEGIN sample
__global__ void sample(instance_args a, Band band, Split split) {
    instance<Tiling<128, 32, 32, 32, 32, 3, 1, 3>>(a, band, split);
}
// END sample
