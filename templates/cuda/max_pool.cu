// Each window's maximum, and which cell held it. Padding never wins.
#include "kernels/image.cuh"

// BEGIN hooks
typedef struct {
    const float *image;
    float *output;
    uint8_t *winners;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value, ivec winner) {
    unsigned i = at.row * 19 + at.col;
    vec_store(a.output + i, value, at.lanes);
    ivec_store(a.winners + i, winner, at.lanes);
}
// END hooks

INLINE void instance(instance_args a, Band band) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 19, OUT_HEIGHT = 6, OUT_WIDTH = 5 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 2 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    // END constants
    for_each_place<CHANNELS>(band, band.rows * OUT_HEIGHT * OUT_WIDTH, [&](Place at) {
        Pixel out = pixel_at(at.row, OUT_HEIGHT, OUT_WIDTH);
        Maximum maximum;
        for (int cell = 0; cell < KERNEL_H * KERNEL_W; cell++) {
            Element x = PATCHES.find(out, cell * CHANNELS);
            if (x.exists)
                maximum.consider(vec_load(a.image + x.offset + at.col, at.lanes), cell);
        }
        instance_store(a, at, maximum.value, maximum.winner);
    });
}
