// The microkernel: a tile of a matrix product, held in registers, and the packing that feeds it.
//
// A tile is a `vec tile[rows][vectors]`. What works on one is a macro, because its loops must have
// constant bounds from the start: clang optimises a function before it inlines it, and the tile may
// then stay in memory.
#ifndef GRADCC_KERNELS_TILE_H
#define GRADCC_KERNELS_TILE_H

#include "vec.h"

#ifdef __clang__
#define NO_UNROLL _Pragma("clang loop unroll(disable)")
#else
#define NO_UNROLL _Pragma("GCC unroll 1")
#endif

// clang-format off
#define FOR_TILE(tile)                                                                             \
    UNROLL for (size_t r_ = 0; r_ < sizeof(tile) / sizeof(*(tile)); r_++)                          \
        UNROLL for (size_t v_ = 0; v_ < sizeof(*(tile)) / sizeof(vec); v_++)

// The tile's present vector, and where that lies in a matrix.
#define IN_TILE(tile) (tile)[r_][v_]
#define IN_MATRIX(first, pitch) ((first) + r_ * (pitch) + v_ * LANES)

#define TILE_CLEAR(tile) FOR_TILE(tile) IN_TILE(tile) = vec_splat(0)

#define TILE_STORE(tile, to, pitch)                                                                \
    FOR_TILE(tile) vec_store(IN_MATRIX(to, pitch), IN_TILE(tile), LANES)

// The rows may overlap.
#define TILE_ADD_TO(tile, to, pitch) FOR_TILE(tile) vec_add_to(IN_MATRIX(to, pitch), IN_TILE(tile))

#define TILE_ADD_MULTIPLE(tile, factor, block, pitch)                                              \
    FOR_TILE(tile) IN_TILE(tile) += (factor) * vec_load(IN_MATRIX(block, pitch))

// tile[r][c] += the sum over k of a[offsets[r] + k * a_step] * b[k * b_step + c]
#define TILE_MULTIPLY(tile, a, offsets, a_step, b, b_step, depth)                                  \
    do {                                                                                           \
        const float *a_ = (a), *b_ = (b);                                                          \
        UNROLL_TWICE for (int k_ = 0; k_ < (depth); k_++, a_ += (a_step), b_ += (b_step))          \
            TILE_ADD_MULTIPLE(tile, a_[(offsets)[r_]], b_, 0);                                     \
    } while (0)

// The same, asking for a line from `ahead` on at each k: a burst of requests would stall the sums.
#define TILE_MULTIPLY_AHEAD(tile, a, offsets, a_step, b, b_step, depth, ahead, ahead_step)         \
    do {                                                                                           \
        const float *a_ = (a), *b_ = (b), *ahead_ = (ahead);                                       \
        UNROLL_TWICE for (int k_ = 0; k_ < (depth); k_++, a_ += (a_step), b_ += (b_step)) {        \
            prefetch(ahead_ + (size_t)k_ * (ahead_step));                                          \
            TILE_ADD_MULTIPLE(tile, a_[(offsets)[r_]], b_, 0);                                     \
        }                                                                                          \
    } while (0)

// tile[r][v] += the first `lanes` of left * right, which are expressions of r_ and of v_
#define TILE_DOT(tile, left, right, lanes)                                                         \
    UNROLL for (size_t v_ = 0; v_ < sizeof(*(tile)) / sizeof(vec); v_++)                           \
        UNROLL for (size_t r_ = 0; r_ < sizeof(tile) / sizeof(*(tile)); r_++)                      \
            IN_TILE(tile) += vec_first(left, lanes, 0) * vec_first(right, lanes, 0)

// Stores each row's dot products at `to`, an expression of r_, with up to a vector's spare lanes.
#define TILE_SUM_LANES(tile, to)                                                                   \
    FOR_TILE(tile) if (v_ % LANES == 0) {                                                          \
        vec group_[LANES] = {0};                                                                   \
        UNROLL for (size_t i_ = 0; i_ < LANES; i_++)                                               \
            if (v_ + i_ < sizeof(*(tile)) / sizeof(vec))                                           \
                group_[i_] = (tile)[r_][v_ + i_];                                                  \
        vec_store((to) + v_, vec_sum_each(group_), LANES);                                         \
    }

// Offsets for a tile of which only `valid` rows exist: the rest repeat the last.
#define TILE_OFFSETS(offsets, valid, pitch)                                                        \
    UNROLL for (int r_ = 0; r_ < (int)(sizeof(offsets) / sizeof(size_t)); r_++)                    \
        (offsets)[r_] = (size_t)min_int(r_, (valid) - 1) * (pitch)
// clang-format on

// A constant if the panels divide the columns.
INLINE int panel_width(int col, int panel, int columns) {
    return columns % panel == 0 || col + panel <= columns ? panel : columns % panel;
}

// A matrix of `depth` rows in memory. One of its strides is 1.
typedef struct {
    const float *at;
    int depth, columns;
    size_t depth_stride, column_stride;
} Matrix;

INLINE Matrix matrix(const float *at, int depth, int columns, bool transposed) {
    return (Matrix){at, depth, columns, transposed ? 1 : (size_t)columns,
                    transposed ? (size_t)depth : 1};
}

// As much of that block as the matrix has.
INLINE Matrix part_of(Matrix whole, int k, int depth, int col, int columns) {
    return (Matrix){whole.at + k * whole.depth_stride + col * whole.column_stride,
                    min_int(depth, whole.depth - k), min_int(columns, whole.columns - col),
                    whole.depth_stride, whole.column_stride};
}

// Not inlined: each copy of the transposition takes long to compile.
KERNEL void pack_transposed(float *to, int width, size_t panel_stride, Matrix from) {
    for (int col = 0; col < from.columns; col += LANES) {
        float *panel = to + col / width * panel_stride + col % width;
        size_t offsets[LANES];
        TILE_OFFSETS(offsets, from.columns - col, from.column_stride);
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
    pack_transposed(to, width, panel_stride, from);
}

INLINE void prefetch_floats(const float *from, int count) {
    for (int i = 0; i < count; i += LINE_FLOATS)
        prefetch(from + i);
}

// Asks for every `step`th run of a matrix's memory, from `first` on, ahead of its packing.
INLINE void prefetch_runs(Matrix matrix, int first, int step) {
    bool by_rows = matrix.column_stride == 1;
    for (int run = first; run < (by_rows ? matrix.depth : matrix.columns); run += step)
        prefetch_floats(matrix.at + run * (by_rows ? matrix.depth_stride : matrix.column_stride),
                        by_rows ? matrix.columns : matrix.depth);
}

#endif
