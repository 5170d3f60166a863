// Each window's maximum, and which cell held it. Padding never wins.
#include "kernels/image.cuh"

// BEGIN hooks
typedef struct {
    const float *image;
    float *output;
    uint8_t *winners;
} instance_args;

INLINE vec instance_load(instance_args a, Place at) {
    return vec_load(a.image + at.row * 19 + at.col, at.lanes);
}

INLINE void instance_store(instance_args a, Place at, vec value, ivec winner) {
    unsigned i = at.row * 19 + at.col;
    vec_store(a.output + i, value, at.lanes);
    ivec_store(a.winners + i, winner, at.lanes);
}
// END hooks

template <class Riders = NoRiders>
INLINE void instance(instance_args a, Band band, Riders riders = {}) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 19, OUT_HEIGHT = 6, OUT_WIDTH = 5 };
    enum { KERNEL_H = 3, KERNEL_W = 3, STRIDE_H = 2, STRIDE_W = 2 };
    enum { PAD_H = 1, PAD_W = 1, DILATION_H = 1, DILATION_W = 1 };
    // END constants
    constexpr bool ALWAYS_INSIDE =
        PAD_H == 0 && PAD_W == 0 &&
        (OUT_HEIGHT - 1) * STRIDE_H + (KERNEL_H - 1) * DILATION_H < HEIGHT &&
        (OUT_WIDTH - 1) * STRIDE_W + (KERNEL_W - 1) * DILATION_W < WIDTH;
    for_each_place<CHANNELS>(band, band.rows * OUT_HEIGHT * OUT_WIDTH, riders, [&](Place at) {
        Pixel out = pixel_at(at.row, OUT_HEIGHT, OUT_WIDTH);
        Maximum maximum;
        for (int cell = 0; cell < KERNEL_H * KERNEL_W; cell++) {
            Pixel pixel = {out.image, out.y * STRIDE_H - PAD_H + cell / KERNEL_W * DILATION_H,
                           out.x * STRIDE_W - PAD_W + cell % KERNEL_W * DILATION_W};
            Place from = {pixel_index(pixel, HEIGHT, WIDTH), at.col, at.lanes};
            if (ALWAYS_INSIDE || (pixel.y < HEIGHT && pixel.x < WIDTH))
                maximum.consider(instance_load(a, from), cell);
        }
        instance_store(a, at, maximum.value, maximum.winner);
        riders.add(at);
    });
}
