// The one-dimensional transforms of Winograd's F(4,3), on the points 0, 1, -1, 2, -2 and infinity.
// Each is applied down the columns of a tile and then along its rows. A larger kernel is a sum of
// pieces of three taps each way, which lie a stride apart.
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

#define WINOGRAD_PIECES(size, stride) ((stride)*DIVIDE_UP(size, 3 * (stride)))

// It may lie beyond the kernel, and is then zero.
INLINE int piece_tap(int piece, int stride, int tap) {
    return piece % stride + (piece / stride * 3 + tap) * stride;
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

INLINE void winograd_output(vec *to, size_t to_step, const vec *m, size_t step) {
    vec near_even = m[step] + m[2 * step], near_odd = m[step] - m[2 * step];
    vec far_even = m[3 * step] + m[4 * step], far_odd = m[3 * step] - m[4 * step];
    vec first = m[0] + near_even + far_even, last = near_odd + 8 * far_odd + m[5 * step];
    to[0] = first;
    to[to_step] = near_odd + 2 * far_odd;
    to[2 * to_step] = near_even + 4 * far_even;
    to[3 * to_step] = last;
}

// The transposes of the output and weight transforms, for the weight's gradient.

INLINE void winograd_output_back(vec *to, size_t step, const vec y[WINOGRAD_OUT]) {
    vec near_even = y[0] + y[2], near_odd = y[1] + y[3];
    vec far_even = y[0] + 4 * y[2], far_odd = y[1] + 4 * y[3], last = y[3];
    to[0] = y[0];
    to[step] = near_even + near_odd;
    to[2 * step] = near_even - near_odd;
    to[3 * step] = far_even + 2 * far_odd;
    to[4 * step] = far_even - 2 * far_odd;
    to[5 * step] = last;
}

INLINE void winograd_weight_back(vec *to, size_t to_step, const vec *u, size_t step) {
    vec near = (u[step] + u[2 * step]) * (-1.0f / 6), far = u[3 * step] + u[4 * step];
    to[0] = u[0] * 0.25f + near + far * (1.0f / 24);
    to[to_step] = (u[2 * step] - u[step]) * (1.0f / 6) + (u[3 * step] - u[4 * step]) * (1.0f / 12);
    to[2 * to_step] = near + far * (1.0f / 6) + u[5 * step];
}

// A band's images. Outside them, every pixel is `zeros`.
typedef struct {
    const float *at;
    int height, width, channels;
    int stride_h, stride_w;
    const float *zeros;
} Images;

// The first input pixel that a piece of the kernel reads for a tile.
INLINE Corner piece_corner(Images images, Corner tile, int piece_h, int piece_w, int pad_h,
                           int pad_w) {
    return (Corner){tile.image,
                    tile.y * images.stride_h + piece_tap(piece_h, images.stride_h, 0) - pad_h,
                    tile.x * images.stride_w + piece_tap(piece_w, images.stride_w, 0) - pad_w};
}

INLINE const float *tile_pixel(Images images, Corner corner, int dy, int dx) {
    int y = corner.y + dy * images.stride_h, x = corner.x + dx * images.stride_w;
    if ((unsigned)y >= (unsigned)images.height || (unsigned)x >= (unsigned)images.width)
        return images.zeros;
    return images.at +
           ((size_t)(corner.image * images.height + y) * images.width + x) * images.channels;
}

// Transforms all the channels of a tile with `size` pixels a side. The points lie `step` apart.
#define TILE_TRANSFORM(name, size, transform)                                                      \
    INLINE void name(vec *to, size_t step, Images images, Corner corner) {                         \
        const float *pixels[size][size];                                                           \
        for (int y = 0; y < (size); y++) {                                                         \
            UNROLL                                                                                 \
            for (int x = 0; x < (size); x++)                                                       \
                pixels[y][x] = tile_pixel(images, corner, y, x);                                   \
        }                                                                                          \
        for (int channel = 0; channel < images.channels; channel += LANES, to++) {                 \
            vec half[WINOGRAD_IN * (size)], column[size];                                          \
            for (int x = 0; x < (size); x++) {                                                     \
                UNROLL                                                                             \
                for (int y = 0; y < (size); y++)                                                   \
                    column[y] = vec_load(pixels[y][x] + channel);                                  \
                UNROLL                                                                             \
                for (size_t y = 0; y < WINOGRAD_IN; y++)                                           \
                    prefetch(to + (y * WINOGRAD_IN + x) * step + 4);                               \
                transform(half + x, size, column);                                                 \
            }                                                                                      \
            for (size_t y = 0; y < WINOGRAD_IN; y++)                                               \
                transform(to + y * WINOGRAD_IN * step, step, half + y * (size));                   \
        }                                                                                          \
    }

TILE_TRANSFORM(winograd_input_tile, WINOGRAD_IN, winograd_input)
TILE_TRANSFORM(winograd_gradient_tile, WINOGRAD_OUT, winograd_output_back)

#endif
