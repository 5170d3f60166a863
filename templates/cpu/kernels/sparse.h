// Skipping zeros. A word of bits says which of up to 64 factors count, and each one that does adds
// its multiple of a block of vectors to a tile in registers.
#ifndef GRADCC_KERNELS_SPARSE_H
#define GRADCC_KERNELS_SPARSE_H

#include "tile.h"

enum { WORD_BITS = 64 };

INLINE size_t lowest_bit(uint64_t bits) {
    return (size_t)__builtin_ctzll(bits);
}

INLINE uint64_t first_bits(int count) {
    return count >= WORD_BITS ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

// Which of `count` values are not zero.
INLINE uint64_t nonzero_bits(const float *values, int count) {
    uint64_t bits = 0;
    UNROLL
    for (int i = 0; i < WORD_BITS; i += LANES)
        if (i < count)
            bits |= lane_bits(vec_load(values + i) != 0) << i;
    return bits & first_bits(count);
}

// Exactly zero where they are equal, even if the compiler fuses the subtraction with a product.
INLINE vec difference_from(vec x, float background) {
    return vec_select(x == background, vec_splat(0), x - background);
}

// Whether skipping zeros, or values equal to the first, will pay; judged by the first few samples.
KERNEL bool is_sparse(const uint8_t *samples, const int32_t *indices, int rows, size_t sample_bytes,
                      bool has_background) {
    enum { SAMPLES_SEEN = 8, MOST_PERCENT = 60 };
    uint8_t background = has_background ? samples[indices[0] * sample_bytes] : 0;
    size_t seen = 0, others = 0;
    for (int row = 0; row < min_int(rows, SAMPLES_SEEN); row++) {
        const uint8_t *sample = samples + indices[row] * sample_bytes;
        for (size_t i = 0; i + WORD_BITS <= sample_bytes; i += WORD_BITS, seen += WORD_BITS)
            others += (size_t)__builtin_popcountll(~equal_byte_bits(sample + i, background));
    }
    return 100 * others < MOST_PERCENT * seen;
}

// Whether at most that share of the values is not zero; judged by a few vectors from all over.
KERNEL bool has_few_nonzeros(const float *values, size_t count, int most_percent) {
    enum { VECTORS_SEEN = 128, STRIDE = 1000003 };
    int nonzeros = 0;
    for (size_t i = 0; i < VECTORS_SEEN && count >= LANES; i++)
        nonzeros += __builtin_popcountll(
            lane_bits(vec_load(values + i * STRIDE % (count / LANES) * LANES) != 0));
    return 100 * nonzeros <= most_percent * VECTORS_SEEN * LANES;
}

// For each of a vector of columns, which of `count` rows are not zero.
INLINE void nonzero_column_bits(uint64_t bits[LANES], const float *values, size_t pitch,
                                int count) {
    uvec halves[2] = {{0}};
    for (int half = 0; half < 2; half++)
        for (int i = min_int(count, 32 * half + 32) - 1; i >= 32 * half; i--)
            halves[half] = halves[half] + halves[half] - (uvec)(vec_load(values + i * pitch) != 0);
    for (int lane = 0; lane < LANES; lane++)
        bits[lane] = halves[0][lane] | (uint64_t)halves[1][lane] << 32;
}

// For each cell of a pool's window, which of `count` channels it won with a gradient that counts.
INLINE void find_winners(uint64_t *bits, int cells, const float *gradient, const uint8_t *winners,
                         int count) {
    uint64_t nonzero = nonzero_bits(gradient, count);
    for (int cell = 0; cell < cells; cell++)
        bits[cell] = nonzero & equal_byte_bits(winners, (uint8_t)cell);
}

#endif
