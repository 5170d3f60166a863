// Products for cores whose adders would idle beside their multiply-adders. By Winograd's identity
//
//     a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
//
// two terms take two additions and one multiply-add; the last two products, the "excess", belong to
// one row or one column, and are summed once for it. Of every three terms, two go that way and one
// the usual way, which fills both kinds of unit.
//
// A sum of a and b keeps the digits of both only if they are of a size. So each row and column is
// first scaled, by a power of two, to a largest magnitude from 1 to 2.
#ifndef GRADCC_KERNELS_PAIRED_H
#define GRADCC_KERNELS_PAIRED_H

#include "tile.h"

// As integers, magnitudes keep their order, and NaN is the largest.
INLINE ivec larger_magnitude(ivec so_far, vec x) {
    ivec magnitude = (ivec)x & INT32_MAX;
    return ivec_select(magnitude > so_far, magnitude, so_far);
}

INLINE ivec largest_of_lanes(ivec magnitudes) {
#define LARGER_ACROSS(distance)                                                                    \
    {                                                                                              \
        ivec other = SHUFFLE(magnitudes, magnitudes, EACH_LANE(LANE_ACROSS, distance));            \
        magnitudes = ivec_select(other > magnitudes, other, magnitudes);                           \
    }
    EACH_DISTANCE(LARGER_ACROSS)
    return magnitudes;
}

// The power of two at or below a magnitude, up to the last that has an inverse. That of 0 is 0, so
// a row or column of zeros gives exact zeros.
INLINE vec scale_of(ivec magnitude) {
    enum { EXPONENT = 0x7f800000, LARGEST = 0x7e800000 };
    return (vec)ivec_select(magnitude > LARGEST, ivec_splat(LARGEST), magnitude & EXPONENT);
}

INLINE vec inverse_of(vec scale) {
    return (vec)(0x7f000000 - (ivec)scale);
}

// What undoes the balancing of a row, or of a vector of columns.
typedef struct {
    float scale, excess;
} RowBalance;

typedef struct {
    vec scale, excess;
} ColumnBalance;

// clang-format off
#define FOR_ROWS(array) UNROLL for (size_t r_ = 0; r_ < sizeof(array) / sizeof(*(array)); r_++)

// Copies rows of `length` from `from + offsets[r]`, times `factors`, and scales them. Zeros follow
// up to `room`, and must be there past it. The rows go together, since each alone is one long
// chain of latencies.
#define BALANCE_ROWS(balances, to, pitch, from, offsets, factors, length, room)                    \
    do {                                                                                           \
        enum { ROWS_ = sizeof(balances) / sizeof(RowBalance) };                                    \
        ivec largest_[ROWS_] = {0};                                                                \
        vec inverse_[ROWS_], excess_[ROWS_] = {0};                                                 \
        NO_UNROLL for (int k_ = 0; k_ < (room); k_ += LANES) {                                     \
            FOR_ROWS(balances) {                                                                   \
                vec x_ = vec_load((from) + (offsets)[r_] + k_) * vec_load((factors) + k_);         \
                x_ = (length) == ROUND_UP(room, LANES) ? x_ : vec_first(x_, (length) - k_, 0);     \
                vec_store((to) + r_ * (pitch) + k_, x_, LANES);                                    \
                largest_[r_] = larger_magnitude(largest_[r_], x_);                                 \
            }                                                                                      \
        }                                                                                          \
        FOR_ROWS(balances) {                                                                       \
            vec scale_ = scale_of(largest_of_lanes(largest_[r_]));                                 \
            (balances)[r_].scale = scale_[0];                                                      \
            inverse_[r_] = inverse_of(scale_);                                                     \
        }                                                                                          \
        NO_UNROLL for (int k_ = 0; k_ < (room); k_ += LANES) {                                     \
            ivec starts_ = lanes_that_start_triples(k_);                                           \
            FOR_ROWS(balances) {                                                                   \
                float *at_ = (to) + r_ * (pitch) + k_;                                             \
                vec x_ = vec_load(at_) * inverse_[r_], next_ = vec_load(at_ + 1) * inverse_[r_];   \
                vec_store(at_, x_, LANES);                                                         \
                excess_[r_] = vec_select(starts_, excess_[r_] + x_ * next_, excess_[r_]);          \
            }                                                                                      \
        }                                                                                          \
        FOR_ROWS(balances) (balances)[r_].excess = vec_sum(excess_[r_]);                           \
    } while (0)
// clang-format on

INLINE ivec lanes_that_start_triples(int k) {
    return ivec_count(0) % 3 == (3 - k % 3) % 3;
}

// Scales a vector of columns in place, and adds zeros up to `room`, which three divides.
INLINE ColumnBalance balance_columns(float *at, size_t pitch, int depth, int room, ivec largest) {
    for (size_t k = (size_t)depth; k < (size_t)room; k++)
        vec_store(at + k * pitch, vec_splat(0), LANES);
    vec scale = scale_of(largest), inverse = inverse_of(scale), excess = {0};
    for (size_t k = 0; k < (size_t)depth; k += 3) {
        vec x[3];
        UNROLL
        for (size_t i = 0; i < 3; i++) {
            x[i] = vec_load(at + (k + i) * pitch) * inverse;
            vec_store(at + (k + i) * pitch, x[i], LANES);
        }
        excess += x[0] * x[1];
    }
    return (ColumnBalance){scale, excess};
}

// The same for a copy of the vectors at `start + offsets[k]`.
INLINE ColumnBalance pack_columns(float *to, size_t pitch, const float *from, size_t start,
                                  const size_t *offsets, int depth, int room) {
    ivec largest = {0};
    for (size_t k = 0; k < (size_t)depth; k++) {
        vec x = vec_load(from + (start + offsets[k]));
        vec_store(to + k * pitch, x, LANES);
        largest = larger_magnitude(largest, x);
    }
    return balance_columns(to, pitch, depth, room, largest);
}

// clang-format off
// A row's excess and scale are expressions of r_.
#define PAIRED_START(tile, row_excess, columns)                                                    \
    FOR_TILE(tile) IN_TILE(tile) = -(row_excess) - (columns)[v_].excess

#define PAIRED_FINISH(tile, row_scale, columns)                                                    \
    FOR_TILE(tile) IN_TILE(tile) = IN_TILE(tile) * (columns)[v_].scale * (row_scale)

// tile[r][c] += the sum over k of a[r * a_pitch + k * a_step] * b[k * b_step + c], and the excess
#define PAIRED_MULTIPLY(tile, a, a_pitch, a_step, b, b_step, triples)                              \
    do {                                                                                           \
        const float *a_ = (a), *b_ = (b);                                                          \
        NO_UNROLL for (int k_ = 0; k_ < (triples); k_++, a_ += 3 * (a_step), b_ += 3 * (b_step)) { \
            FOR_TILE(tile) {                                                                       \
                const float *x_ = a_ + r_ * (a_pitch), *y_ = b_ + v_ * LANES;                      \
                IN_TILE(tile) += (x_[0] + vec_load(y_ + (b_step))) * (x_[a_step] + vec_load(y_));  \
                IN_TILE(tile) += x_[2 * (a_step)] * vec_load(y_ + 2 * (b_step));                   \
            }                                                                                      \
        }                                                                                          \
    } while (0)
// clang-format on

// A block of packed weights: the scale of each row, and then each panel, its columns' balances
// first.
#define PAIRED_HEAD(depth) ROUND_UP(depth, LINE_FLOATS)
#define PAIRED_PANEL(depth, panel) ((2 + ROUND_UP(depth, 3)) * (panel))

#endif
