// The microkernel: a tile of a matrix product, held in registers, and the packing that feeds it.
// `rows` and `vectors` are constants wherever these are inlined.
#ifndef GRADCC_KERNELS_TILE_H
#define GRADCC_KERNELS_TILE_H

#include "vec.h"

// A constant if the panels divide the columns.
INLINE int panel_width(int col, int panel, int columns) {
    return columns % panel == 0 || col + panel <= columns ? panel : columns % panel;
}

INLINE void tile_clear(vec *tile, int count) {
    UNROLL
    for (int i = 0; i < count; i++)
        tile[i] = vec_splat(0);
}

INLINE void tile_store(const vec *tile, int rows, int vectors, float *to, size_t pitch) {
    UNROLL
    for (int i = 0; i < rows * vectors; i++)
        vec_store(to + i / vectors * pitch + i % vectors * LANES, tile[i], LANES);
}

// Adds the tile to memory. The rows may overlap.
INLINE void tile_add_to(const vec *tile, int rows, int vectors, float *to, size_t pitch) {
    UNROLL
    for (int i = 0; i < rows * vectors; i++) {
        float *at = to + i / vectors * pitch + i % vectors * LANES;
        vec_store(at, vec_load(at) + tile[i], LANES);
    }
}

// Offsets for a tile of which only `valid` rows exist: the rest repeat the last.
INLINE void tile_offsets(size_t *offsets, int rows, int valid, size_t pitch) {
    UNROLL
    for (int r = 0; r < rows; r++)
        offsets[r] = (size_t)min_int(r, valid - 1) * pitch;
}

// tile[r][c] += the sum over k of a[offsets[r] + k * a_step] * b[k * b_step + c]
INLINE void tile_multiply(vec *restrict tile, int rows, int vectors, const float *a,
                          const size_t *restrict offsets, size_t a_step, const float *b,
                          size_t b_step, int depth) {
    UNROLL_TWICE
    for (int k = 0; k < depth; k++, a += a_step, b += b_step) {
        UNROLL
        for (int r = 0; r < rows; r++) {
            vec factor = vec_splat(a[offsets[r]]);
            UNROLL
            for (int v = 0; v < vectors; v++)
                tile[r * vectors + v] += factor * vec_load(b + v * LANES);
        }
    }
}

// tile[r][c] += the first `lanes` of a[a_offsets[r]...] * b[b_offsets[c]...], lane by lane
INLINE void tile_dot(vec *restrict tile, int rows, int columns, const float *a,
                     const size_t *restrict a_offsets, const float *b,
                     const size_t *restrict b_offsets, int lanes) {
    UNROLL
    for (int c = 0; c < columns; c++) {
        vec factor = vec_first(vec_load(b + b_offsets[c]), lanes, 0);
        UNROLL
        for (int r = 0; r < rows; r++)
            tile[r * columns + c] += factor * vec_first(vec_load(a + a_offsets[r]), lanes, 0);
    }
}

// A matrix of `depth` rows in memory. One of its strides is 1.
typedef struct {
    const float *at;
    int depth, columns;
    size_t depth_stride, column_stride;
} Matrix;

// Copies a matrix into panels of `width` columns, each of which the microkernel reads in one run.
INLINE void pack_panels(float *to, int width, size_t panel_stride, Matrix from) {
    if (from.column_stride == 1) {
        for (int k = 0; k < from.depth; k++) {
            const float *row = from.at + k * from.depth_stride;
            float *panel = to + (size_t)k * width;
            for (int col = 0; col < from.columns; col += width, panel += panel_stride) {
                UNROLL
                for (int c = 0; c < width; c += LANES)
                    vec_store(panel + c, vec_load(row + col + c), LANES);
            }
        }
        return;
    }
    for (int col = 0; col < from.columns; col += LANES) {
        float *panel = to + col / width * panel_stride + col % width;
        size_t offsets[LANES];
        tile_offsets(offsets, LANES, from.columns - col, from.column_stride);
        for (int k = 0; k < from.depth; k += LANES) {
            vec block[LANES];
            UNROLL
            for (int i = 0; i < LANES; i++)
                block[i] = vec_load(from.at + col * from.column_stride + offsets[i] + k);
            vec_transpose(block);
            UNROLL
            for (int i = 0; i < LANES; i++)
                if (k + i < from.depth)
                    vec_store(panel + (size_t)(k + i) * width, block[i], LANES);
        }
    }
}

#endif
