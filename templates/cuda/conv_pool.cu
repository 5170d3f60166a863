// A convolution and the max-pool that takes its result, which never reaches global memory. The
// product's rows go window by window, so that a tile holds whole windows.
#include "kernels/image.cuh"

// BEGIN hooks
typedef struct {
    const float *image, *weight, *bias;
    float *output;
    uint8_t *winners;
} instance_args;

INLINE vec instance_load(instance_args a, Place at, vec value) {
    return value + vec_load(a.bias + at.col, at.lanes);
}

INLINE void instance_store(instance_args a, Place at, vec value, ivec winner) {
    unsigned i = at.row * 20 + at.col;
    vec_store(a.output + i, vec_relu(value), at.lanes);
    ivec_store(a.winners + i, winner, at.lanes);
}
// END hooks

template <class T> INLINE void instance(instance_args a, Band band, Split split = {}) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 5, OUT_HEIGHT = 6, OUT_WIDTH = 9, OUTPUTS = 20 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 1 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    enum { GROUPS = 1, BUNDLE = 1, PRECISION = TF32, POOL_H = 3, POOL_W = 2 };
    // END constants
    constexpr int PATCH = KERNEL_H * KERNEL_W * CHANNELS, LANES = LANES_FOR(OUTPUTS);
    constexpr unsigned DOWN = OUT_HEIGHT / POOL_H, ACROSS = OUT_WIDTH / POOL_W;
    constexpr unsigned CELLS = POOL_H * POOL_W, TILE_WINDOWS = T::ROWS / CELLS;
    unsigned windows = band.rows * DOWN * ACROSS;
    auto pixel = [](unsigned window, unsigned cell) {
        return cell_of(pixel_at(window, DOWN, ACROSS), cell, POOL_H, POOL_W);
    };
    auto find = [=](unsigned row, unsigned k) {
        return PATCHES.find(pixel(row / CELLS, row % CELLS), k);
    };
    auto patches = operand<DEPTH_IS_INNER, CHANNELS>(a.image, windows * CELLS, find);
    auto weight = matrix<DEPTH_IS_INNER, OUTPUTS, PATCH>(a.weight, OUTPUTS);
    Job job = job_of<T>(band, OUTPUTS, 1, TILE_WINDOWS * CELLS);
    Tile<T> tile = multiply<PRECISION, T>(job, patches, weight, PATCH, split);
    if (!tile.exists)
        return;

    unsigned first = job.top / CELLS, count = min(windows - first, +TILE_WINDOWS);
    for_each_in_tile<T, LANES>(count, OUTPUTS - job.left, [&](unsigned row, unsigned col) {
        Place at = {first + row, job.left + col, LANES};
        Maximum maximum;
        for (unsigned cell = 0; cell < CELLS; cell++) {
            Place from = {pixel_index(pixel(at.row, cell), OUT_HEIGHT, OUT_WIDTH), at.col, LANES};
            vec value = vec_load(tile.at(row * CELLS + cell, col), LANES);
            maximum.consider(instance_load(a, from, value), (int)cell);
        }
        instance_store(a, at, maximum.value, maximum.winner);
    });
}

// BEGIN sample
__global__ void sample(instance_args a, Band band, Split split) {
    instance<Tiling<64, 32, 64, 32, 32, 2, 1, 4>>(a, band, split);
}
// END sample
