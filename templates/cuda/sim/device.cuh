// The simulator's versions of the wrappers in kernels/ptx.cuh, which documents and includes them,
// and of the types and functions that CUDA has built in.
#ifndef GRADCC_SIM_DEVICE_CUH
#define GRADCC_SIM_DEVICE_CUH

#include "simt.h"

// Unrolling would only make the host compiler slow.
#define UNROLL
#define NO_UNROLL

#define DEVICE_TABLE alignas(16) __attribute__((section("sim_tables"))) const

// A last parameter that tells where the caller is.
#define SIM_CALLER SimSite site = sim_site()

static inline SimSite sim_site(const char *file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
}

// With the GPU's alignments, which the undefined-behaviour sanitizer checks at each access.
#define SIM_VECTORS(name, T)                                                                       \
    struct alignas(8) name##2 {                                                                    \
        T x, y;                                                                                    \
    };                                                                                             \
    struct alignas(16) name##4 {                                                                   \
        T x, y, z, w;                                                                              \
    };                                                                                             \
    DEVICE name##2 make_##name##2(T x, T y) {                                                      \
        return {x, y};                                                                             \
    }                                                                                              \
    DEVICE name##4 make_##name##4(T x, T y, T z, T w) {                                            \
        return {x, y, z, w};                                                                       \
    }
SIM_VECTORS(float, float)
SIM_VECTORS(int, int)
SIM_VECTORS(uint, unsigned)

// For integers only: on floats CUDA's drop a NaN, which a kernel should say with fminf or fmaxf.
template <class A, class B> DEVICE auto min(A a, B b) -> decltype(a | b) {
    return (decltype(a | b))a < (decltype(a | b))b ? a : b;
}

template <class A, class B> DEVICE auto max(A a, B b) -> decltype(a | b) {
    return (decltype(a | b))a > (decltype(a | b))b ? a : b;
}

template <class To, class From> DEVICE To sim_same_bits(From from) {
    static_assert(sizeof(To) == sizeof(From), "the type must be 32 bits wide");
    To to;
    __builtin_memcpy(&to, &from, sizeof to);
    return to;
}

DEVICE uint32_t float_bits(float x) {
    return sim_same_bits<uint32_t>(x);
}

DEVICE float float_from_bits(uint32_t bits) {
    return sim_same_bits<float>(bits);
}

DEVICE char *shared_memory() {
    return sim_shared_memory();
}

DEVICE void block_barrier(SIM_CALLER) {
    sim_block_barrier(false, site);
}

DEVICE bool block_any(bool vote, SIM_CALLER) {
    return sim_block_barrier(vote, site);
}

DEVICE void warp_barrier(SIM_CALLER) {
    sim_ballot(false, site);
}

DEVICE uint32_t warp_ballot(bool vote, SIM_CALLER) {
    return sim_ballot(vote, site);
}

template <class T> DEVICE T shuffle(T value, int source, SIM_CALLER) {
    return sim_same_bits<T>(sim_shuffle(sim_same_bits<uint32_t>(value), source, site));
}

template <class T> DEVICE T shuffle_xor(T value, int mask, SIM_CALLER) {
    return shuffle(value, (int)(threadIdx.x % WARP) ^ mask, site);
}

// One thread runs at a time, so memory is always in order.
DEVICE void device_fence() {
}

DEVICE uint32_t take_ticket(uint32_t *counter, uint32_t count, SIM_CALLER) {
    sim_check_global(counter, sizeof *counter, site);
    uint32_t ticket = *counter;
    *counter = ticket >= count - 1 ? 0 : ticket + 1;
    return ticket;
}

template <class T> DEVICE T load_coherent(const T *from, SIM_CALLER) {
    sim_check_global(from, sizeof(T), site);
    return *from;
}

template <class T> DEVICE T load_constant(const T *from, SIM_CALLER) {
    return load_coherent(from, site);
}

template <int BYTES, bool READ_AGAIN = false>
DEVICE void copy_async(void *to, const void *from, int valid_bytes = BYTES, SIM_CALLER) {
    static_assert(BYTES == 4 || BYTES == 8 || BYTES == 16, "cp.async has no such size");
    sim_copy_async(to, from, BYTES, valid_bytes, site);
}

DEVICE void commit_copies() {
    sim_commit_copies();
}

template <int PENDING> DEVICE void wait_for_copies() {
    sim_wait_for_copies(PENDING);
}

template <int COUNT>
DEVICE void load_matrices(uint32_t (&out)[COUNT], const void *row, SIM_CALLER) {
    static_assert(COUNT == 1 || COUNT == 2 || COUNT == 4, "ldmatrix has no such count");
    sim_load_matrices(out, row, COUNT, false, site);
}

template <int COUNT>
DEVICE void load_matrices_transposed(uint32_t (&out)[COUNT], const void *row, SIM_CALLER) {
    static_assert(COUNT == 1 || COUNT == 2 || COUNT == 4, "ldmatrix has no such count");
    sim_load_matrices(out, row, COUNT, true, site);
}

DEVICE void mma_tf32(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2], SIM_CALLER) {
    sim_mma(c, a, b, false, site);
}

DEVICE void mma_bf16(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2], SIM_CALLER) {
    sim_mma(c, a, b, true, site);
}

DEVICE uint32_t to_tf32(float x) {
    return (float_bits(x) + (__builtin_isfinite(x) ? 0x1000 : 0)) & ~0x1FFFu;
}

DEVICE uint32_t sim_to_bf16(float x) {
    uint32_t bits = float_bits(x);
    return __builtin_isnan(x) ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

DEVICE uint32_t pack_bf16(float low, float high) {
    return sim_to_bf16(low) | sim_to_bf16(high) << 16;
}

#endif
