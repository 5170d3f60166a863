// What a thread handles at a time: four neighbours in a row, moved by one 16-byte access.
//
// Where a row's length is no multiple of four, neither would its start be aligned, and a vector
// has one lane. Lane counts are constants, so the compiler drops the work on the other three.
#ifndef GRADCC_KERNELS_VEC_CUH
#define GRADCC_KERNELS_VEC_CUH

#include "dropout.h"
#include "ptx.cuh"

#define INLINE [[maybe_unused]] DEVICE
#define METHOD __device__ __forceinline__

// For a loop of loads, so that several are in flight.
#ifdef __CUDACC__
#define UNROLL_SOME _Pragma("unroll 8")
#else
#define UNROLL_SOME
#endif

#define DIVIDE_UP(a, b) (((a) + (b)-1) / (b))
#define LANES_FOR(length) ((length) % 4 == 0 ? 4 : 1)

template <class T> struct Lanes {
    T lanes[4];

    METHOD Lanes(T all) : lanes{all, all, all, all} {
    }
    METHOD Lanes(T x, T y, T z, T w) : lanes{x, y, z, w} {
    }
    METHOD T &operator[](int lane) {
        return lanes[lane];
    }
};

using vec = Lanes<float>;
using ivec = Lanes<int32_t>; // also a comparison

#define LANEWISE(Result, Operand, op)                                                              \
    INLINE Result operator op(Operand a, Operand b) {                                              \
        return {a[0] op b[0], a[1] op b[1], a[2] op b[2], a[3] op b[3]};                           \
    }
// clang-format off
LANEWISE(vec, vec, +) LANEWISE(vec, vec, -) LANEWISE(vec, vec, *) LANEWISE(vec, vec, /)
LANEWISE(ivec, vec, ==) LANEWISE(ivec, vec, !=) LANEWISE(ivec, vec, <=) LANEWISE(ivec, vec, >)
LANEWISE(ivec, vec, <) LANEWISE(ivec, ivec, &) LANEWISE(ivec, ivec, |) LANEWISE(ivec, ivec, %)
#undef LANEWISE

// Where a hook's vector lies in a tensor that is seen as rows of columns.
struct Place {
    unsigned row, col;
    int lanes;
};
// clang-format on

INLINE vec operator-(vec x) {
    return {-x[0], -x[1], -x[2], -x[3]};
}

INLINE vec vec_splat(float x) {
    return x;
}

// first, first + 1, ...
INLINE ivec ivec_count(unsigned first) {
    return {(int32_t)first, (int32_t)(first + 1), (int32_t)(first + 2), (int32_t)(first + 3)};
}

INLINE ivec ivec_equals(ivec x, int32_t value) {
    return {x[0] == value, x[1] == value, x[2] == value, x[3] == value};
}

INLINE vec vec_from_int(ivec x) {
    return {(float)x[0], (float)x[1], (float)x[2], (float)x[3]};
}

INLINE vec vec_from(float4 x) {
    return {x.x, x.y, x.z, x.w};
}

INLINE vec vec_load(const float *from, int lanes) {
    return lanes == 4 ? vec_from(*(const float4 *)from) : vec(*from);
}

// A float's upper half, as it lies in memory.
struct bf16 {
    uint16_t bits;

    METHOD operator float() const {
        return low_bf16(bits);
    }
};

INLINE vec vec_from(uint2 pairs) {
    return {low_bf16(pairs.x), high_bf16(pairs.x), low_bf16(pairs.y), high_bf16(pairs.y)};
}

INLINE vec vec_load(const bf16 *from, int lanes) {
    return lanes == 4 ? vec_from(*(const uint2 *)from) : vec(*from);
}

INLINE void vec_store(bf16 *to, vec x, int lanes) {
    if (lanes == 4)
        *(uint2 *)to = make_uint2(pack_bf16(x[0], x[1]), pack_bf16(x[2], x[3]));
    else
        to->bits = (uint16_t)pack_bf16(x[0], 0);
}

// A hook's pointer to what nothing writes during the launch. Its loads may pass earlier stores, so
// those of several vectors can be in flight.
template <class T> struct Unchanging {
    const T *first;

    METHOD Unchanging(const T *at) : first(at) {
    }
    METHOD Unchanging operator+(size_t index) const {
        return first + index;
    }
    METHOD float operator[](size_t index) const {
        return vec_load(*this + index, 1)[0];
    }
};

INLINE vec vec_load(Unchanging<float> from, int lanes) {
    return lanes == 4 ? vec_from(load_constant((const float4 *)from.first))
                      : vec(load_constant(from.first));
}

INLINE vec vec_load(Unchanging<bf16> from, int lanes) {
    return lanes == 4 ? vec_from(load_constant((const uint2 *)from.first))
                      : vec(low_bf16(load_constant(&from.first->bits)));
}

// For what another block of this launch wrote.
INLINE vec vec_load_coherent(const float *from, int lanes) {
    return lanes == 4 ? vec_from(load_coherent((const float4 *)from)) : vec(load_coherent(from));
}

INLINE void vec_store(float *to, vec x, int lanes) {
    if (lanes == 4)
        *(float4 *)to = make_float4(x[0], x[1], x[2], x[3]);
    else
        *to = x[0];
}

INLINE void vec_store_unaligned(float *to, vec x, int lanes) {
    UNROLL
    for (int lane = 0; lane < lanes; lane++)
        to[lane] = x[lane];
}

INLINE ivec ivec_load(const uint8_t *from, int lanes) {
    if (lanes == 1)
        return *from;
    int32_t word = *(const int32_t *)from;
    return {word & 0xFF, word >> 8 & 0xFF, word >> 16 & 0xFF, word >> 24 & 0xFF};
}

INLINE ivec ivec_load(const int32_t *from, int lanes) {
    if (lanes == 1)
        return *from;
    uint4 x = *(const uint4 *)from;
    return {(int32_t)x.x, (int32_t)x.y, (int32_t)x.z, (int32_t)x.w};
}

INLINE void ivec_store(uint8_t *to, ivec x, int lanes) {
    if (lanes == 4)
        *(uint32_t *)to = (uint32_t)(x[0] | x[1] << 8 | x[2] << 16) | (uint32_t)x[3] << 24;
    else
        *to = (uint8_t)x[0];
}

INLINE void ivec_store(int32_t *to, ivec x, int lanes) {
    if (lanes == 4)
        *(uint4 *)to = make_uint4(x[0], x[1], x[2], x[3]);
    else
        *to = x[0];
}

INLINE vec vec_load_sample(const uint8_t *from, int lanes) {
    return vec_from_int(ivec_load(from, lanes));
}

INLINE vec vec_load_sample(const float *from, int lanes) {
    return vec_load(from, lanes);
}

template <class T> INLINE Lanes<T> vec_select(ivec condition, Lanes<T> then, Lanes<T> otherwise) {
    return {condition[0] ? then[0] : otherwise[0], condition[1] ? then[1] : otherwise[1],
            condition[2] ? then[2] : otherwise[2], condition[3] ? then[3] : otherwise[3]};
}

INLINE ivec vec_is_nan(vec x) {
    vec same = x;
    return x != same;
}

// Keeps NaN.
INLINE vec vec_relu(vec x) {
    return vec_select(vec(0) > x, vec(0), x);
}

#define LANEWISE(name, function)                                                                   \
    INLINE vec name(vec x) {                                                                       \
        return {function(x[0]), function(x[1]), function(x[2]), function(x[3])};                   \
    }
LANEWISE(vec_exp, expf)
LANEWISE(vec_sqrt, sqrtf)
LANEWISE(vec_log, logf)
LANEWISE(vec_tanh, tanhf)
LANEWISE(vec_erf, erff)
LANEWISE(vec_sin, sinf)
LANEWISE(vec_cos, cosf)
LANEWISE(vec_abs, fabsf)
#undef LANEWISE

INLINE vec vec_sigmoid(vec x) {
    return 1.0f / (1.0f + vec_exp(-x));
}

INLINE float vec_sum(vec x, int lanes) {
    return lanes == 4 ? (x[0] + x[1]) + (x[2] + x[3]) : x[0];
}

INLINE float vec_largest(vec x, int lanes) {
    return lanes == 4 ? fmaxf(fmaxf(x[0], x[1]), fmaxf(x[2], x[3])) : x[0];
}

INLINE float random_at(uint64_t key, size_t element) {
    uint32_t x = (uint32_t)element;
    DRAW_24_BITS(x, key);
    return (float)x * 0x1p-24f;
}

// Uniform in [0,1), for the elements from `first` on.
INLINE vec vec_random(uint64_t key, size_t first) {
    return {random_at(key, first), random_at(key, first + 1), random_at(key, first + 2),
            random_at(key, first + 3)};
}

#endif
