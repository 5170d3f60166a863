// The one-dimensional transforms of Winograd's F(4,3), on the points 0, 1, -1, 2, -2 and infinity.
// Each is applied down the columns of a tile and then along its rows. A larger kernel is a sum of
// pieces of three taps each way, which lie a stride apart. One axis may have pieces of one tap, and
// no transform.
#ifndef GRADCC_KERNELS_WINOGRAD_H
#define GRADCC_KERNELS_WINOGRAD_H

#include "vec.h"

enum { WINOGRAD_TAPS = 3, WINOGRAD_OUT = 4, WINOGRAD_IN = 6 };

// Along an axis whose pieces have that many taps.
#define TILE_OUT(taps) ((taps) == 1 ? 1 : WINOGRAD_OUT)
#define TILE_IN(taps) ((taps) == 1 ? 1 : WINOGRAD_IN)
#define WINOGRAD_PIECES(size, stride, taps)                                                        \
    ((taps) == 1 ? (size) : (stride)*DIVIDE_UP(size, 3 * (stride)))

// One axis of a layer. A tile's pixels lie a dilation apart, and so that many tiles interleave.
typedef struct {
    int kernel, stride, taps;
    int pad, dilation, out_size;
} Tiling;

INLINE int tile_count(Tiling axis) {
    return axis.dilation * DIVIDE_UP(axis.out_size, axis.dilation * TILE_OUT(axis.taps));
}

INLINE int tile_start(Tiling axis, int tile) {
    return tile % axis.dilation + tile / axis.dilation * axis.dilation * TILE_OUT(axis.taps);
}

// Whether a tile that starts there has that output.
INLINE bool tile_has(Tiling axis, int start, int i) {
    return i < TILE_OUT(axis.taps) && (axis.out_size % (axis.dilation * TILE_OUT(axis.taps)) == 0 ||
                                       start + i * axis.dilation < axis.out_size);
}

// It may lie beyond the kernel, and is then zero.
INLINE int piece_tap(Tiling axis, int piece, int tap) {
    return piece % axis.stride + (piece / axis.stride * axis.taps + tap) * axis.stride;
}

INLINE int piece_count(Tiling axis) {
    return WINOGRAD_PIECES(axis.kernel, axis.stride, axis.taps);
}

// The last point's weight is the piece's last tap, which a ragged piece lacks.
INLINE bool axis_needs(Tiling axis, int piece, int point) {
    return axis.kernel == axis.taps * piece_count(axis) || point < WINOGRAD_IN - 1 ||
           piece_tap(axis, piece, WINOGRAD_TAPS - 1) < axis.kernel;
}

INLINE bool piece_needs(Tiling down, Tiling across, int piece, int point) {
    return axis_needs(down, piece / piece_count(across), point / TILE_IN(across.taps)) &&
           axis_needs(across, piece % piece_count(across), point % TILE_IN(across.taps));
}

// A tile's first pixel.
typedef struct {
    int image, y, x;
} Corner;

INLINE Corner tile_corner(Tiling down, Tiling across, int tile) {
    int rows = tile_count(down), columns = tile_count(across);
    return (Corner){tile / (rows * columns), tile_start(down, tile / columns % rows),
                    tile_start(across, tile % columns)};
}

// The first input pixel that a piece of the kernel reads for a tile.
INLINE Corner piece_corner(Tiling down, Tiling across, Corner tile, int piece) {
    int y = piece_tap(down, piece / piece_count(across), 0),
        x = piece_tap(across, piece % piece_count(across), 0);
    return (Corner){tile.image, tile.y * down.stride + y * down.dilation - down.pad,
                    tile.x * across.stride + x * across.dilation - across.pad};
}

// Applies a transform, or none along an axis with one tap.
#define ALONG(taps, transform, to, to_step, from, step)                                            \
    ((taps) == 1 ? (void)(*(to) = *(from)) : transform(to, to_step, from, step))

INLINE void winograd_weight(vec *to, size_t step, const vec *taps, size_t tap_step) {
    vec a = taps[0], b = taps[tap_step], c = taps[2 * tap_step];
    vec near = (a + c) * (-1.0f / 6), far = a * (1.0f / 24) + c * (1.0f / 6);
    to[0] = a * 0.25f;
    to[step] = near - b * (1.0f / 6);
    to[2 * step] = near + b * (1.0f / 6);
    to[3 * step] = far + b * (1.0f / 12);
    to[4 * step] = far - b * (1.0f / 12);
    to[5 * step] = c;
}

INLINE void winograd_input(vec *to, size_t step, const vec *from, size_t from_step) {
    vec d[WINOGRAD_IN];
    UNROLL
    for (size_t i = 0; i < WINOGRAD_IN; i++)
        d[i] = from[i * from_step];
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

INLINE void winograd_output_back(vec *to, size_t step, const vec *from, size_t from_step) {
    vec y[WINOGRAD_OUT] = {from[0], from[from_step], from[2 * from_step], from[3 * from_step]};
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
    int step_h, step_w; // between a tile's pixels
    int taps_h, taps_w;
    const float *zeros;
} Images;

INLINE const float *tile_pixel(Images images, Corner corner, int dy, int dx) {
    int y = corner.y + dy * images.step_h, x = corner.x + dx * images.step_w;
    if ((unsigned)y >= (unsigned)images.height || (unsigned)x >= (unsigned)images.width)
        return images.zeros;
    return images.at +
           ((size_t)(corner.image * images.height + y) * images.width + x) * images.channels;
}

// Transforms all the channels of a tile with up to `size` pixels a side. The points lie `step`
// apart.
#define TILE_TRANSFORM(name, size, transform)                                                      \
    INLINE void name(vec *to, size_t step, Images images, Corner corner) {                         \
        int height = images.taps_h == 1 ? 1 : (size), width = images.taps_w == 1 ? 1 : (size);     \
        size_t down = TILE_IN(images.taps_h), across = TILE_IN(images.taps_w);                     \
        const float *pixels[size][size];                                                           \
        for (int y = 0; y < height; y++) {                                                         \
            UNROLL                                                                                 \
            for (int x = 0; x < (size); x++)                                                       \
                pixels[y][x] = tile_pixel(images, corner, y, x);                                   \
        }                                                                                          \
        for (int channel = 0; channel < images.channels; channel += LANES, to++) {                 \
            vec half[WINOGRAD_IN * (size)], column[size];                                          \
            for (int x = 0; x < width; x++) {                                                      \
                UNROLL                                                                             \
                for (int y = 0; y < (size); y++)                                                   \
                    column[y] = vec_load(pixels[y < height ? y : 0][x] + channel);                 \
                UNROLL                                                                             \
                for (size_t y = 0; y < WINOGRAD_IN; y++)                                           \
                    if (y < down)                                                                  \
                        prefetch(to + (y * across + x) * step + 4);                                \
                ALONG(images.taps_h, transform, half + x, size, column, 1);                        \
            }                                                                                      \
            for (size_t y = 0; y < down; y++)                                                      \
                ALONG(images.taps_w, transform, to + y * across * step, step, half + y * (size),   \
                      1);                                                                          \
        }                                                                                          \
    }

TILE_TRANSFORM(winograd_input_tile, WINOGRAD_IN, winograd_input)
TILE_TRANSFORM(winograd_gradient_tile, WINOGRAD_OUT, winograd_output_back)

#endif
