// The one-dimensional transforms of Winograd's F(4,3), on the points 0, 1, -1, 2, -2 and infinity.
// Each is applied down the columns of a tile and then along its rows.
#ifndef GRADCC_KERNELS_WINOGRAD_H
#define GRADCC_KERNELS_WINOGRAD_H

#include "vec.h"

enum { WINOGRAD_OUT = 4, WINOGRAD_IN = 6, WINOGRAD_POINTS = WINOGRAD_IN * WINOGRAD_IN };

// A tile's first output pixel.
typedef struct {
    int image, y, x;
} Corner;

INLINE Corner tile_corner(int tile, int down, int across) {
    return (Corner){tile / (down * across), tile / across % down * WINOGRAD_OUT,
                    tile % across * WINOGRAD_OUT};
}

INLINE void winograd_weight(vec *to, size_t step, vec a, vec b, vec c) {
    vec near = (a + c) * (-1.0f / 6), far = a * (1.0f / 24) + c * (1.0f / 6);
    to[0] = a * 0.25f;
    to[step] = near - b * (1.0f / 6);
    to[2 * step] = near + b * (1.0f / 6);
    to[3 * step] = far + b * (1.0f / 12);
    to[4 * step] = far - b * (1.0f / 12);
    to[5 * step] = c;
}

INLINE void winograd_input(vec *to, size_t step, const vec d[WINOGRAD_IN]) {
    vec near_even = d[4] - 4 * d[2], near_odd = d[3] - 4 * d[1];
    vec far_even = d[4] - d[2], far_odd = d[3] - d[1];
    vec first = 4 * d[0] + (near_even - d[2]), last = (d[5] - d[3]) - 4 * far_odd;
    to[0] = first;
    to[step] = near_even + near_odd;
    to[2 * step] = near_even - near_odd;
    to[3 * step] = far_even + 2 * far_odd;
    to[4 * step] = far_even - 2 * far_odd;
    to[5 * step] = last;
}

// Transforms the 6x6 tile of one vector of channels.
INLINE void winograd_input_tile(vec *to, size_t step, const float *const *pixels, int channel) {
    vec half[WINOGRAD_POINTS], column[WINOGRAD_IN];
    for (int x = 0; x < WINOGRAD_IN; x++) {
        UNROLL
        for (int y = 0; y < WINOGRAD_IN; y++)
            column[y] = vec_load(pixels[y * WINOGRAD_IN + x] + channel);
        winograd_input(half + x, WINOGRAD_IN, column);
    }
    for (size_t y = 0; y < WINOGRAD_IN; y++)
        winograd_input(to + y * WINOGRAD_IN * step, step, half + y * WINOGRAD_IN);
}

INLINE void winograd_output(vec *to, size_t to_step, const vec *m, size_t step) {
    vec near_even = m[step] + m[2 * step], near_odd = m[step] - m[2 * step];
    vec far_even = m[3 * step] + m[4 * step], far_odd = m[3 * step] - m[4 * step];
    vec first = m[0] + near_even + far_even, last = near_odd + 8 * far_odd + m[5 * step];
    to[0] = first;
    to[to_step] = near_odd + 2 * far_odd;
    to[2 * to_step] = near_even + 4 * far_even;
    to[3 * to_step] = last;
}

#endif
