// The few operations that vector types can't express, or that compilers do badly on their own.
// Part of vec.h. Each has a plain form for any other processor.
#ifndef GRADCC_KERNELS_ISA_H
#define GRADCC_KERNELS_ISA_H

#if defined(__AVX512F__) && LANES == 16
#define ISA_AVX512
#include <immintrin.h>
#elif defined(__AVX2__) && LANES == 8
#define ISA_AVX2
#include <immintrin.h>
#elif defined(__SSE2__) && LANES == 4
#define ISA_SSE2
#include <emmintrin.h>
#elif defined(__aarch64__) && LANES == 4
#define ISA_NEON
#include <arm_neon.h>
#endif

INLINE vec vec_sqrt(vec x) {
#if defined(ISA_AVX512)
    return _mm512_sqrt_ps(x);
#elif defined(ISA_AVX2)
    return _mm256_sqrt_ps(x);
#elif defined(ISA_SSE2)
    return _mm_sqrt_ps(x);
#elif defined(ISA_NEON)
    return vsqrtq_f32(x);
#else
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = sqrtf(x[lane]);
    return x;
#endif
}

INLINE ivec widen_bytes(const uint8_t *bytes) {
#if defined(ISA_AVX512)
    return (ivec)_mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)bytes));
#elif defined(ISA_AVX2)
    return (ivec)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)bytes));
#else
    ivec x = {0};
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = bytes[lane];
    return x;
#endif
}

// Each lane is from 0 to 255.
INLINE void narrow_to_bytes(uint8_t bytes[LANES], ivec x) {
#if defined(ISA_AVX512)
    _mm_storeu_si128((__m128i *)bytes, _mm512_cvtepi32_epi8((__m512i)x));
#elif defined(ISA_AVX2)
    __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)x),
                                     _mm256_extracti128_si256((__m256i)x, 1));
    _mm_storel_epi64((__m128i *)bytes, _mm_packus_epi16(halves, halves));
#else
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        bytes[lane] = (uint8_t)x[lane];
#endif
}

// A comparison as one bit a lane.
INLINE uint64_t lane_bits(ivec condition) {
#if defined(ISA_AVX512)
    return _mm512_cmplt_epi32_mask((__m512i)condition, _mm512_setzero_si512());
#elif defined(ISA_AVX2)
    return (unsigned)_mm256_movemask_ps((__m256)condition);
#elif defined(ISA_SSE2)
    return (unsigned)_mm_movemask_ps((__m128)condition);
#elif defined(ISA_NEON)
    return (unsigned)vaddvq_s32(condition & (ivec){1, 2, 4, 8});
#else
    uint64_t bits = 0;
    for (int lane = 0; lane < LANES; lane++)
        bits |= (uint64_t)(condition[lane] & 1) << lane;
    return bits;
#endif
}

// Which of 64 bytes equal `value`.
INLINE uint64_t equal_byte_bits(const uint8_t *bytes, uint8_t value) {
    uint64_t bits = 0;
#if defined(ISA_AVX512) || defined(ISA_AVX2)
    for (int i = 0; i < 64; i += 32) {
        __m256i equal = _mm256_cmpeq_epi8(_mm256_loadu_si256((const __m256i *)(bytes + i)),
                                          _mm256_set1_epi8((char)value));
        bits |= (uint64_t)(uint32_t)_mm256_movemask_epi8(equal) << i;
    }
#else
    for (int i = 0; i < 64; i += LANES)
        bits |= lane_bits(widen_bytes(bytes + i) == value) << i;
#endif
    return bits;
}

// Also takes the line from any other core that has read it, which a store would have to wait for.
INLINE void prefetch_to_write(const void *at) {
    __builtin_prefetch(at, 1);
}

// An optimizer's moments decay into denormal numbers, which many processors handle very slowly.
#if defined(__x86_64__)
#define FLUSH_DENORMALS 0x8040u
#define SPIN_HINT "pause"

INLINE uint64_t float_mode(void) {
    return __builtin_ia32_stmxcsr();
}

INLINE void set_float_mode(uint64_t mode) {
    uint32_t word = (uint32_t)mode;
    __asm__ volatile("ldmxcsr %0" : : "m"(word) : "memory");
}
#elif defined(__aarch64__)
#define FLUSH_DENORMALS (1u << 24)
#define SPIN_HINT "yield"

INLINE uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

INLINE void set_float_mode(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
#error "gradcc's kernels are for x86-64 and AArch64"
#endif

#endif
