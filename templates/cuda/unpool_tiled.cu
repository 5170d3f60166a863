// The gradient of a max-pool whose windows lie side by side, made dense. A thread reads a window's
// gradient once and writes all its pixels; those past the last whole window get zero.
#include "kernels/image.cuh"

// BEGIN hooks
typedef struct {
    const float *gradient;
    const uint8_t *winners;
    float *output;
} instance_args;

INLINE void instance_store(instance_args a, Place at, vec value) {
    vec_store(a.output + at.row * 19 + at.col, value, at.lanes);
}
// END hooks

template <class Riders = NoRiders>
INLINE void instance(instance_args a, Band band, Riders riders = {}) {
    // BEGIN constants
    enum { HEIGHT = 11, WIDTH = 9, CHANNELS = 19, OUT_HEIGHT = 5, OUT_WIDTH = 3 };
    enum { POOL_H = 2, POOL_W = 3 };
    // END constants
    constexpr unsigned DOWN = DIVIDE_UP(HEIGHT, POOL_H), ACROSS = DIVIDE_UP(WIDTH, POOL_W);
    for_each_place<CHANNELS>(band, band.rows * DOWN * ACROSS, riders, [&](Place at) {
        Pixel out = pixel_at(at.row, DOWN, ACROSS);
        vec gradient = 0;
        ivec winner = 0;
        if (out.y < OUT_HEIGHT && out.x < OUT_WIDTH) {
            unsigned i = pixel_index(out, OUT_HEIGHT, OUT_WIDTH) * CHANNELS + at.col;
            gradient = vec_load(a.gradient + i, at.lanes);
            winner = ivec_load(a.winners + i, at.lanes);
        }
        for (int cell = 0; cell < POOL_H * POOL_W; cell++) {
            Pixel pixel = cell_of(out, cell, POOL_H, POOL_W);
            if (pixel.y >= HEIGHT || pixel.x >= WIDTH)
                continue;
            Place to = {pixel_index(pixel, HEIGHT, WIDTH), at.col, at.lanes};
            instance_store(a, to, vec_select(ivec_equals(winner, cell), gradient, vec(0)));
            riders.add(to);
        }
    });
}
