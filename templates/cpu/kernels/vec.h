// Vectors of the target's width, on the vector types of GCC and Clang.
//
// A load always reads a whole vector, even at the ragged end of a row: the lanes beyond are never
// stored or summed, and every block of memory ends with room for them. A store takes a lane count.
#ifndef GRADCC_KERNELS_VEC_H
#define GRADCC_KERNELS_VEC_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef LANES // the emitted files set it
#define LANES 4
#endif

#define INLINE static inline __attribute__((always_inline, unused))
#define KERNEL static __attribute__((noinline, unused))

// Arrays of vectors stay in registers only if the loops over them are unrolled completely.
#ifdef __clang__
#define UNROLL _Pragma("clang loop unroll(full)")
#define UNROLL_TWICE _Pragma("clang loop unroll_count(2)")
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define UNROLL _Pragma("GCC unroll 32") // at 64, gcc also unrolls a loop over a word's bits
#define UNROLL_TWICE _Pragma("GCC unroll 2")
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (ivec){__VA_ARGS__})
#endif

#define FOUR_LANES(f, i, x) f(i, x), f((i) + 1, x), f((i) + 2, x), f((i) + 3, x)
#if LANES == 4
#define EACH_LANE(f, x) FOUR_LANES(f, 0, x)
#define EACH_DISTANCE(f) f(2) f(1)
#elif LANES == 8
#define EACH_LANE(f, x) FOUR_LANES(f, 0, x), FOUR_LANES(f, 4, x)
#define EACH_DISTANCE(f) f(4) f(2) f(1)
#else
#define EACH_LANE(f, x)                                                                            \
    FOUR_LANES(f, 0, x), FOUR_LANES(f, 4, x), FOUR_LANES(f, 8, x), FOUR_LANES(f, 12, x)
#define EACH_DISTANCE(f) f(8) f(4) f(2) f(1)
#endif

typedef float vec __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int32_t ivec __attribute__((vector_size(4 * LANES), aligned(4))); // also a comparison
typedef uint32_t uvec __attribute__((vector_size(4 * LANES), aligned(4)));

#include "isa.h"

// Where a hook's vector lies in a tensor that is seen as rows of columns.
typedef struct {
    size_t row, col;
    int lanes;
} Place;

#define DIVIDE_UP(a, b) (((a) + (b)-1) / (b))
#define ROUND_UP(a, b) (DIVIDE_UP(a, b) * (b))

INLINE int min_int(int a, int b) {
    return a < b ? a : b;
}

INLINE int max_int(int a, int b) {
    return a > b ? a : b;
}

INLINE int lanes_at(int col, int columns) {
    return columns % LANES == 0 || col + LANES <= columns ? LANES : columns % LANES;
}

INLINE Place place(int row, int col, int columns) {
    return (Place){(size_t)row, (size_t)col, lanes_at(col, columns)};
}

#define LANE_SAME(i, x) (x)
#define LANE_INDEX(i, x) (i)

INLINE vec vec_splat(float x) {
    return (vec){EACH_LANE(LANE_SAME, x)};
}

INLINE ivec ivec_splat(int32_t x) {
    return (ivec){EACH_LANE(LANE_SAME, x)};
}

// first, first + 1, ...
INLINE ivec ivec_count(size_t first) {
    return (ivec)((uvec){EACH_LANE(LANE_INDEX, 0)} + (uint32_t)first);
}

INLINE vec vec_from_int(ivec x) {
    return __builtin_convertvector(x, vec);
}

INLINE vec vec_load(const float *from) {
    return *(const vec *)from;
}

INLINE void vec_store(float *to, vec x, int lanes) {
    if (lanes == LANES)
        *(vec *)to = x;
    else
        memcpy(to, &x, sizeof(float) * (size_t)lanes);
}

INLINE void vec_add_to(float *to, vec x) {
    *(vec *)to += x;
}

enum { LINE_FLOATS = 16 };

// Into the second-level cache, so that it displaces nothing from the first.
INLINE void prefetch(const void *at) {
    __builtin_prefetch(at, 0, 2);
}

INLINE ivec ivec_load_words(const int32_t *from) {
    return *(const ivec *)from;
}

INLINE void ivec_store_words(int32_t *to, ivec x, int lanes) {
    memcpy(to, &x, sizeof(int32_t) * (size_t)lanes);
}

INLINE void ivec_store_bytes(uint8_t *to, ivec x, int lanes) {
    uint8_t bytes[LANES];
    narrow_to_bytes(bytes, x);
    memcpy(to, bytes, (size_t)lanes);
}

#define ivec_load(from) _Generic(*(from), uint8_t : widen_bytes, int32_t : ivec_load_words)(from)
#define ivec_store(to, x, lanes)                                                                   \
    _Generic(*(to), uint8_t : ivec_store_bytes, int32_t : ivec_store_words)(to, x, lanes)

// The caller's samples have no room after them, so this reads no further than it must.
INLINE vec vec_load_sample_bytes(const uint8_t *from, int lanes) {
    uint8_t bytes[LANES] = {0};
    if (lanes < LANES)
        from = memcpy(bytes, from, (size_t)lanes);
    return vec_from_int(widen_bytes(from));
}

INLINE vec vec_load_sample_floats(const float *from, int lanes) {
    vec x = {0};
    memcpy(&x, from, sizeof(float) * (size_t)lanes);
    return x;
}

#define vec_load_sample(from, lanes)                                                               \
    _Generic(*(from), uint8_t : vec_load_sample_bytes, float : vec_load_sample_floats)(from, lanes)

INLINE ivec ivec_select(ivec condition, ivec then, ivec otherwise) {
    return (condition & then) | (~condition & otherwise);
}

INLINE vec vec_select(ivec condition, vec then, vec otherwise) {
    return (vec)ivec_select(condition, (ivec)then, (ivec)otherwise);
}

// The first `lanes` of x, then `rest`.
INLINE vec vec_first(vec x, int lanes, float rest) {
    return lanes == LANES ? x : vec_select(ivec_count(0) < lanes, x, vec_splat(rest));
}

INLINE ivec vec_is_nan(vec x) {
    vec same = x;
    return x != same;
}

INLINE vec vec_max(vec a, vec b) {
    return vec_select(a > b, a, b);
}

// Keeps NaN.
INLINE vec vec_relu(vec x) {
    return vec_max(vec_splat(0), x);
}

// Lane i of the result is lane from[i] of x.
INLINE vec vec_permute(vec x, ivec from) {
#if defined(ISA_AVX512)
    return _mm512_permutexvar_ps((__m512i)from, x);
#elif defined(ISA_AVX2)
    return _mm256_permutevar8x32_ps(x, (__m256i)from);
#elif defined(ISA_NEON)
    return (vec)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)(from * 0x04040404 + 0x03020100));
#else
    vec permuted = {0};
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        permuted[lane] = x[from[lane]];
    return permuted;
#endif
}

// Elements from `first` on of a run of `length`, with zeros for what lies outside it.
INLINE vec vec_load_within(const float *run, int first, int length) {
    if (first >= 0 && first + LANES <= length)
        return vec_load(run + first);
    if (first <= -LANES || first >= length)
        return vec_splat(0);
    ivec at = ivec_count((size_t)first);
    vec x = first < 0 ? vec_permute(vec_load(run), at & (LANES - 1)) : vec_load(run + first);
    return vec_select((at >= 0) & (at < length), x, vec_splat(0));
}

#include "functions.h"

#define LANE_ACROSS(i, distance) ((i) ^ (distance))

INLINE float vec_sum(vec x) {
#define ADD_ACROSS(distance) x += SHUFFLE(x, x, EACH_LANE(LANE_ACROSS, distance));
    EACH_DISTANCE(ADD_ACROSS)
    return x[0];
}

INLINE float vec_largest(vec x) {
#define MAX_ACROSS(distance) x = vec_max(x, SHUFFLE(x, x, EACH_LANE(LANE_ACROSS, distance)));
    EACH_DISTANCE(MAX_ACROSS)
    return x[0];
}

#define LANE_LOW(i, distance) ((i) & (distance) ? LANES + (i) - (distance) : (i))
#define LANE_HIGH(i, distance) ((i) & (distance) ? LANES + (i) : (i) + (distance))

// Lane i of the result is the sum of x[i]. It overwrites x.
INLINE vec vec_sum_each(vec x[LANES]) {
#define ADD_HALVES(distance)                                                                       \
    UNROLL                                                                                         \
    for (int i = 0; i < (distance); i++)                                                           \
        x[i] = SHUFFLE(x[i], x[i + (distance)], EACH_LANE(LANE_LOW, distance)) +                   \
               SHUFFLE(x[i], x[i + (distance)], EACH_LANE(LANE_HIGH, distance));
    EACH_DISTANCE(ADD_HALVES)
    return x[0];
}

// Swaps the off-diagonal blocks of each size in turn.
INLINE void vec_transpose(vec rows[LANES]) {
#define SWAP_BLOCKS(distance)                                                                      \
    UNROLL                                                                                         \
    for (int i = 0; i < LANES; i++) {                                                              \
        if (!(i & (distance))) {                                                                   \
            vec upper = rows[i], lower = rows[i | (distance)];                                     \
            rows[i] = SHUFFLE(upper, lower, EACH_LANE(LANE_LOW, distance));                        \
            rows[i | (distance)] = SHUFFLE(upper, lower, EACH_LANE(LANE_HIGH, distance));          \
        }                                                                                          \
    }
    EACH_DISTANCE(SWAP_BLOCKS)
}

#endif
